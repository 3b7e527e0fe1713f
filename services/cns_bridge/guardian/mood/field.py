"""What the dials say together, and the record of a change in it."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

_WARMTH = {"mood": 0.30, "joke_landing": 0.15, "cynicism": -0.15, "panic": -0.10}
_WARMTH_RESCALED = {"earnestness": 0.10, "presence": 0.10, "volume": 0.10}
_NOTICEABLE = 0.25


@dataclass(frozen=True)
class RoomField:
    """A dial that is absent from `readings` adds nothing to either figure."""

    readings: dict[str, float] = field(default_factory=dict)

    def warmth(self) -> float:
        read = self.readings.get
        return sum(weight * read(name, 0.0) for name, weight in _WARMTH.items()) + sum(
            weight * (2 * read(name, 0.5) - 1) for name, weight in _WARMTH_RESCALED.items()
        )

    def concentration(self) -> float:
        """Kappa: twice the Euclidean distance from 0.5 of the seven dials that make up warmth."""
        return 2 * math.hypot(*(self.readings.get(name, 0.5) - 0.5 for name in _WARMTH | _WARMTH_RESCALED))

    def value_of(self, metric: str) -> float:
        """A dial's reading, "warmth", or "kappa" (also "concentration")."""
        kappa = self.concentration()
        values = {"warmth": self.warmth(), "kappa": kappa, "concentration": kappa, **self.readings}
        if metric not in values:
            raise ValueError(f"there is no metric {metric!r}; choose one of: {', '.join(values)}")
        return values[metric]

    def feel(self) -> str:
        if self.readings.get("panic", 0) >= 0.4:
            return "panicking"
        if self.readings.get("joke_landing", 0) >= 0.4:
            return "laughing"
        warmth = self.warmth()
        return "warm" if warmth >= 0.15 else "cold" if warmth <= -0.25 else "steady"

    def to_dict(self) -> dict[str, Any]:
        return {"readings": dict(self.readings), "warmth": self.warmth(), "kappa": self.concentration()}


@dataclass(frozen=True)
class Ring:
    """`metric` moved `direction` ("up" or "down") from `previous` to `value`, by at least `threshold`."""

    direction: str
    metric: str
    value: float
    previous: float
    threshold: float
    readings: dict[str, float] = field(default_factory=dict)
    message: str = ""
    ts: float = 0.0
    handshake: float = 0.0

    @property
    def is_alarm(self) -> bool:
        """Panic rose, or the room turned colder with panic in it."""
        if self.metric == "panic":
            return self.direction == "up"
        return self._cheer() == "down" and self.readings.get("panic", 0) >= _NOTICEABLE

    @property
    def is_laugh(self) -> bool:
        """The room turned warmer with laughter in it."""
        laughter = self.value if self.metric == "joke_landing" else self.readings.get("joke_landing", 0)
        return self._cheer() == "up" and laughter >= _NOTICEABLE

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _cheer(self) -> str | None:
        return self.direction if self.metric in ("warmth", "mood", "joke_landing") else None
