"""How busy a topic is. Pure: it is handed the time."""

from dataclasses import dataclass, field
from math import exp

_FADES_IN = 10.0  # seconds


@dataclass
class Activity:
    """`level` counts the publications up to `time`, each fading. `dropped` counts by subscriber."""

    first: float
    time: float = 0.0
    level: float = 0.0
    published: int = 0
    publisher: str = ""
    dropped: dict[str, int] = field(default_factory=dict)

    def note(self, publisher: str, now: float, count: int = 1) -> None:
        self.level = self._level_at(now) + count
        self.time, self.publisher = now, publisher
        self.published += count

    def rate(self, now: float) -> float:
        """Publications a second, over about the last ten."""
        observed = 1 - exp(-max(1.0, now - self.first) / _FADES_IN)
        return self._level_at(now) / (_FADES_IN * observed)

    def _level_at(self, now: float) -> float:
        return self.level * exp(-max(0.0, now - self.time) / _FADES_IN)
