"""Runs coroutines that stand or fall together."""

import asyncio
from collections.abc import Coroutine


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
