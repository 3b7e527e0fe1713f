"""Lets one sender's steady stream gather for a moment, so that its packets share their flushes.

Routed as they came, they would keep the disk flushing, and the sender's own flushes would wait behind those.
Nothing gathers that is urgent, that fills a batch, or that has another sender's mail beside it.
"""

from collections.abc import Hashable

LONGEST = 0.02  # seconds
STEADY_AFTER = 8  # batches
_URGENT = (0, 1)


class Gathering:
    def __init__(self) -> None:
        self._sender: Hashable = None
        self._streak = 0
        self._next_by = self._until = 0.0
        self._waited = False

    def note_batch(self, sender: Hashable, began: float, ended: float) -> None:
        """`sender` is None unless the batch was part-filled, and all one sender's."""
        if sender != self._sender:
            self._sender, self._streak = sender, 0
        # Mail that is there this soon was written during the batch, so its sender waits for no answer.
        self._next_by = ended + (ended - began) / 4
        self._until = ended + min(LONGEST, 8 * (ended - began))
        self._waited = False

    def pause(self, sender: Hashable, urgency: int, now: float) -> float:
        """The seconds for which a part-filled batch, all from `sender`, should still wait."""
        if sender != self._sender or urgency in _URGENT:
            self._streak = 0
        elif not self._waited:
            self._streak = self._streak + 1 if now <= self._next_by else 0
        self._waited = True
        return max(0.0, self._until - now) if self._streak >= STEADY_AFTER else 0.0
