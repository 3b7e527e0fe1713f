"""Makes backlogs give way to a reflex, whose three hops would each wait behind a batch and its flushes.

An arc opens when pincher or nmi is written to, and closes when one of them writes to somebody else. A backlog
waits for that no longer than the reflex budget, and is served before the next arc opens.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cns_bridge.transport.routing.outboxes import Outbox

BUDGET = 0.05  # seconds
SHORT_BATCH = 4
LINGERS = 0.25  # seconds after an arc for which a backlog's batches stay short, since another may follow
_SERVICES = frozenset(("pincher", "nmi"))
_BACKLOG = {2: 32, 3: 2}  # packets, by the urgency of the first. Nothing more urgent gives way.


def _is_a_services(outbox: Outbox) -> bool:
    return not _SERVICES.isdisjoint(outbox.owners)


def _is_backlog(outbox: Outbox) -> bool:
    queue = outbox.backlog.queue
    least = _BACKLOG.get(queue.urgency())
    return least is not None and queue.size >= least and not _is_a_services(outbox)


class Arcs:
    def __init__(self) -> None:
        self.open_until = self._short_until = 0.0
        self._owed = self._from_a_service = False

    def allow(self, busy: list[Outbox], now: float) -> list[Outbox]:
        """Those of the outboxes with mail that the next batch may be taken from."""
        if now >= self.open_until:
            return busy
        allowed = [outbox for outbox in busy if not _is_backlog(outbox)]
        self._owed = len(allowed) < len(busy)
        return allowed

    def begin_batch(self, allowed: list[Outbox], chosen: list[Outbox], size: int, now: float) -> int:
        """Returns how many packets it may have."""
        if now >= self._short_until:
            self._owed = False
            return size
        self._from_a_service = any(map(_is_a_services, chosen))
        if any(map(_is_backlog, chosen)):
            self._owed = False
            return min(size, SHORT_BATCH)
        self._owed &= now < self.open_until or any(map(_is_backlog, allowed))
        return size

    def end_batch(self, recipients: set[str], now: float) -> None:
        """`recipients` leaves out those of publications, most of which fire nothing."""
        if not _SERVICES.isdisjoint(recipients):
            self._short_until = now + LINGERS
            if not self._owed and now >= self.open_until:
                self.open_until = now + BUDGET
        elif self._from_a_service:
            self.open_until = 0.0
