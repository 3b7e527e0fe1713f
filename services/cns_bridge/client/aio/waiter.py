"""Lets coroutines wait on a reader. The event loop watches the inbox, so no thread waits."""

import asyncio
import time
from collections.abc import Callable
from math import inf

from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.mailbox.reader import Claim, Reader


class InboxWaiter:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._waiters: dict[asyncio.Future[None], Callable[[], bool]] = {}
        self._watcher: Watcher[None] | None = None
        self._detach: Callable[[], None] | None = None
        self._timer: asyncio.Handle | None = None
        self._check_is_queued = False
        self._closings = 0

    async def wait_for(
        self, take: Callable[[], Claim | None], ready: Callable[[], bool], timeout: float | None
    ) -> Claim | None:
        """Calls `take` whenever `ready` says that it is worth it. None when the time is up, or on `close`.

        Nothing is awaited between taking a claim and returning it, so a cancellation cannot drop one.
        """
        loop = asyncio.get_running_loop()
        deadline = inf if timeout is None else time.monotonic() + timeout
        closings = self._closings
        while closings == self._closings:
            claim = take()
            remaining = deadline - time.monotonic()
            if claim or remaining <= 0:
                self._check_soon(loop)  # looking may have turned up mail for the others
                return claim
            woken = loop.create_future()
            self._waiters[woken] = ready
            self._check_soon(loop)
            timer = loop.call_later(min(remaining, 3600), _wake, woken)
            try:
                await woken
            except asyncio.CancelledError:
                self._check_soon(loop)  # it may have been woken in the others' place
                raise
            finally:
                timer.cancel()
                del self._waiters[woken]
                if not self._waiters:
                    self._stop_watching()
        return None

    def close(self) -> None:
        """Ends every wait."""
        self._closings += 1
        self._stop_watching()
        for woken in self._waiters:
            _wake(woken)

    def _check_soon(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._waiters and not self._check_is_queued:
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_soon(self._check)
            self._check_is_queued = True

    def _check(self) -> None:
        """Looks at the inbox, wakes whoever may have mail, and plans the next look."""
        loop = asyncio.get_running_loop()
        watcher, due = self._reader.attend()
        asked = set()  # of those that wait for the same mail, one is woken, and it has the next look taken
        for woken, ready in self._waiters.items():
            if ready not in asked:
                asked.add(ready)
                if ready():
                    _wake(woken)
        if watcher is not self._watcher:
            self._stop_watching()
            self._watcher = watcher
            self._detach = watcher.attach(loop, self._check)
        if self._timer:
            self._timer.cancel()
        self._timer = loop.call_later(due - time.monotonic(), self._check)
        self._check_is_queued = False

    def _stop_watching(self) -> None:
        if self._detach:
            self._detach()
        if self._timer:
            self._timer.cancel()
        self._watcher = self._detach = self._timer = None
        self._check_is_queued = False


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)
