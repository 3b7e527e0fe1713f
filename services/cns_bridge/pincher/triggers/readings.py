"""A publication as triggers see it: when it was made, and the value in it. No I/O."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings.triggers import TriggerSettings
from cns_bridge.timing.moments import seconds_or

_TOO_CLOSE = 0.25  # seconds within which the bus's times do not say which of two readings came first
_LONGEST_LITERAL = 1000
_LONGEST_CONTENT = 16_000  # characters of a reading that are kept for its condition and its action
_KINDS = {float: "a number", bool: "true or false", str: "text"}


class UnusableError(ValueError):
    """The reading has nothing that the trigger can compare with its bound."""


class NoFieldError(UnusableError):
    """It lacks the field, as many a device's other messages do."""


class Evidence(NamedTuple):
    """What a trigger keeps of a reading. The defaults are for one that was stored in format 1.

    `content` has its `message` and `data`, if it met the bound.
    """

    id: str
    sender: str
    priority: str
    value: Any
    arrived: float = 0.0
    made: float | None = None
    written: float = 0.0
    unassured: bool = False
    depth: int = 0
    content: dict[str, Any] | None = None


@dataclass(frozen=True)
class Reading:
    """One publication.

    `age` is the most that it can be, in seconds, or None if nothing bounds it. `travelled` is the part of that
    from before it `arrived`, which is a time on the bus's clock. `written` is by its sender's own clock.
    `retained` marks the replay of a last value, and `retaining` a reading that became one. `depth` counts the rules
    that led to it, each set off by what the one before published.
    """

    id: str
    sender: str
    priority: str
    text: str
    data: dict[str, Any]
    age: float | None
    arrived: float
    written: float
    travelled: float = 0.0
    retained: bool = False
    retaining: bool = False
    unassured: bool = False
    ttl: float | None = None
    depth: int = 0

    @classmethod
    def of(cls, packet: Packet, age: float | None, arrived: float) -> Self:
        said = envelope.of(packet.body.data)
        return cls(
            packet.id,
            packet.sender,
            packet.header.priority,
            packet.text,
            packet.data,
            age=None if said.get("untimed") else age,
            arrived=arrived,
            written=seconds_or(packet.header.timestamp, time.time()),
            travelled=packet.age or 0.0,
            retained=bool(said.get("retained")),
            retaining=bool(said.get("retaining")),
            unassured=bool(said.get("unassured")),
            ttl=said.get("ttl"),
            depth=said.get("depth", 0),
        )

    @property
    def has_expired(self) -> bool:
        return self.ttl is not None and (self.age is None or self.age > self.ttl)

    @property
    def made(self) -> float | None:
        """The earliest that it can have been made, on the bus's clock."""
        return None if self.age is None else self.arrived - self.travelled

    def evidence(self, value: Any, *, whole: bool = False) -> Evidence:
        content = None
        if whole and len(self.text) + len(json.dumps(self.data)) <= _LONGEST_CONTENT:
            content = {"message": self.text, "data": self.data}
        if isinstance(value, str | dict | list) and len(text := str(value)) > _LONGEST_CONTENT:
            value = one_line(text, _LONGEST_LITERAL)
        unassured = self.unassured and not (self.retained or self.retaining)
        times = self.arrived, self.made, self.written
        return Evidence(self.id, self.sender, self.priority, value, *times, unassured, self.depth, content)

    def is_older_than(self, known: Evidence) -> bool:
        """Urgent mail overtakes, senders take turns, and a replay can come at any time."""
        if self.made is None or known.made is None:
            return self.written < known.written and (self.made is None or self.arrived < known.arrived)
        if (self.sender, self.priority) == (known.sender, known.priority) and not self.retained:
            return False  # the bus keeps these in order, whatever their sender's clock does
        if abs(self.made - known.made) > _TOO_CLOSE:
            return self.made < known.made
        return self.written < known.written


def value_in(reading: Reading, settings: TriggerSettings) -> Any:
    """The field or the message, as the same kind of value as the bound. Raises UnusableError."""
    value = _field(reading.data, settings) if settings.field else reading.text
    if settings.bound is None:
        return value
    value, wanted = as_kind_of(value, settings.bound), _kind(settings.bound)
    if _kind(value) is wanted:
        return value
    if not (settings.field or reading.text) and reading.data:
        raise NoFieldError(f"it has data and no message, so give field: {_keys_of(reading.data)}")
    shown = one_line(json.dumps(value, ensure_ascii=False), 80)
    raise UnusableError(f"its {settings.field_name or 'message'} is {shown}, which is not {_KINDS[wanted]}")


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def as_kind_of(value: Any, bound: Any) -> Any:
    """Devices send a number as text, text in JSON's quotes, and either with a line end or a NUL."""
    if not isinstance(value, str) or value == bound:
        return value
    text = value.strip("\0 \t\r\n")
    if text == bound or len(text) > _LONGEST_LITERAL:
        return text
    if text.startswith('"'):
        with suppress(ValueError):
            text = json.loads(text)
    if isinstance(bound, str):
        return text
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return {"true": True, "false": False}.get(text.strip().lower(), text)


def _field(data: dict[str, Any], settings: TriggerSettings) -> Any:
    """A key may hold dots itself, as `PM2.5` does. A list names the keys exactly."""
    field = settings.field or []
    parts = field.split(".") if isinstance(field, str) else [str(key) for key in field]
    found = list(islice(_paths(data, parts, joining=isinstance(field, str)), 2))
    if len(found) > 1:
        first, second = (json.dumps(keys, ensure_ascii=False) for keys, _ in found)
        raise UnusableError(f"{field} could mean {first} or {second}; give one of these lists as field")
    if not found:
        raise NoFieldError(f"it has no {settings.field_name}: {_keys_of(data)}")
    if (value := found[0][1]) is None:
        raise NoFieldError(f"its {settings.field_name} is null")
    return value


def _paths(value: Any, parts: Sequence[str], *, joining: bool) -> Iterator[tuple[list[str], Any]]:
    """Each list of keys that spells `parts` and leads to something, with what it leads to."""
    if not parts:
        yield [], value
        return
    for count in range(1, len(parts) + 1 if joining else 2):
        key = ".".join(parts[:count])
        if isinstance(value, dict) and key in value:
            inner = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            inner = value[int(key)]
        else:
            continue
        for keys, found in _paths(inner, parts[count:], joining=joining):
            yield [key, *keys], found


def _keys_of(data: dict[str, Any]) -> str:
    if not data:
        return "it has no data"
    return f"its keys are {one_line(', '.join(islice(data, 20)), 200)}"
