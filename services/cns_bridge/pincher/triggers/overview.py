"""How the triggers stand, as `cns triggers` shows it. No I/O."""

import heapq
from collections.abc import Callable
from math import inf
from typing import Any

from cns_bridge.pincher.triggers.machine import Now, Trigger
from cns_bridge.pincher.triggers.readings import Evidence
from cns_bridge.pincher.triggers.rule import Rule

MOST_TOPICS_SHOWN = 1000


def phase_of(rule: Rule) -> str:
    """Of a pattern, the furthest that any of its topics has come."""
    phases = {trigger.phase for trigger in rule.triggers.values()}
    return next((phase for phase in ("fired", "holding") if phase in phases), "armed")


class Overview:
    """`wall` is `now` in epoch seconds. `may_see` says whether the asker may read a topic."""

    def __init__(self, now: Now, wall: float, may_see: Callable[[str], bool]) -> None:
        self._now, self._ahead, self._may_see = now, now.clock - wall, may_see

    def of(self, rule: Rule, *, with_topics: bool) -> dict[str, Any]:
        """The rule, with the reading that came last on any of its topics."""
        triggers = [trigger for trigger in rule.triggers.values() if self._may_see(trigger.topic)]
        newest = max(triggers, key=_heard_at, default=None)
        reading, why = (self._reading(newest.topic, newest.last), newest.why) if newest else (None, "")
        ignored = rule.ignored
        if ignored and self._may_see(ignored.topic) and ignored.evidence.arrived >= _heard_at(newest):
            reading, why = self._reading(ignored.topic, ignored.evidence), ignored.why
        found: dict[str, Any] = {
            "name": rule.name,
            "topic": rule.settings.topic,
            "action": rule.settings.action,
            "state": phase_of(rule),
            "last_reading": reading,
            "last_fire": self._wall(max((one.fired_at or 0.0 for one in triggers), default=0.0)),
            "why": (why or None) if reading else "no reading has come",
            "then_at": self._then_at(min((one.timer_left(self._now) for one in triggers), default=inf)),
            "fault": rule.hearing.fault or None,
            "topic_count": len(triggers),
        }
        if with_topics:
            shown = heapq.nsmallest(
                MOST_TOPICS_SHOWN, triggers, key=lambda one: (one.phase == "armed", one.topic)
            )
            found["topics"] = list(map(self._topic, shown))
        return found

    def _topic(self, trigger: Trigger) -> dict[str, Any]:
        return {
            "topic": trigger.topic,
            "state": trigger.phase,
            "last_reading": self._reading(trigger.topic, trigger.last),
            "last_fire": self._wall(trigger.fired_at),
            "why": trigger.why or None,
            "then_at": self._then_at(trigger.timer_left(self._now)),
        }

    def _reading(self, topic: str, evidence: Evidence | None) -> dict[str, Any] | None:
        if evidence is None:
            return None
        when = self._wall(evidence.arrived)
        return {
            "id": evidence.id,
            "topic": topic,
            "sender": evidence.sender,
            "value": evidence.value,
            "time": when,
        }

    def _then_at(self, left: float) -> float | None:
        return None if left == inf else self._wall(self._now.clock + left)

    def _wall(self, clock: float | None) -> float | None:
        return round(clock - self._ahead, 3) if clock else None


def _heard_at(trigger: Trigger | None) -> float:
    return trigger.last.arrived if trigger and trigger.last else 0.0
