"""When a cron line is next due.

cronsim says which readings of a wall clock match the line. This module says when the clock shows them, which
on the days that daylight saving changes may be twice or never. A zone of None is the machine's, as the C
library has it, so every form of TZ means what it means to `date`.
"""

import re
import time
from datetime import datetime, timedelta, tzinfo
from itertools import takewhile
from math import inf

from cronsim import CronSim, CronSimError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# Each field's name, its number of values, and one step of it as a span.
_FIELDS = (
    ("second", 60, 1, "s"),
    ("minute", 60, 1, "m"),
    ("hour", 24, 1, "h"),
    ("day", 31, 1, "d"),
    ("month", 12, 30, "d"),
    ("weekday", 7, 1, "d"),
)
_MINUTE = timedelta(minutes=1)


def next_turn(line: str, zone: tzinfo | None, now: float) -> float:
    """The first turn after `now`, in epoch seconds. Raises ValueError for a line that cannot be followed."""
    if zone is None:
        time.tzset()  # the machine's zone may have been changed
    try:
        turn = _next_turn(_fields_of(line), zone, now)
    except CronSimError as error:
        raise ValueError(
            f"cron = {line!r:.80} is not a cron line ({str(error).lower()}); "
            'give minute, hour, day, month and weekday, such as "0 */4 * * *"'
        ) from None
    if turn == inf:
        raise ValueError(f"cron = {line!r:.80} names no time to come")
    return turn


def _fields_of(line: str) -> list[str]:
    """All six, beginning with the second."""
    fields = _NICKNAMES.get(line.strip().lower(), line).split()
    if line.strip().startswith("@") and len(fields) < 5:
        raise ValueError(
            f"cron = {line!r:.80} is not one of {', '.join(_NICKNAMES)}; "
            'for a span, use every in its place, such as every = "10m"'
        )
    if len(fields) == 5:
        fields.insert(0, "0")
    if len(fields) != len(_FIELDS):
        raise CronSimError("wrong number of fields")
    for field, (name, size, length, unit) in zip(fields, _FIELDS, strict=True):
        for step in map(int, re.findall("/([0-9]+)", field)):
            if step > size:
                raise ValueError(
                    f"cron = {line!r:.80} has a step larger than the {size} values of its {name} field, which "
                    f'cron cannot count; use every in its place, such as every = "{step * length}{unit}"'
                )
    return fields


def _next_turn(fields: list[str], zone: tzinfo | None, now: float) -> float:
    second, minute, hour = fields[:3]
    seconds, is_fixed = _seconds_in(second), not (minute.startswith("*") or hour.startswith("*"))
    # The present minute may have turns left, and in an hour that comes twice so may any before it.
    start = datetime.fromtimestamp(now - 60, zone).replace(tzinfo=None, fold=0)
    first, again = _readings(start, zone)
    soonest = inf
    for wall in CronSim(" ".join(fields[1:]), start - timedelta(seconds=again - first)):
        starts = _starts_of(wall, zone, is_fixed)
        turns = [began + offset for began in starts for offset in seconds if began + offset > now]
        soonest = min([soonest, *turns])
        if starts and starts[0] + seconds[-1] > now:
            break
    return soonest


def _seconds_in(field: str) -> list[int]:
    minute = datetime(2000, 1, 1)
    matches = CronSim(f"{field} * * * * *", minute - timedelta(seconds=1))
    return [match.second for match in takewhile(lambda match: match < minute + _MINUTE, matches)]


def _starts_of(wall: datetime, zone: tzinfo | None, is_fixed: bool) -> list[float]:
    """When that minute begins. A fixed time comes once: the first time, or as soon as the clock has skipped it."""
    first, again = _readings(wall, zone)
    if not is_fixed:
        return [first, again] if first <= again else []
    while first > again:
        wall += _MINUTE
        first, again = _readings(wall, zone)
    return [first]


def _readings(wall: datetime, zone: tzinfo | None) -> tuple[float, float]:
    """The first and last time that the clock shows `wall`. They are in reverse order if it never does (PEP 495)."""
    return wall.replace(tzinfo=zone, fold=0).timestamp(), wall.replace(tzinfo=zone, fold=1).timestamp()
