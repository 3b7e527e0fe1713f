"""One trigger's state. No I/O, and the time is handed in.

    armed    ── the condition is met ──► holding ── for `hold` seconds ──► fired
    holding  ── it is not met ─────────► armed
    armed    ── `silent` seconds ──────► fired
    fired    ── past `clear` ──────────► armed      without `clear`: not met; for silence: any reading

Knowing and acting are apart. Every reading of an allowed publisher tells the trigger how the world stands,
unless it knows something newer. A crossing that it may not act on comes with a doubt, to be reported, and
leaves it armed.
"""

import json
import math
from typing import Any, Literal, NamedTuple

from cns_bridge.pincher.triggers.readings import Evidence, Reading, UnusableError, value_in
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.triggers import TriggerSettings
from cns_bridge.timing.spans import format_span

Phase = Literal["armed", "holding", "fired"]
Side = Literal["met", "between", "clear"]
USES = ("used", "stale", "retained", "older", "not_allowed", "unusable")

# Seconds out of touch after which a hold no longer counts on its last reading: the sensor may have been off too.
LONGEST_GAP = 300.0
_HOLD_SAVED_EVERY = 10.0
_USUAL_TRAVEL = 2.0  # a bridge's bound on the age of a reading that was not held up at all


class Now(NamedTuple):
    """A hold runs on the bus's `clock`. A silence runs on `uptime`, which stops while nothing can be heard."""

    clock: float
    uptime: float


class Crossing(NamedTuple):
    """`doubt` says why its action may not run. Without one, it must start within `max_age` less `age`."""

    evidence: Evidence | None
    doubt: str = ""
    age: float = 0.0


class Verdict(NamedTuple):
    """`use` is one of USES. `problem` says what is wrong with a reading that told the trigger nothing."""

    use: str
    crossing: Crossing | None = None
    problem: str = ""


class Trigger:
    def __init__(self, name: str, settings: TriggerSettings, action: ActionSettings, max_age: float) -> None:
        self.name, self.settings, self.action, self._max_age = name, settings, action, max_age
        self.phase: Phase = "armed"
        self.last: Evidence | None = None
        self._since = 0.0  # when the hold or the silence began
        self._head_start = 0.0  # how much earlier than that the hold may have begun
        self._doubt = ""  # why the hold may not act, unless a reading confirms it
        self._is_reported = False  # the condition is met, and a person has been told
        self._retained_side: Side | None = None

    def seconds_left(self, now: Now) -> float:
        """Until the hold or the silence is over, unless a reading comes first."""
        if self.phase == "holding":
            return self._since + self.settings.hold - now.clock
        if self.phase == "armed" and self.settings.silent:
            return self._since + self.settings.silent - now.uptime
        return math.inf

    def read(self, reading: Reading, now: Now) -> Verdict:
        if not self.action.allows(reading.sender):
            problem = f"{reading.sender} is not in allow under [actions.{self.settings.action}]"
            return Verdict("not_allowed", problem=problem)
        try:
            value = value_in(reading, self.settings)
        except UnusableError as error:
            return Verdict("unusable", problem=str(error))
        is_older = self.last is not None and reading.is_older_than(self.last)
        if self.settings.silent:
            crossing = None
            if not (is_older or reading.retained):
                self.phase, self._since, self.last = "armed", now.uptime, reading.evidence(None)
        elif is_older:
            crossing = self._read_older(reading, value)
        else:
            crossing = self._read_newest(reading, value)
        if reading.retained:
            return Verdict("retained", crossing)
        return Verdict("older" if is_older else "stale" if self._staleness(reading) else "used", crossing)

    def complete(self, doubt: str = "") -> Crossing:
        """Ends a hold or a silence that has no time left, once the readings sent until now have been read."""
        doubt = doubt or self._doubt
        self.phase, self._is_reported, self._doubt = "armed" if doubt else "fired", bool(doubt), ""
        return Crossing(self.last, doubt)

    def lose_track(self, doubt: str) -> None:
        """Readings may have been lost. A hold goes on, but needs another reading before it may act."""
        if self.phase == "holding":
            self._doubt = self._doubt or doubt

    def describe(self, evidence: Evidence | None) -> str:
        """The crossing, in words."""
        settings = self.settings
        if settings.silent:
            return f"Trigger {self.name}: {settings.topic} has been silent for {format_span(settings.silent)}"
        subject = f"{settings.topic} {settings.field_name}" if settings.field else settings.topic
        value = one_line(json.dumps(evidence and evidence.value, ensure_ascii=False), 80)
        bound = "" if settings.equals is not None else f", {settings.condition} {settings.bound:g}"
        return f"Trigger {self.name}: {subject} is {value}{bound}"

    def milestone(self, now: Now) -> tuple[Any, ...]:
        """Changes when the state is worth saving, which a steady sensor never brings about."""
        silent = self.settings.silent
        step = max(1.0, silent / 10) if silent else _HOLD_SAVED_EVERY
        progress = int(self._elapsed(now) / step)
        return self.phase, progress, self._doubt, self._is_reported, self._retained_side

    def save(self, now: Now) -> dict[str, Any]:
        return {
            "watches": self._watches(),
            "phase": self.phase,
            "at": now.clock,
            "elapsed": self._elapsed(now),
            "last": self.last,
            "doubt": self._doubt,
            "reported": self._is_reported,
            "retained": self._retained_side,
        }

    def restore(self, saved: dict[str, Any]) -> bool:
        """Call it at an uptime of 0. False if the topic, field or bound has changed, which makes it a new one."""
        if saved["watches"] != self._watches():
            return False
        if saved["phase"] not in ("armed", "holding", "fired"):
            raise ValueError(f"there is no phase {saved['phase']!r:.40}")
        since = (0.0 if self.settings.silent else float(saved["at"])) - float(saved["elapsed"])
        self.last = Evidence(*saved["last"]) if saved["last"] else None
        self.phase, self._since = saved["phase"], since
        self._doubt, self._is_reported = str(saved["doubt"]), bool(saved["reported"])
        self._retained_side = saved["retained"]
        return True

    def _read_older(self, reading: Reading, value: Any) -> Crossing | None:
        """It changes nothing, but may show a crossing that has come and gone."""
        is_news = self.phase == "armed" and not (self._is_reported or reading.retained)
        if is_news and not self.settings.hold and self._side_of(value) == "met":
            return Crossing(
                reading.evidence(value), "a newer reading, which is not past the bound, came first"
            )
        return None

    def _read_newest(self, reading: Reading, value: Any) -> Crossing | None:
        side = self._side_of(value)
        if reading.retained and side == self._retained_side:
            return None  # a broker replays it at every connection, however many readings have followed it
        if reading.retained or reading.retaining:
            self._retained_side = side
        before, self.last = self.last, reading.evidence(value if side == "met" else None)
        if side == "clear":
            self._is_reported = False
        if self.phase == "fired":
            self.phase = "armed" if side == "clear" else "fired"
            return None
        if side != "met":
            return self._end_hold(reading, before)
        if self.settings.hold:
            self._hold(reading)
            return None
        return self._cross(reading)

    def _cross(self, reading: Reading) -> Crossing | None:
        doubt = self._staleness(reading)
        if doubt and self._is_reported:
            return None
        self.phase, self._is_reported = "armed" if doubt else "fired", bool(doubt)
        return Crossing(self.last, doubt, reading.age or 0.0)

    def _hold(self, reading: Reading) -> None:
        """A reading that is too old to act by itself may still begin one, whose end is what acts."""
        vouches = not reading.retained and reading.age is not None
        vouches = vouches and (reading.age or 0.0) <= max(LONGEST_GAP, self._max_age)
        if self.phase == "holding":
            self._doubt = "" if vouches else self._doubt
        elif vouches or not self._is_reported:
            self.phase, self._since = "holding", reading.arrived
            self._doubt = "" if vouches else self._staleness(reading)
            travelled = math.inf if reading.age is None else reading.travelled
            self._head_start = travelled if travelled > _USUAL_TRAVEL else 0.0

    def _end_hold(self, reading: Reading, before: Evidence | None) -> Crossing | None:
        was_holding, self.phase, self._doubt = self.phase == "holding", "armed", ""
        if was_holding and reading.arrived - self._since + self._head_start >= self.settings.hold:
            held = format_span(self.settings.hold)
            return Crossing(
                before, f"that may have lasted for {held}, but it had ended when the bus caught up"
            )
        return None

    def _staleness(self, reading: Reading) -> str:
        """Why the reading may not act, or nothing if it may."""
        if reading.retained:
            return "the reading is the replay of a retained value"
        if reading.age is None:
            return "the reading waited through an outage, and its age is not known"
        if reading.age > self._max_age:
            return f"the reading may be {reading.age:.1f} s old, and max_age is {self._max_age:g} s"
        return ""

    def _side_of(self, value: Any) -> Side:
        settings = self.settings
        if settings.equals is not None:
            return "met" if value == settings.equals else "clear"
        is_falling = settings.above is None
        if value < settings.bound if is_falling else value > settings.bound:
            return "met"
        if settings.clear is None or (value > settings.clear if is_falling else value < settings.clear):
            return "clear"
        return "between"

    def _watches(self) -> list[Any]:
        settings = self.settings
        return [
            settings.topic,
            settings.field,
            settings.condition,
            None if settings.silent else settings.bound,
        ]

    def _elapsed(self, now: Now) -> float:
        left = self.seconds_left(now)
        return 0.0 if left == math.inf else (self.settings.silent or self.settings.hold) - left
