"""One trigger's state. No I/O, and `now` is handed in: seconds on a clock that stops while the bus is down.

armed    ── the condition is met ──► holding ── for `hold` seconds ──► fired
holding  ── it is not met ─────────► armed
armed    ── `silent` seconds ──────► fired
fired    ── past `clear` ──────────► armed      without `clear`: not met; for silence: any reading
"""

import json
import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from cns_bridge.protocol.spans import format_span
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.triggers import TriggerSettings

Phase = Literal["armed", "holding", "fired"]
USES = ("used", "retained", "not_allowed", "stale", "unusable")


@dataclass(frozen=True)
class Reading:
    """`age` is None if it waited through an outage of the transport."""

    id: str
    sender: str
    priority: str
    text: str
    data: dict[str, Any]
    age: float | None
    retained: bool = False


class Evidence(NamedTuple):
    """What is kept of the last reading that was used."""

    id: str
    sender: str
    priority: str
    value: Any


class Trigger:
    def __init__(
        self, name: str, settings: TriggerSettings, action: ActionSettings, max_age: float, now: float
    ) -> None:
        self.name, self.settings, self._action, self._max_age = name, settings, action, max_age
        self.phase: Phase = "armed"
        self.last: Evidence | None = None
        self._since = now

    @property
    def due(self) -> float:
        """When it fires, unless a reading comes first."""
        if self.phase == "holding":
            return self._since + self.settings.hold
        if self.phase == "armed" and self.settings.silent:
            return self._since + self.settings.silent
        return math.inf

    def read(self, reading: Reading, now: float) -> str:
        """Gives one of USES. Only a reading that is "used" changes anything."""
        if reading.retained:
            return "retained"
        if not self._action.allows(reading.sender):
            return "not_allowed"
        if reading.age is None or reading.age > self._max_age:
            return "stale"
        value = self._value_of(reading)
        if value is None:
            return "unusable"
        is_silence = self.settings.silent is not None
        self.last = Evidence(reading.id, reading.sender, reading.priority, None if is_silence else value)
        if is_silence:
            self.phase, self._since = "armed", now
        elif self.phase == "fired":
            self.phase = "armed" if self._is_clear(value) else "fired"
        elif not self._is_met(value):
            self.phase = "armed"
        elif self.phase == "armed":
            self.phase, self._since = "holding", now
        return "used"

    def fires(self, now: float) -> bool:
        """True once for each crossing."""
        if now < self.due:
            return False
        self.phase = "fired"
        return True

    def interrupt(self) -> bool:
        """After a time in which readings were lost. True if that cut a hold short."""
        if self.phase != "holding":
            return False
        self.phase = "armed"
        return True

    def describe(self) -> str:
        """The crossing, in words."""
        settings = self.settings
        if settings.silent:
            return f"Trigger {self.name}: {settings.topic} has been silent for {format_span(settings.silent)}"
        subject = f"{settings.topic} {settings.field}" if settings.field else settings.topic
        value = one_line(json.dumps(self.last and self.last.value, ensure_ascii=False), 80)
        bound = "" if settings.equals is not None else f", {settings.condition} {self._bound:g}"
        return f"Trigger {self.name}: {subject} is {value}{bound}"

    def milestone(self, now: float) -> tuple[Phase, int]:
        """Changes when the state is worth saving, which a steady sensor never brings about."""
        step = max(1.0, (self.settings.silent or 0) / 10)
        return self.phase, int(self._elapsed(now) / step)

    def save(self, now: float) -> dict[str, Any]:
        return {
            "watches": self._watches(),
            "phase": self.phase,
            "elapsed": self._elapsed(now),
            "last": self.last,
        }

    def restore(self, saved: dict[str, Any], now: float) -> None:
        """A trigger whose topic, field or bound has changed is a new one, and stays armed."""
        if saved["watches"] == self._watches():
            self.phase, self._since = saved["phase"], now - saved["elapsed"]
            self.last = saved["last"] and Evidence(*saved["last"])

    @property
    def _bound(self) -> Any:
        return getattr(self.settings, self.settings.condition)

    def _watches(self) -> list[Any]:
        settings = self.settings
        return [settings.topic, settings.field, settings.condition, None if settings.silent else self._bound]

    def _elapsed(self, now: float) -> float:
        return 0.0 if self.due == math.inf else now - self._since

    def _value_of(self, reading: Reading) -> Any:
        """None unless it can be compared with the bound."""
        settings = self.settings
        if settings.field:
            value = _dig(reading.data, settings.field)
        elif settings.silent or isinstance(settings.equals, str):
            value = reading.text.strip()
        else:
            value = _literal(reading.text)
        return value if settings.silent or _kind(value) is _kind(self._bound) else None

    def _is_met(self, value: Any) -> bool:
        settings = self.settings
        if settings.equals is not None:
            return bool(value == settings.equals)
        return bool(value < settings.below if settings.above is None else value > settings.above)

    def _is_clear(self, value: Any) -> bool:
        settings = self.settings
        if settings.clear is None:
            return not self._is_met(value)
        return bool(value > settings.clear if settings.above is None else value < settings.clear)


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _dig(value: Any, path: str) -> Any:
    for key in path.split("."):
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict):
            value = value.get(key)
        else:
            return None
    return value


def _literal(text: str) -> float | bool | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return {"true": True, "false": False}.get(text.strip().lower())
