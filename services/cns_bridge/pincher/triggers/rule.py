"""One [triggers.NAME]: who may speak to it, what it can use, and its state on each of its topics. No I/O."""

from typing import Any, NamedTuple

from cns_bridge.pincher.triggers.hearing import Hearing
from cns_bridge.pincher.triggers.judging import Judge, UnknownError
from cns_bridge.pincher.triggers.machine import Crossing, Now, Objection, Terms, Trigger
from cns_bridge.pincher.triggers.readings import Evidence, NoFieldError, Reading, UnusableError, value_in
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.triggers import TriggerSettings

USES = ("used", "stale", "retained", "older", "not_allowed", "unusable")
MOST_TOPICS = 20_000


class Verdict(NamedTuple):
    """`use` is one of USES. `trigger` is the state that the reading reached, if it was of use."""

    use: str
    trigger: Trigger | None = None
    crossing: Crossing | None = None


class Ignored(NamedTuple):
    """The last reading that told the trigger nothing."""

    topic: str
    evidence: Evidence
    why: str


class Rule:
    def __init__(
        self,
        name: str,
        settings: TriggerSettings,
        action: ActionSettings,
        max_age: float,
        judge: Judge,
        now: Now,
    ) -> None:
        self.name, self.settings, self._judge = name, settings, judge
        self.terms = Terms(name, settings, action, max_age, self._objection)
        self.hearing = Hearing(settings, action)
        self.triggers: dict[str, Trigger] = {}
        self.ignored: Ignored | None = None
        self.is_full = False
        self._has_told_of_unknown = False
        if not settings.is_pattern:  # a sensor that never speaks is silent too
            self.trigger_on(settings.topic, now)

    def trigger_on(self, topic: str, now: Now) -> Trigger:
        if topic not in self.triggers:
            self.triggers[topic] = Trigger(self.terms, topic, now.uptime)
        return self.triggers[topic]

    def read(self, topic: str, reading: Reading, now: Now) -> Verdict:
        if not self.terms.action.allows(reading.sender):
            why = f"{reading.sender} is not in allow under [actions.{self.settings.action}]"
            return self._ignore("not_allowed", topic, reading, why, now)
        try:
            value = value_in(reading, self.settings)
        except UnusableError as error:
            return self._ignore("unusable", topic, reading, str(error), now, isinstance(error, NoFieldError))
        self.hearing.note_use()
        if topic not in self.triggers and len(self.triggers) >= MOST_TOPICS:
            self.is_full = True
            self.ignored = Ignored(
                topic, reading.evidence(None), f"it follows {MOST_TOPICS:,} topics already"
            )
            return Verdict("unusable")
        trigger = self.trigger_on(topic, now)
        use, crossing = trigger.read(reading, value, now)
        return Verdict(use, trigger, crossing)

    def save(self) -> dict[str, Any]:
        return {"watches": self.settings.identity, "hearing": self.hearing.save(), "ignored": self.ignored}

    def restore(self, saved: dict[str, Any]) -> None:
        if saved["watches"] == self.settings.identity:
            self.hearing.restore(saved["hearing"])
            if self.hearing.fault and (ignored := saved.get("ignored")):
                topic, evidence, why = ignored
                self.ignored = Ignored(topic, Evidence(*evidence), why)

    def _ignore(
        self, use: str, topic: str, reading: Reading, why: str, now: Now, lacks_field: bool = False
    ) -> Verdict:
        self.ignored = Ignored(topic, reading.evidence(None), why)
        self.hearing.note_miss(why, reading.id, now.uptime, lacks_field=lacks_field)
        return Verdict(use)

    def _objection(self, topic: str, evidence: Evidence | None) -> Objection | None:
        """A person hears of a missing value once, and again only after the condition has been judged."""
        condition = self.settings.parsed_when
        if condition is None:
            return None
        try:
            holds = self._judge.holds(condition, self.terms.action, topic, evidence)
        except UnknownError as error:
            is_news, self._has_told_of_unknown = not self._has_told_of_unknown, True
            return Objection(f"its condition cannot be judged: {error}", is_news)
        self._has_told_of_unknown = False
        return None if holds else Objection(f"its condition is false: {condition.text}")
