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
        self._watched: tuple[Watcher[None], Callable[[], None]] | None = None  # and what detaches it
        self._timer: asyncio.Handle | None = None
        self._imminent = False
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
                self._ring_soon(loop)  # looking may have turned up mail for the others
                return claim
            woken = loop.create_future()
            self._waiters[woken] = ready
            self._ring_soon(loop)
            alarm = loop.call_later(min(remaining, 3600), _wake, woken)
            try:
                await woken
            finally:
                alarm.cancel()
                del self._waiters[woken]
                if not self._waiters:
                    self._disarm()
        return None

    def close(self) -> None:
        """Ends every wait."""
        self._closings += 1
        self._disarm()
        for woken in self._waiters:
            _wake(woken)

    def _ring_soon(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._waiters and not self._imminent:
            if self._timer:
                self._timer.cancel()
            self._timer, self._imminent = loop.call_soon(self._ring), True

    def _ring(self) -> None:
        loop = asyncio.get_running_loop()
        watcher, due = self._reader.attend()
        for woken, ready in self._waiters.items():
            if ready():
                _wake(woken)
        if self._watched is None or self._watched[0] is not watcher:
            self._disarm()
            self._watched = watcher, watcher.attach(loop, self._ring)
        if self._timer:
            self._timer.cancel()
        self._timer, self._imminent = loop.call_later(due - time.monotonic(), self._ring), False

    def _disarm(self) -> None:
        if self._watched:
            self._watched[1]()
        if self._timer:
            self._timer.cancel()
        self._watched, self._timer, self._imminent = None, None, False


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)
