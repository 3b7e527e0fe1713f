"""Which outboxes the next batch is taken from.

The most urgent mail travels in a batch of its own, so it waits for no other packet's flush. Whatever that
leaves out gets the batch after, so nobody starves; but while more urgent mail is about, that batch is short.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cns_bridge.transport.routing.outboxes import Outbox

_URGENCY_LINGERS = 0.25  # seconds; an urgent packet is usually followed by its answer
_SHORT = 4


class Turns:
    def __init__(self) -> None:
        self._owed = False
        self.shortened = 1  # what the last batch's size was divided by
        self._urgency, self._until = 3, 0.0

    def next(self, busy: list[Outbox], size: int, now: float) -> tuple[list[Outbox], int]:
        """The outboxes, longest unserved first, and how many packets to take from them in all."""
        self.shortened = 1
        if alone := len(busy) == 1:
            urgency = busy[0].backlog.queue.urgency()
        else:
            busy.sort(key=lambda outbox: outbox.last_served)
            urgency = min(outbox.backlog.queue.urgency() for outbox in busy)
        if urgency <= self._urgency or now >= self._until:
            self._urgency, self._until = urgency, now + _URGENCY_LINGERS
            if alone:
                self._owed = False
                return busy, size
        urgent = [outbox for outbox in busy if outbox.backlog.queue.urgency() == self._urgency]
        if not urgent or (self._owed and len(urgent) < len(busy)):
            self._owed, self.shortened, size = False, _SHORT, max(1, size // _SHORT)
            return busy[:size], size
        self._owed = len(urgent) < len(busy)
        return urgent[:size], size
