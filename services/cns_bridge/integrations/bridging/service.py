"""A service whose work is done by tasks on an event loop."""

import asyncio
from collections.abc import Callable, Coroutine

from cns_bridge.runtime.service import Context, Service

_STEP = 0.25
_TIDIES_WITHIN = 2.0


class BridgeService(Service):
    """The tasks run only during a step. One that raises ends the step with its error, for the runner to answer."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._loop = asyncio.new_event_loop()
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start_task(self, name: str, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """`work` is to run until it is stopped."""
        self._tasks[name] = self._loop.create_task(work())

    def stop_task(self, name: str) -> None:
        """Returns once the task has tidied up."""
        task = self._tasks.pop(name)
        while task.cancel():  # a connection may swallow a cancellation, and go on
            self._loop.run_until_complete(asyncio.wait([task], timeout=_TIDIES_WITHIN))

    def step(self) -> None:
        self._loop.run_until_complete(asyncio.sleep(_STEP))
        for task in self._tasks.values():
            if task.done():
                task.result()

    def wake(self) -> None:
        """A step is short anyway."""

    def close(self) -> None:
        for name in list(self._tasks):
            self.stop_task(name)
        if strays := asyncio.all_tasks(self._loop):  # that a library has started for itself
            for task in strays:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(strays, timeout=_TIDIES_WITHIN))
        self._loop.close()
