"""`serve` for asyncio: each worker is a task."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.aio.sender import AsyncSender
from cns_bridge.client.serving import RESEND_EVERY, Shift
from cns_bridge.protocol.packet import Packet


def _outcome(handler: Callable[[Packet], object], packet: Packet) -> tuple[object, BaseException | None]:
    """A future cannot carry every error: with StopIteration it would never end."""
    try:
        return handler(packet), None
    except BaseException as error:
        return None, error


def _is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


async def serve(
    shift: Shift,
    handler: Callable[[Packet], object],
    workers: int,
    take: Callable[[float], Awaitable[Claim | None]],
    sender: AsyncSender,
) -> None:
    async def call(packet: Packet) -> tuple[object, BaseException | None]:
        """The result or the error. A SystemExit that left this task would end the event loop."""
        try:
            if inspect.iscoroutinefunction(handler):
                result: object = handler(packet)
            else:  # it might block
                result, error = await asyncio.to_thread(_outcome, handler, packet)
                if error is not None:
                    return None, error
            return (await result if inspect.isawaitable(result) else result), None
        except BaseException as error:
            return None, error

    async def answer(claim: Claim) -> None:
        # The handler has a task of its own, so only whoever stops `serve` cancels the worker's.
        try:
            result, error = await asyncio.create_task(call(claim.packet))
        except asyncio.CancelledError as cancelled:
            result, error = None, cancelled
        if error is not None:
            if not _is_cancelled():
                shift.failed(claim, error)
            return None
        if (replies := shift.replies_for(claim, result)) is None:
            return None
        while True:
            with shift.sending(claim):
                if replies:
                    await sender.send(replies)
                return claim.finish()
            if shift.is_over() or _is_cancelled():
                return None
            await asyncio.sleep(RESEND_EVERY)

    async def work() -> None:
        while not shift.is_over():
            if claim := await take(shift.patience()):
                with shift.holding(claim):
                    if shift.is_work(claim):
                        await answer(claim)
                if _is_cancelled():  # the handler has received the cancellation in our place
                    raise asyncio.CancelledError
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
