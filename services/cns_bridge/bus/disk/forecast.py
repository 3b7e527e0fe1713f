"""Says from samples of the free room when a disk will be full. No I/O and no clock.

Each of several windows, from minutes to days, is cut in quarters, and only growth that the quarters agree on counts.
So one burst, or one clearing out, moves no forecast.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

HOUR, DAY = 3600.0, 86400.0

_WINDOWS = tuple(DAY * 2**power for power in range(-9, 4))  # from about three minutes to eight days
_SHORTEST_HISTORY = 60.0
_AGE_PER_GAP = 12  # old samples are thinned until the gaps between them are at most a twelfth of their age


class Sample(NamedTuple):
    """`time` counts only the seconds for which samples were being taken, so no clock's step can show in it.

    `readings` is what their history takes, and `parts` has the size of each part of the home.
    """

    time: float
    free_bytes: int
    free_inodes: int
    readings: int
    parts: dict[str, int]


class Room(NamedTuple):
    """What is left now. `inodes` is infinite where their number is not fixed, and `for_readings` with no budget."""

    bytes: float
    inodes: float
    for_readings: float


class Forecast(NamedTuple):
    """`seconds` until the disk has no more of `runs_out`, going by the last `basis` seconds."""

    seconds: float = inf
    runs_out: str = "space"
    basis: float = 0.0

    @property
    def is_settled(self) -> bool:
        """Whether the growth has lasted long enough to be believed so far ahead."""
        reach = 10 if self.basis >= HOUR else 3
        return self.basis >= DAY or (self.basis >= _WINDOWS[0] and self.seconds <= reach * self.basis)


def forecast(samples: Sequence[Sample], room: Room) -> Forecast:
    """The soonest that is settled, or else that of the longest window. With too few samples its basis is 0."""
    span = samples[-1].time - samples[0].time if samples else 0.0
    if span < _SHORTEST_HISTORY:
        return Forecast()
    windows = [*(window for window in _WINDOWS if window < span), min(span, _WINDOWS[-1])]
    found = [_over(window, samples, room) for window in windows if _is_covered(window, samples)]
    settled = [one for one in found if one.is_settled]
    return min(settled, default=found[-1] if found else Forecast())


def thinned(samples: Sequence[Sample]) -> list[Sample]:
    """Without those that no window needs. Some 200 are left, however long they have been taken."""
    now = samples[-1].time
    first = max(0, _first_from(now - _WINDOWS[-1], samples) - 1)
    kept = [samples[first]]
    for sample, following in pairwise(samples[first + 1 :]):
        if (following.time - kept[-1].time) * _AGE_PER_GAP > now - following.time:
            kept.append(sample)
    return kept if kept[-1] is samples[-1] else [*kept, samples[-1]]


def _over(window: float, samples: Sequence[Sample], room: Room) -> Forecast:
    without_readings = _rate(window, samples, lambda one: -one.free_bytes - one.readings)
    in_all = max(without_readings, _rate(window, samples, lambda one: -one.free_bytes))
    # Readings take their share until their budget is spent, and the rest goes on alone.
    space = max(_lasts(room.bytes, in_all), _lasts(room.bytes - room.for_readings, without_readings))
    inodes = _lasts(room.inodes, _rate(window, samples, lambda one: -one.free_inodes))
    return Forecast(space, "space", window) if space <= inodes else Forecast(inodes, "inodes", window)


def _lasts(left: float, rate: float) -> float:
    if left <= 0:
        return 0.0
    return left / rate if rate > 0 else inf


def _rate(window: float, samples: Sequence[Sample], used: Callable[[Sample], int]) -> float:
    """The growth a second that every quarter has. A window of a day or more may have one quiet quarter, as at night."""
    quarter, start = window / 4, samples[-1].time - window
    levels = [_level_at(start + number * quarter, samples, used) for number in range(5)]
    rates = sorted((after - before) / quarter for before, after in pairwise(levels))
    return rates[0] if window < DAY else min(rates[1], sum(rates) / 4)


def _level_at(time: float, samples: Sequence[Sample], used: Callable[[Sample], int]) -> float:
    place = min(max(_first_from(time, samples), 1), len(samples) - 1)
    before, after = samples[place - 1], samples[place]
    return used(before) + (used(after) - used(before)) * (time - before.time) / (after.time - before.time)


def _is_covered(window: float, samples: Sequence[Sample]) -> bool:
    """A burst between two samples that lie far apart would look like steady growth."""
    first = max(0, _first_from(samples[-1].time - window, samples) - 1)
    return all(after.time - before.time <= window / 4 for before, after in pairwise(samples[first:]))


def _first_from(time: float, samples: Sequence[Sample]) -> int:
    return bisect_left(samples, time, key=lambda sample: sample.time)
