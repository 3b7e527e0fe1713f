"""Decides when cries amount to a ring. It does no I/O, and works in the journal's time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cns_bridge.runtime.settings.guardian import MoodSettings


@dataclass(frozen=True)
class Quorum:
    """`needed` different agents have cried at or after `since`."""

    needed: int
    since: float

    def is_new(self, last: float | None, settings: MoodSettings) -> bool:
        """`last` is the `since` of the quorum before. One that follows closely is the same episode.

        Both come from the journal, so replaying it after a restart finds nothing new.
        """
        return last is None or self.since > last + settings.ring_within


def quorum(cried_at: Sequence[float], speakers: int, settings: MoodSettings) -> Quorum | None:
    """`cried_at` has one time for each agent that cried lately, newest first."""
    needed = max(settings.agents, math.ceil(round(settings.share * speakers, 6)))
    return Quorum(needed, cried_at[needed - 1]) if len(cried_at) >= needed else None
