"""The last minutes of the journal: the rate, who talks to whom, each topic's readings, and the mood.

A flood costs a count for each packet. Only a sample of its publications is parsed.
"""

import re
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Record, packet_of
from cns_bridge.bus.journal.brief import AllTraffic
from cns_bridge.bus.topics.unsaved import Effect
from cns_bridge.guardian.mood.listener import Listener
from cns_bridge.operating.wording import gist
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings import Settings

WINDOW, TALK_WINDOW = 300, 60  # seconds

_POINTS, _NUMBERS, _TOPICS = 120, 8, 1000
_PARSED_AT_ONCE = 300
_PAIRS_A_SECOND, _PAIRS = 200, 40
_MEASUREMENT = re.compile(
    r"""
    \s* (?P<number> [-+\u2212]? (?:
        [0-9]{1,3} (?: ,[0-9]{3} )+ \.[0-9]+  # with no point, a comma may be one
      | (?: [0-9]+ \.? [0-9]* | \.[0-9]+ ) (?: e [-+]? [0-9]+ )?
    ) )
    (?! \s* (?: st | nd | rd | th | am | pm ) \b )  # an ordinal, or a time of day
    (?! \s* (?: (?-i: k ) | thousand | million | billion ) \s* (?: $ | [,;(] ) )  # only a part of the number
    (?:
        \s* $
      | (?P<unit> [^\s\d,:./+-] [^\s\d,;]* | \s+ [^\s\d,;] [^\s,;]* )  # one word for its unit,
        \s* (?: $ | [,;(] )  # and after that only a remark
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)

Points = list[tuple[float, float]]
Series = list[tuple[float, float | None]]  # None where a reading lacked the number


@dataclass(frozen=True)
class Reading:
    """A topic's last value, and the history of each number that it has or lately had."""

    text: str
    time: float
    series: dict[str, Series]
    unit: str = ""


@dataclass(frozen=True)
class Traffic:
    """`talk` has the busiest pairs of sender and recipient, each with its count."""

    rate: Points
    talk: list[tuple[tuple[str, str], int]]
    readings: dict[str, Reading]


def numbers_in(packet: Packet) -> dict[str, float]:
    """Those of its data, by path, and under no name its message, if that is a measurement such as "12.5 V"."""

    def walk(data: dict[str, Any], path: str, depth: int) -> Iterator[tuple[str, float]]:
        for name, value in data.items():
            if type(value) in (int, float):
                yield one_line(path + name, 60), value
            elif isinstance(value, dict) and depth:
                yield from walk(value, f"{path}{name}.", depth - 1)

    leading = _MEASUREMENT.match(packet.text[:200])
    found = list(walk(packet.data, "", 2))
    if leading:
        digits = leading["number"].replace("\u2212", "-").replace(",", "")
        is_whole = digits.lstrip("+-").isdecimal()  # a float would lose the last digits of a counter
        found.insert(0, ("", int(digits) if is_whole else float(digits)))
    return {name: value for name, value in found[:_NUMBERS] if abs(value) < 1e300}


def _unit_of(packet: Packet) -> str:
    """In the singular: "1 knot" and "2 knots" have one unit."""
    leading = _MEASUREMENT.match(packet.text[:200])
    unit = (leading["unit"] or "").strip() if leading else ""
    return unit.removesuffix("s") if len(unit) > 2 else unit


def _was_overtaken(record: Record) -> bool:
    """A newer reading was routed before it, so it is not its topic's value."""
    return "effect" in record and not Effect(*record["effect"]).newest


def _extended(series: dict[str, Series], moment: float, numbers: dict[str, float]) -> dict[str, Series]:
    """With one more reading. The numbers that it lacks keep what room is left, while they have a value to plot."""
    extended = {
        name: [*series.get(name, [])[1 - _POINTS :], (moment, numbers.get(name))]
        for name in (*numbers, *series)
    }
    kept = [name for name, points in extended.items() if any(value is not None for _, value in points)]
    return {name: extended[name] for name in kept[:_NUMBERS]}


class Recent:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._follower, self._listener = AllTraffic(home), Listener(settings.mood, time.time())
        self._follower.seek_recent(1)
        self._listening = threading.Lock()
        self._counts: Counter[int] = Counter()
        self._pairs: dict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._readings: dict[str, Reading] = {}

    def read(self) -> Traffic:
        published: dict[str, deque[tuple[float, Record]]] = defaultdict(lambda: deque(maxlen=_POINTS))
        with self._listening:
            for batch in self._follower.read():
                self._listener.observe(batch)
                routed = [record for record in batch.records if record["event"] == "routed"]
                self._counts[int(batch.time)] += len(routed)
                if len(pairs := self._pairs[int(batch.time)]) < _PAIRS_A_SECOND:
                    pairs.update([(one["origin"], copy[0]) for one in routed for copy in one["copies"][:8]])
                for record in routed:
                    if "topic" in record and not _was_overtaken(record):
                        published[record["topic"]].append((batch.time, record))
            self._listener.advance(time.time())
        for topic, records in published.items():
            self._note(topic, list(records)[-max(1, _PARSED_AT_ONCE // len(published)) :])
        now = int(time.time())
        for kept, span in ((self._counts, WINDOW), (self._pairs, TALK_WINDOW)):
            for second in [second for second in kept if not now - span <= second <= now + span]:
                del kept[second]
        talk: Counter[tuple[str, str]] = Counter()
        for pairs in self._pairs.values():
            talk.update(pairs)
        rate: Points = [(second, self._counts[second]) for second in range(now - WINDOW, now)]
        return Traffic(rate, talk.most_common(_PAIRS), dict(self._readings))

    def mood(self) -> dict[str, Any]:
        with self._listening:
            return self._listener.space().to_dict()

    def _note(self, topic: str, records: list[tuple[float, Record]]) -> None:
        before = self._readings.pop(topic, None)
        series, unit = (before.series, before.unit) if before else ({}, "")
        for moment, record in records:
            packet = packet_of(record)
            new_unit = _unit_of(packet) or unit
            if unit and new_unit != unit:  # "12 V" and then "900 mV" is no rise
                series = {name: points for name, points in series.items() if name}
            unit = new_unit
            series = _extended(series, moment, numbers_in(packet))
        self._readings[topic] = Reading(gist(packet, 200), moment, series, unit)
        if len(self._readings) > _TOPICS:
            del self._readings[next(iter(self._readings))]
