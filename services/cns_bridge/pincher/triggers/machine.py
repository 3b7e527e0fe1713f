"""How one trigger stands on one topic. No I/O, and the time is handed in.

    armed    ── the bound is met ──────► holding ── for `hold` seconds ──► fired
    holding  ── it is not met ─────────► armed
    armed    ── `silent` seconds ──────► fired
    fired    ── past `clear` ──────────► armed      without `clear`: not met; for silence: any reading
    fired    ── its timer runs out ────► armed      with `each`, it is never anything but armed

Knowing and acting are apart. Every reading of an allowed publisher tells the trigger how the world stands,
unless it knows something newer. A crossing that it may not act on comes with a doubt, to be reported, and
leaves it armed. So does one that `when` holds back, with no report.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from cns_bridge.pincher.triggers.readings import Evidence, Reading
from cns_bridge.protocol.lineage import DEEPEST_CHAIN, TOO_DEEP
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.triggers import TriggerSettings
from cns_bridge.timing.spans import format_span

Phase = Literal["armed", "holding", "fired"]
Side = Literal["met", "between", "clear"]

# Seconds out of touch after which a hold no longer counts on its last reading: the sensor may have been off too.
LONGEST_GAP = 300.0
_HOLD_SAVED_EVERY = 10.0
_SILENCE_JUDGED_EVERY = 10.0  # while `when` holds it back
_USUAL_TRAVEL = 2.0  # a bridge's bound on the age of a reading that was not held up at all


class Now(NamedTuple):
    """Holds and timers run on the bus's `clock`. A silence runs on `uptime`, which stops while nothing can be heard."""

    clock: float
    uptime: float


class Crossing(NamedTuple):
    """`doubt` says why its action may not run. Without one, it must start within `max_age` less `age`."""

    evidence: Evidence | None
    doubt: str = ""
    age: float = 0.0
    is_timer: bool = False


class Objection(NamedTuple):
    """Why `when` holds a crossing back. `is_news` says that a person must hear of it."""

    why: str
    is_news: bool = False


@dataclass(frozen=True)
class Terms:
    """What all the topics of one [triggers.NAME] share. `objection` is asked with a topic and its reading."""

    name: str
    settings: TriggerSettings
    action: ActionSettings
    max_age: float
    objection: Callable[[str, Evidence | None], Objection | None]


@dataclass(slots=True, eq=False)
class Trigger:
    """`why` says why its last reading did not fire it. `last` is what is kept of that reading."""

    terms: Terms
    topic: str
    _since: float  # when the silence or the hold began; for a new trigger, the uptime
    why: str = ""
    phase: Phase = "armed"
    last: Evidence | None = None
    fired_at: float | None = None
    _head_start: float = 0.0  # how much earlier than `_since` the hold may have begun
    _doubt: str = ""  # why the hold may not act, unless a reading confirms it
    _is_reported: bool = False  # the bound is met, and a person has been told
    _retained_side: Side | None = None
    _timer_since: float | None = None
    _timer_cause: Evidence | None = None

    def seconds_left(self, now: Now) -> float:
        """Until a hold, a silence or the timer is over, unless a reading comes first."""
        return min(self.wait_left(now), self.timer_left(now))

    def wait_left(self, now: Now) -> float:
        settings = self.terms.settings
        if self.phase == "holding":
            return self._since + settings.hold - now.clock
        if self.phase == "armed" and settings.silent:
            return self._since + settings.silent - now.uptime
        return math.inf

    def timer_left(self, now: Now) -> float:
        then = self.terms.settings.then
        if then is None or self._timer_since is None:
            return math.inf
        return self._timer_since + then.after - now.clock

    def read(self, reading: Reading, value: Any, now: Now) -> tuple[str, Crossing | None]:
        """Takes a reading of an allowed publisher. Says what it could do: used, stale, retained or older."""
        is_older = self.last is not None and reading.is_older_than(self.last)
        if self.terms.settings.silent:
            crossing, self.why = None, "the sensor is not silent"
            if not (is_older or reading.retained):
                self.phase, self._since, self.last = "armed", now.uptime, reading.evidence(None)
                self._is_reported = False
        elif is_older and (reading.retained or not self.terms.settings.each):
            crossing = self._read_older(reading, value)
        else:
            crossing = self._read_newest(reading, value, now)
        if reading.retained:
            return "retained", crossing
        return "older" if is_older else "stale" if self._staleness(reading) else "used", crossing

    def complete(self, now: Now, doubt: str = "") -> Crossing | None:
        """Ends a wait that has no time left, once the readings sent until now have been read.

        `doubt` says why they could not be, and counts only against a hold: that nothing comes is what ends the others.
        """
        if self.wait_left(now) > self.timer_left(now):
            return self._end_timer()
        silent = self.terms.settings.silent
        doubt, self._doubt = "" if silent else doubt or self._doubt, ""
        crossing = self._fire(doubt, 0.0, now)
        if silent and self.phase == "armed":
            self._since = now.uptime - silent + min(silent, _SILENCE_JUDGED_EVERY)
        return crossing

    def lose_track(self, doubt: str) -> None:
        """Readings may have been lost. A hold goes on, but needs another reading before it may act."""
        if self.phase == "holding":
            self._doubt = self._doubt or doubt

    def milestone(self, now: Now) -> tuple[Any, ...]:
        """Changes when the state is worth saving, which a steady sensor never brings about."""
        progress = int(self._elapsed(now) / self.saved_every)
        timer = self._timer_since and int(self._timer_since * 10)
        return self.phase, progress, self._doubt, self._is_reported, self._retained_side, timer, self.fired_at

    @property
    def saved_every(self) -> float:
        """Seconds between the milestones of a hold or a silence."""
        silent = self.terms.settings.silent
        return max(1.0, silent / 10) if silent else _HOLD_SAVED_EVERY

    def save(self, now: Now) -> dict[str, Any]:
        return {
            "watches": self.terms.settings.identity,
            "phase": self.phase,
            "at": now.clock,
            "elapsed": self._elapsed(now),
            "last": self.last,
            "doubt": self._doubt,
            "reported": self._is_reported,
            "retained": self._retained_side,
            "timer": self._timer_since and [self._timer_since, self._timer_cause],
            "fired_at": self.fired_at,
            "why": self.why,
        }

    def restore(self, saved: dict[str, Any], now: Now) -> None:
        """If the topic, field or bound has changed it is a new trigger, but what the old one began must still end."""
        settings = self.terms.settings
        if saved["timer"]:
            since, cause = saved["timer"]
            self._timer_since, self._timer_cause = float(since), Evidence(*cause) if cause else None
        if saved["watches"] != settings.identity:
            return
        if saved["phase"] not in ("armed", "holding", "fired"):
            raise ValueError(f"there is no phase {saved['phase']!r:.40}")
        since = (now.uptime if settings.silent else float(saved["at"])) - float(saved["elapsed"])
        self.last = Evidence(*saved["last"]) if saved["last"] else None
        self.phase, self._since = "armed" if settings.each else saved["phase"], since
        self._doubt, self._is_reported = str(saved["doubt"]), bool(saved["reported"])
        self._retained_side, self.why = saved["retained"], str(saved["why"])
        self.fired_at = saved["fired_at"] and float(saved["fired_at"])

    def _read_older(self, reading: Reading, value: Any) -> Crossing | None:
        """It changes nothing, but may show a crossing that has come and gone."""
        is_news = self.phase == "armed" and not (self._is_reported or reading.retained)
        if is_news and not self.terms.settings.hold and self._side_of(value) == "met":
            evidence = reading.evidence(value, whole=True)
            if not self.terms.objection(self.topic, evidence):
                return Crossing(evidence, "a newer reading, which is not past the bound, came first")
        return None

    def _read_newest(self, reading: Reading, value: Any, now: Now) -> Crossing | None:
        side = self._side_of(value)
        if reading.retained and side == self._retained_side:
            return None  # a broker replays it at every connection, however many readings have followed it
        if reading.retained or reading.retaining:
            self._retained_side = side
        before, self.last = self.last, reading.evidence(value, whole=side == "met")
        if side == "clear":
            self._is_reported = False
        if side != "met":
            return self._leave_the_bound(reading, before, side)
        if self._timer_since is not None and not reading.retained:
            self._timer_since, self._timer_cause = max(self._timer_since, reading.arrived), self.last
        if self.phase == "fired":
            self.why = "it has fired already, and the bound has been met ever since"
            return None
        if self.terms.settings.hold:
            self._hold(reading)
            return None
        return self._fire(self._staleness(reading), reading.age or 0.0, now)

    def _leave_the_bound(self, reading: Reading, before: Evidence | None, side: Side) -> Crossing | None:
        self.why, hold = "the reading does not meet the bound", self.terms.settings.hold
        if self.phase == "fired" and side == "between":
            self.why += ", and is not past clear"
            return None
        was_holding, self.phase, self._doubt = self.phase == "holding", "armed", ""
        may_have_lasted = was_holding and reading.arrived - self._since + self._head_start >= hold
        if may_have_lasted and not self.terms.objection(self.topic, before):
            doubt = f"that may have lasted for {format_span(hold)}, but it had ended when the bus caught up"
            return Crossing(before, doubt)
        return None

    def _fire(self, doubt: str, age: float, now: Now) -> Crossing | None:
        settings, self.phase = self.terms.settings, "armed"
        if objection := self.terms.objection(self.topic, self.last):
            self.why = objection.why
            return Crossing(self.last, objection.why) if objection.is_news else None
        if self.last and self.last.depth >= DEEPEST_CHAIN and not settings.silent:
            doubt = TOO_DEEP
        self.why = doubt
        if doubt:
            is_repeat, self._is_reported = self._is_reported and not settings.each, True
            return None if is_repeat else Crossing(self.last, doubt)
        self.phase, self._is_reported, self.fired_at = "armed" if settings.each else "fired", False, now.clock
        if settings.then:
            self._timer_since, self._timer_cause = now.clock, self.last
        return Crossing(self.last, age=age)

    def _end_timer(self) -> Crossing:
        """It is armed again, so that a sensor which never says that the motion is over still brings the light back."""
        cause, self._timer_since, self._timer_cause = self._timer_cause, None, None
        if self.phase == "fired" and not self.terms.settings.silent:
            self.phase, self.why = "armed", self.why and "it had fired already; its timer has run out since"
        return Crossing(cause, is_timer=True)

    def _hold(self, reading: Reading) -> None:
        """A reading that is too old to act by itself may still begin one, whose end is what acts."""
        vouches = not (reading.retained or reading.has_expired) and reading.age is not None
        vouches = vouches and (reading.age or 0.0) <= max(LONGEST_GAP, self.terms.max_age)
        if self.phase == "holding":
            self._doubt = "" if vouches else self._doubt
        elif vouches or not self._is_reported:
            self.phase, self._since, self._is_reported = "holding", reading.arrived, False
            self._doubt = "" if vouches else self._staleness(reading)
            travelled = math.inf if reading.age is None else reading.travelled
            self._head_start = travelled if travelled > _USUAL_TRAVEL else 0.0
        self.why = "the hold is not over" if self.phase == "holding" else self._staleness(reading)

    def _staleness(self, reading: Reading) -> str:
        """Why the reading may not act, or nothing if it may."""
        if reading.retained:
            return "the reading is the replay of a retained value"
        if reading.age is None:
            return "the reading waited through an outage, and its age is not known"
        if reading.age > self.terms.max_age:
            return f"the reading may be {reading.age:.1f} s old, and max_age is {self.terms.max_age:g} s"
        return "the reading's ttl had ended" if reading.has_expired else ""

    def _side_of(self, value: Any) -> Side:
        settings = self.terms.settings
        if settings.bound is None:
            return "met"
        if settings.equals is not None:
            return "met" if value == settings.equals else "clear"
        is_falling = settings.above is None
        if value < settings.bound if is_falling else value > settings.bound:
            return "met"
        if settings.clear is None or (value > settings.clear if is_falling else value < settings.clear):
            return "clear"
        return "between"

    def _elapsed(self, now: Now) -> float:
        settings, left = self.terms.settings, self.wait_left(now)
        return 0.0 if left == math.inf else (settings.silent or settings.hold) - left
