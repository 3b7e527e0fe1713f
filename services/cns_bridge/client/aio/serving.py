"""`serve` for asyncio: each worker is a task."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.aio.sender import AsyncSender
from cns_bridge.client.serving import RESEND_EVERY, Shift
from cns_bridge.protocol.packet import Packet


async def serve(
    shift: Shift,
    handler: Callable[[Packet], object],
    workers: int,
    take: Callable[[float], Awaitable[Claim | None]],
    sender: AsyncSender,
) -> None:
    async def call(packet: Packet) -> object:
        """A plain function might block, so it runs on a thread."""
        is_coroutine = inspect.iscoroutinefunction(handler)
        result = handler(packet) if is_coroutine else await asyncio.to_thread(handler, packet)
        return await result if inspect.isawaitable(result) else result

    async def answer(claim: Claim) -> None:
        try:
            replies = shift.replies_for(claim.packet, await call(claim.packet))
        except Exception as error:
            return shift.failed(claim, error)
        while True:
            with shift.sending(claim):
                if replies:
                    await sender.send(replies)
                return claim.finish()
            if shift.is_over():
                return None
            await asyncio.sleep(RESEND_EVERY)

    async def work() -> None:
        while not shift.is_over():
            if claim := await take(shift.patience()):
                with shift.holding(claim):
                    if shift.is_work(claim):
                        await answer(claim)
            elif not shift.patience():
                return
            await asyncio.sleep(0)  # a long backlog must not keep other tasks from running

    tasks = [asyncio.create_task(work()) for _ in range(workers)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)  # until each has put its packet back
