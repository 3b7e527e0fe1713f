"""`serve` for asyncio: each worker is a task."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.aio.sender import AsyncSender
from cns_bridge.client.results import compose_reply
from cns_bridge.client.serving import RESEND_EVERY, Server
from cns_bridge.protocol.packet import Packet

Handler = Callable[[Packet], object]
ResultOrError = tuple[object, BaseException | None]


async def serve(
    server: Server, handler: Handler, take: Callable[[float], Awaitable[Claim | None]], sender: AsyncSender
) -> None:
    async def answer(claim: Claim) -> None:
        # The handler has a task of its own, so only whoever stops `serve` cancels the worker's.
        try:
            result, error = await asyncio.create_task(_call(handler, claim.packet))
        except asyncio.CancelledError as cancelled:
            result, error = None, cancelled
        if error is None:
            await send_reply(claim, result)
        elif not _is_cancelled():
            server.failed(claim, error)

    async def send_reply(claim: Claim, result: object) -> None:
        resends = 0
        while True:
            try:
                if reply := compose_reply(server.sender, claim.packet, result):
                    await sender.send([reply])
            except Exception as error:
                if server.not_sent(claim, error, resends) or _is_cancelled():
                    return
            else:
                server.done(claim)
                return
            resends += 1
            await asyncio.sleep(RESEND_EVERY)

    async def work() -> None:
        while not server.is_stopping():
            if claim := await take(server.time_left()):
                with server.holding(claim):
                    if not server.screen(claim):
                        await answer(claim)
                if _is_cancelled():  # the handler has received the cancellation in our place
                    raise asyncio.CancelledError
            elif not server.time_left():
                return
            await asyncio.sleep(0)  # a long backlog must not keep other tasks from running

    tasks = [asyncio.create_task(work()) for _ in range(server.workers)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)  # until each has put its packet back


async def _call(handler: Handler, packet: Packet) -> ResultOrError:
    """An error is returned: a SystemExit that left this task would end the event loop."""
    try:
        if inspect.iscoroutinefunction(handler):
            result: object = handler(packet)
        else:  # it might block
            result, error = await asyncio.to_thread(_call_plain, handler, packet)
            if error is not None:
                return None, error
        if inspect.isawaitable(result):
            result = await result
    except BaseException as error:
        return None, error
    return result, None


def _call_plain(handler: Handler, packet: Packet) -> ResultOrError:
    """An error is returned: a future that was given a StopIteration would never end."""
    try:
        return handler(packet), None
    except BaseException as error:
        return None, error


def _is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
