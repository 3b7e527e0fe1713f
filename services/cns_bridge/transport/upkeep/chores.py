"""Upkeep: what the transport does between batches. Each chore says when it is next due."""

import time
from collections.abc import Callable
from operator import attrgetter

from cns_bridge.runtime.service import LONGEST_STEP

_DUE: Callable[["Chore"], float] = attrgetter("due")


class Chore:
    """`advance` does a slice of the work, and returns the seconds until the next, or None if it knows of none.

    `due` is on the monotonic clock. Whoever gives the chore more work calls `hasten`.
    """

    __slots__ = ("_advance", "due")

    def __init__(self, advance: Callable[[], float | None]) -> None:
        self._advance = advance
        self.due = 0.0

    def hasten(self, within: float = 0.0) -> None:
        self.due = min(self.due, time.monotonic() + within)

    def run(self, now: float) -> None:
        # An idle chore is looked at too, on a grid, so that they all share one wake-up.
        self.due = (now // LONGEST_STEP + 1) * LONGEST_STEP
        if (wait := self._advance()) is not None:
            self.hasten(wait)


def run_due(chores: list[Chore]) -> float:
    """Runs those that are due, in order, and returns when the next one is."""
    now = time.monotonic()
    if (due := min(map(_DUE, chores))) > now:
        return due
    for chore in chores:
        if chore.due <= now:
            chore.run(now)
    return min(map(_DUE, chores))
