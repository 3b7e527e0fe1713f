"""How busy a topic is, and whether it has gone silent. Pure: it is handed the time."""

from dataclasses import dataclass, field
from math import exp
from typing import NamedTuple

_FADES_IN = 10.0  # seconds
_PAUSES_KEPT = 16
_FEWEST_PAUSES, _FEWEST_PUBLICATIONS = 2, 4
_MISSED_IF_STEADY, _MISSED_IF_IRREGULAR = 3, 10
_SHORTEST_SILENCE = 10.0  # seconds
_RETIRED_AFTER = 7 * 86400.0  # seconds of being marked as silent


class Pace(NamedTuple):
    """A topic usually publishes within `usual` seconds, and is silent after `silent_after` with nothing."""

    usual: float
    silent_after: float

    def is_silent(self, age: float) -> bool:
        """After a week of it, the topic counts as retired, and is not marked."""
        return self.silent_after < age <= self.silent_after + _RETIRED_AFTER


@dataclass
class Activity:
    """`level` counts the publications up to `time`, each fading. `dropped` counts by subscriber.

    `pauses` are the latest times between two publications. At most one a second is kept, so that a burst
    does not push out the pauses between bursts.
    """

    first: float
    time: float = 0.0
    level: float = 0.0
    published: int = 0
    publisher: str = ""
    dropped: dict[str, int] = field(default_factory=dict)
    pauses: list[float] = field(default_factory=list)

    def note(self, publisher: str, now: float, count: int = 1) -> None:
        if self.published and int(now) > int(self.time):
            self.pauses = [*self.pauses[1 - _PAUSES_KEPT :], round(now - self.time, 2)]
        self.level = self._level_at(now) + count
        self.time, self.publisher = now, publisher
        self.published += count

    def rate(self, now: float) -> float:
        """Publications a second, over about the last ten."""
        observed = 1 - exp(-max(1.0, now - self.first) / _FADES_IN)
        return self._level_at(now) / (_FADES_IN * observed)

    def pace(self) -> Pace | None:
        """None until it has shown one. A single outage does not change it."""
        if len(self.pauses) < _FEWEST_PAUSES or self.published < _FEWEST_PUBLICATIONS:
            return None
        pauses = sorted(self.pauses)
        usual = pauses[-2] if len(pauses) > _FEWEST_PAUSES else pauses[-1]
        median = pauses[len(pauses) // 2]
        missed = _MISSED_IF_STEADY if 2 * median >= usual else _MISSED_IF_IRREGULAR
        return Pace(usual, max(_SHORTEST_SILENCE, round(missed * usual, 2)))

    def _level_at(self, now: float) -> float:
        return self.level * exp(-max(0.0, now - self.time) / _FADES_IN)
