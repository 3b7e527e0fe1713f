"""Keeps a connection up: tries again with a back-off, and ends its coroutines together."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine

_SETTLED_AFTER = 10.0  # seconds that a connection must last for the next pause to be the first again


async def keep_trying(
    attempt: Callable[[], Awaitable[None]], *, first_pause: float, longest_pause: float
) -> None:
    """`attempt` connects, and returns when that has failed or ended. What it raises is a fault of this machine."""
    pause, task = first_pause, asyncio.current_task()
    while True:
        began = time.monotonic()
        await attempt()
        if task and task.cancelling():  # client libraries, and Python 3.11's wait_for, can swallow it
            raise asyncio.CancelledError
        has_lasted = time.monotonic() - began > _SETTLED_AFTER
        pause = first_pause if has_lasted else min(2 * pause, longest_pause)
        await asyncio.sleep(pause)


async def race(*works: Coroutine[None, None, None]) -> None:
    """Until the first ends. Its error is raised as it is, where a TaskGroup would wrap it."""
    tasks = list(map(asyncio.create_task, works))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
