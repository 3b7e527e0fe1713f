"""Notices a trigger that can use none of its readings. No I/O, and the time is handed in."""

from math import inf
from typing import Any

from cns_bridge.pincher.triggers.machine import Trigger, Verdict

# A topic may carry other messages between the readings, so one that is of no use proves nothing.
_FIRST_GRACE = 3.0
_LATER_GRACE, _LATER_MISSES = 30.0, 10


class Hearing:
    """`fault` says why the trigger is deaf, from when a person is told until it can use a reading."""

    def __init__(self, trigger: Trigger) -> None:
        self._trigger = trigger
        self.fault = self.problem = self.reading_id = ""
        self._has_worked = False
        self._misses, self._since = 0, 0.0

    def note(self, verdict: Verdict, reading_id: str, uptime: float) -> None:
        if not verdict.problem:
            self._has_worked, self._misses, self.fault, self.problem = True, 0, "", ""
            return
        # A button's topic has no `action` between presses, which may be weeks apart.
        is_event = isinstance(self._trigger.settings.equals, str) and verdict.use == "unusable"
        if self._has_worked and is_event:
            return
        if not self._misses:
            self._since, self.reading_id = uptime, reading_id
        self._misses += 1
        self.problem = verdict.problem

    def seconds_left(self, uptime: float) -> float:
        """Until a person is to be told, unless a usable reading comes first."""
        if self.fault or self._misses < (_LATER_MISSES if self._has_worked else 1):
            return inf
        return self._since + (_LATER_GRACE if self._has_worked else _FIRST_GRACE) - uptime

    def milestone(self) -> tuple[Any, ...]:
        return self._has_worked, self.fault, self._has_worked or bool(self._misses)

    def save(self) -> dict[str, Any]:
        return {
            "allow": list(self._trigger.action.allow),
            "has_worked": self._has_worked,
            "fault": self.fault,
            "problem": self.problem,
            "reading": self.reading_id,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """A change to `allow` may have mended it, so it is then judged afresh."""
        self._has_worked = bool(saved["has_worked"])
        if saved.get("allow") == self._trigger.action.allow:
            self.fault, self.problem = str(saved["fault"]), str(saved["problem"])
            self.reading_id, self._misses = str(saved["reading"]), int(bool(self.problem))
