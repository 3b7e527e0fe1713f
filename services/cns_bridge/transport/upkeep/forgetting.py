"""Takes the ids of readings out of the index of routed packets, once their history has been dropped or pruned."""

import time
from collections.abc import Iterator

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Cursor, Follower, Writer
from cns_bridge.bus.journal.budget import Account, is_worth_tidying
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.transport.routing.routed import Routed

# Seconds after a start, in which originals that a crash left must first be recognised.
FIRST_LOOK = 10.0
_LOOK_EVERY, _SLICE = 2.0, 0.001
_SOONEST = 0.1  # to the look after one that found work, as in a flood; each further wait is twice as long


class Forgetting:
    def __init__(self, home: Home, journal: Writer, routed: Routed) -> None:
        self._home, self._journal, self._routed, self._pruned = home, journal, routed, Pruned(home)
        self._look_at, self._wait = time.monotonic() + FIRST_LOOK, _LOOK_EVERY
        self._running: Iterator[None] | None = None

    def advance(self) -> float:
        """Between batches: does a slice of the work, and returns the seconds until the next."""
        now = time.monotonic()
        if self._running is None:
            if now < self._look_at:
                return self._look_at - now
            self._running = self._forget_what_is_gone()
        for _ in self._running:
            if time.monotonic() >= now + _SLICE:
                return 0.0
        self._running, self._wait = None, min(2 * self._wait, _LOOK_EVERY)
        self._look_at = now + self._wait
        return self._wait

    def _forget_what_is_gone(self) -> Iterator[None]:
        done = self._routed.forgotten_to
        gone_to = max(Account.read(self._home).dropped_to, self._pruned.end().number)
        if not is_worth_tidying(done, gone_to, self._journal.cursor.number):
            return
        self._wait = _SOONEST / 2
        for batch in Follower(self._home, Cursor(done, number=done)).read():
            if batch.number > gone_to:
                break
            self._routed.keep_for_good([record for record in batch.records if "reading" in record])
            yield
        yield from self._routed.forget_readings(gone_to)
