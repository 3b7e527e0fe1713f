"""Says when a place in the journal is worth saving.

Each save writes some pages, however little has changed, and whatever was not saved can be read again. So mail
is saved soon, and a steady stream of readings only now and then.
"""

import time
from math import inf

from cns_bridge.bus.journal.frames import Record

LONGEST = 60.0  # seconds for which readings may wait
_MOST_RECORDS = 1000
# A stream has ended after this many seconds of silence, and several times its usual gap.
_SILENCE, _GAPS = 2.0, 3


class Pace:
    """`soon` is the least time between two saves, in seconds."""

    def __init__(self, soon: float) -> None:
        self._soon = soon
        self._saved_at = self._heard_at = -inf
        self._gap = 0.0
        self._unsaved = 0
        self.is_pressing = False

    def observe(self, records: list[Record]) -> None:
        now = time.monotonic()
        silence = now - self._heard_at
        self._gap = max(silence, self._gap / 2) if silence < LONGEST else 0.0
        self._heard_at = now
        self._unsaved += len(records) or 1
        if not self.is_pressing:
            self.is_pressing = self._unsaved >= _MOST_RECORDS or any("topic" not in one for one in records)

    def is_due(self) -> bool:
        now = time.monotonic()
        if not self._unsaved or now < self._saved_at + self._soon:
            return False
        has_ended = now >= self._heard_at + max(_SILENCE, _GAPS * self._gap)
        return self.is_pressing or has_ended or now >= self._saved_at + LONGEST

    def note_saved(self) -> None:
        self._saved_at, self._unsaved, self.is_pressing = time.monotonic(), 0, False
