"""What the console remembers of presses. A page is always a little behind, so a press may come too late."""

import threading
import time
from collections import deque

from cns_bridge.contracts.confirm import Confirmation

_REMEMBERED = 1000
_LATE_SHOWN, _LATE_SHOWN_FOR = 3, 30.0  # how many, and seconds


class Presses:
    """Hold `turn` while a press is carried out, so that the second of two finds the first one done.

    `answers` has the word that was said to each confirmation, which nmi may still list for a moment.
    """

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.answers: dict[str, str] = {}
        self._shown: dict[str, Confirmation] = {}
        self._showing = threading.Lock()
        self._late: deque[tuple[float, str]] = deque(maxlen=_LATE_SHOWN)

    def note_shown(self, confirmations: list[Confirmation]) -> None:
        with self._showing:
            for one in confirmations:
                self._shown[one.id] = self._shown.pop(one.id, one)
            for oldest in list(self._shown)[: -max(_REMEMBERED, len(confirmations))]:
                del self._shown[oldest]
                self.answers.pop(oldest, None)

    def shown(self) -> list[Confirmation]:
        """Open or not, since a page may still show one that has ended."""
        with self._showing:
            return list(self._shown.values())

    def note_late(self, why: str) -> None:
        self._late.appendleft((time.monotonic(), why))

    def late(self) -> list[str]:
        """Why each recent press came too late, newest first. Its card has gone, and cannot say so."""
        recent = (why for at, why in list(self._late) if time.monotonic() - at < _LATE_SHOWN_FOR)
        return list(dict.fromkeys(recent))
