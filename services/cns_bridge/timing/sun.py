"""Where the sun stands, at a place and a time, and when it rises and sets."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from cns_bridge.timing.spans import parse_span

_HORIZON = -0.833  # the upper edge is on it, as the air bends its light
_TWILIGHT = -6.0  # civil
# The elevation that the sun's centre passes, and whether it is going up.
_CROSSINGS = {
    "dawn": (_TWILIGHT, True),
    "sunrise": (_HORIZON, True),
    "sunset": (_HORIZON, False),
    "dusk": (_TWILIGHT, False),
}
_LONGEST_OFFSET = 12 * 3600
_DAYS_SEARCHED = 400  # at a pole, the sun rises once a year


@dataclass(frozen=True)
class Place:
    """[place], in degrees. North and east are positive."""

    latitude: float = field(metadata={"min": -90, "max": 90})
    longitude: float = field(metadata={"min": -180, "max": 180})


def elevation(place: Place, moment: float) -> float:
    """Degrees above the horizon of the sun's centre, at `moment` in epoch seconds."""
    import astral.sun  # only a bus that follows the sun pays for it

    observer = astral.Observer(place.latitude, place.longitude)
    return astral.sun.elevation(observer, datetime.fromtimestamp(moment, UTC), with_refraction=False)


class Event(NamedTuple):
    """A moment of the sun's day, moved by `offset` seconds."""

    name: str
    offset: float


def parse_event(text: str) -> Event:
    """Reads such as `sunset-30m`. Raises ValueError."""
    found = re.fullmatch(rf"\s*((?i:{'|'.join(_CROSSINGS)}|noon))\s*(?:([-+])\s*(\d.*[a-zA-Z])\s*)?", text)
    if not found:
        raise ValueError(
            f'{text!r:.60} is not dawn, sunrise, noon, sunset or dusk, with a span if wanted, as in "sunset-30m"'
        )
    offset = parse_span(found[3] or "0")
    if offset > _LONGEST_OFFSET:
        raise ValueError(f"{text!r:.60} moves it by more than 12h")
    return Event(found[1].lower(), -offset if found[2] == "-" else offset)


def next_event(place: Place, event: Event, now: float) -> float:
    """The first after `now`, in epoch seconds. Days on which it does not happen are passed over."""
    moments = (moment + event.offset for moment in _moments(place, event.name, now - event.offset))
    return next(moment for moment in moments if moment > now)


def _moments(place: Place, name: str, since: float) -> Iterator[int]:
    """Whole seconds that do not depend on `since`, so that a turn is the same whenever it is planned."""
    noons = _noons(place, since)
    if name == "noon":
        yield from noons
        return
    level, is_rising = _CROSSINGS[name]

    def has_passed(moment: int) -> bool:
        return (elevation(place, moment) > level) == is_rising

    for noon, next_noon in pairwise(noons):
        midnight = (noon + next_noon) // 2
        for start, end in ((noon, midnight), (midnight, next_noon)):  # in each, the sun moves one way
            if not has_passed(start) and has_passed(end):
                yield start + bisect_left(range(start, end), True, key=has_passed)


def _noons(place: Place, since: float) -> Iterator[int]:
    import astral.sun

    observer = astral.Observer(place.latitude, place.longitude)
    today = datetime.fromtimestamp(since, UTC).date()
    for days in range(-2, _DAYS_SEARCHED):
        yield int(astral.sun.noon(observer, today + timedelta(days)).timestamp())
