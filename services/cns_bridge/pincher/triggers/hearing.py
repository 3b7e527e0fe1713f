"""Notices a trigger that can use none of its readings. No I/O, and the time is handed in."""

from math import inf
from typing import Any

from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.triggers import TriggerSettings

# A topic may carry other messages between the readings, so one that is of no use proves nothing.
_FIRST_GRACE = 3.0
_LATER_GRACE, _LATER_MISSES = 30.0, 10
# A button has no `action` between presses, and most of a pattern's devices may have no battery.
_GRACE_FOR_A_RARE_FIELD = 86400.0


class Hearing:
    """`fault` says why the trigger is deaf, from when a person is told until it can use a reading."""

    def __init__(self, settings: TriggerSettings, action: ActionSettings) -> None:
        self._settings, self._allow = settings, list(action.allow)
        self.fault = self.problem = self.reading_id = ""
        self._has_worked = False
        self._misses, self._due = 0, inf

    def note_use(self) -> None:
        self._has_worked, self._misses, self._due, self.fault, self.problem = True, 0, inf, "", ""

    def note_miss(self, problem: str, reading_id: str, uptime: float, *, lacks_field: bool) -> None:
        settings = self._settings
        is_rare = lacks_field and (settings.each or settings.is_pattern)
        if self._has_worked and (is_rare or (lacks_field and isinstance(settings.equals, str))):
            return
        grace = _GRACE_FOR_A_RARE_FIELD if is_rare else _LATER_GRACE if self._has_worked else _FIRST_GRACE
        self._misses += 1
        if uptime + grace < self._due:
            self._due, self.reading_id, self.problem = uptime + grace, reading_id, problem

    def seconds_left(self, uptime: float) -> float:
        """Until a person is to be told, unless a usable reading comes first."""
        if self.fault or self._misses < (_LATER_MISSES if self._has_worked else 1):
            return inf
        return self._due - uptime

    def milestone(self) -> tuple[bool, str]:
        return self._has_worked, self.fault

    def save(self) -> dict[str, Any]:
        return {"allow": self._allow, "has_worked": self._has_worked, "fault": self.fault}

    def restore(self, saved: dict[str, Any]) -> None:
        """A change to `allow` may have mended it, so it is then judged afresh."""
        self._has_worked = bool(saved["has_worked"])
        if saved["allow"] == self._allow:
            self.fault = str(saved["fault"])
