"""`serve` for asyncio: each worker is a task."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import GeneratorType
from typing import TYPE_CHECKING

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.aio.sender import AsyncSender
from cns_bridge.client.jobs.running import RunningJob, time_between_checks
from cns_bridge.client.serving import RESEND_EVERY, Server
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.client.aio.agent import AsyncAgent

Handler = Callable[[Packet], object]
ResultOrError = tuple[object, BaseException | None]


async def serve(server: Server, handler: Handler, agent: "AsyncAgent", sender: AsyncSender) -> None:
    loop = asyncio.get_running_loop()

    async def answer(claim: Claim) -> None:
        # The handler has a task of its own, so only whoever stops `serve` cancels the worker's.
        job = RunningJob(server.sender, claim, server.is_stopping, agent, loop)
        try:
            result, error = await asyncio.create_task(_call(handler, job, agent))
        except asyncio.CancelledError as cancelled:
            result, error = None, cancelled
        if job.has_updates:
            await asyncio.to_thread(job.flush)
        if error is None:
            await send_reply(claim, job, result)
        elif not _is_cancelled():
            server.note_failure(job, server.failed(claim, error), error)

    async def send_reply(claim: Claim, job: RunningJob, result: object) -> None:
        resends = 0
        while True:
            try:
                if reply := server.reply_to(job, result):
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
            if claim := await agent.take(server.time_left()):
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


async def _call(handler: Handler, job: RunningJob, agent: "AsyncAgent") -> ResultOrError:
    """An error is returned: a SystemExit that left this task would end the event loop."""
    try:
        if job.may_be_answered:
            with suppress(OSError):  # the bus drops a second reply
                await agent.carry_out(job.steps.check_unanswered())
        with job:
            if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
                result: object = handler(job.packet)
            else:  # it might block
                result, error = await asyncio.to_thread(_call_plain, handler, job)
                if error is not None:
                    return None, error
            if inspect.isasyncgen(result):
                result = job.collect_awaited(result)
            if inspect.isawaitable(result):
                result = await _until_cancelled(job, result)
    except BaseException as error:
        return None, error
    return result, None


async def _until_cancelled(job: RunningJob, work: Awaitable[object]) -> object:
    """Cancels the calling task if the job is cancelled meanwhile."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()

    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if not job.cancelled:
            timer = loop.call_later(time_between_checks(), check)
        elif task:
            task.cancel("the job was cancelled")

    timer = loop.call_later(time_between_checks(), check)
    try:
        return await work
    finally:
        timer.cancel()


def _call_plain(handler: Handler, job: RunningJob) -> ResultOrError:
    """An error is returned: a future that was given a StopIteration would never end."""
    try:
        result = handler(job.packet)
        return job.collect(result) if isinstance(result, GeneratorType) else result, None
    except BaseException as error:
        return None, error


def _is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
