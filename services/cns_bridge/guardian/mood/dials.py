"""The nine dials, and the bank that reads them. Each looks at a bounded number of the newest messages."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from cns_bridge.guardian.mood.room import Room
from cns_bridge.guardian.mood.tone import Tone

RECENT = 200
_HALF_LIFE = 20
_WEIGHTS = [0.5 ** (age / _HALF_LIFE) for age in range(RECENT)]
_BUSY_PER_MINUTE = 20


class Dial:
    """One number about a room. Give it a function, or subclass it with a `name` and a `read`."""

    name = "dial"
    description = ""
    low, high = 0.0, 1.0
    _function: Callable[[Room], float] | None = None

    def __init__(
        self,
        name: str | None = None,
        read: Callable[[Room], float] | None = None,
        description: str | None = None,
        *,
        low: float | None = None,
    ) -> None:
        self.name, self.description = name or self.name, description or self.description
        self.low = self.low if low is None else low
        self._function = read

    def read(self, room: Room) -> float:
        if self._function is None:
            raise NotImplementedError(f"give the dial {self.name!r} a function, or override Dial.read")
        return self._function(room)

    def __repr__(self) -> str:
        return f"<Dial {self.name}>"


class DialBank:
    """Dials by name; the default ones unless others are given."""

    def __init__(self, dials: Iterable[Dial] | None = None) -> None:
        self.dials: list[Dial] = []
        for dial in DEFAULT_DIALS if dials is None else dials:
            self.add(dial)

    def add(self, dial: Dial) -> "DialBank":
        """Replaces any dial of the same name."""
        self.dials = [*(other for other in self.dials if other.name != dial.name), dial]
        return self

    def names(self) -> list[str]:
        return [dial.name for dial in self.dials]

    def readings(self, room: Room) -> dict[str, float]:
        readings = {dial.name: float(dial.read(room)) for dial in self.dials}
        for name, value in readings.items():
            if not math.isfinite(value):
                raise ValueError(f"the dial {name!r} read {value}, which is not a finite number")
        return readings

    def __iter__(self) -> Iterator[Dial]:
        return iter(self.dials)

    def __len__(self) -> int:
        return len(self.dials)


def _mean(room: Room, score: Callable[[Tone], float], silent: float = 1.0) -> float:
    """Newer messages weigh more. `silent` is the relative weight of one whose score is 0."""
    total = weights = 0.0
    for message, weight in zip(room.newest(RECENT), _WEIGHTS, strict=False):
        value = score(message.tone)
        total += weight * value
        weights += weight if value else weight * silent
    return total / weights if weights else 0.0


def _volume(room: Room) -> float:
    rate = room.per_minute
    if rate is None:
        times = [message.ts for message in room.newest(RECENT)]
        latest = max(times, default=0)
        rate = sum(latest - moment <= 60 for moment in times)
    pace = rate / (rate + _BUSY_PER_MINUTE)
    return 1 - (1 - pace) * (1 - 0.7 * _mean(room, lambda tone: tone.loudness))


def _presence(room: Room) -> float:
    """Grows with the number of voices, of which one that barely speaks is only a part."""
    shares: dict[str, float] = defaultdict(float)
    for message, weight in zip(room.newest(RECENT), _WEIGHTS, strict=False):
        shares[message.author.lower()] += weight
    voices = sum(min(1.0, share) for share in shares.values())
    return voices / (voices + 2)


def _vision(room: Room) -> float:
    recent = room.newest(RECENT)
    return sum(message.image or message.tone.sensory for message in recent) / max(1, len(recent))


def _average(score: Callable[[Tone], float], silent: float = 1.0) -> Callable[[Room], float]:
    return lambda room: _mean(room, score, silent)


DEFAULT_DIALS = [
    Dial("mood", _average(lambda tone: tone.mood, 0.25), "cold to warm", low=-1.0),
    Dial("volume", _volume, "quiet to loud"),
    Dial(
        "earnestness",
        lambda room: 0.5 + 0.5 * _mean(room, lambda tone: tone.earnestness - tone.cynicism, 0.5),
        "flippant to sincere",
    ),
    Dial("cynicism", _average(lambda tone: tone.cynicism, 0.5), "trusting to sneering"),
    Dial("joke_landing", _average(lambda tone: tone.humour, 0.25), "groans to laughter", low=-1.0),
    Dial("panic", _average(lambda tone: tone.panic, 0.5), "calm to stampede"),
    Dial("presence", _presence, "empty to crowded"),
    Dial("model_vs_code", _average(lambda tone: tone.prose), "code to prose", low=-1.0),
    Dial("vision", _vision, "share of sensory traffic"),
]
