"""The packets that triggers send, as the keywords of Agent.send. No I/O."""

import json
from collections.abc import Sequence

from cns_bridge.contracts.crossing import report
from cns_bridge.contracts.schemas import DEAF_SCHEMA, REFLEX_SCHEMA
from cns_bridge.pincher.records import PINCHER
from cns_bridge.pincher.triggers.machine import Crossing, Trigger
from cns_bridge.pincher.triggers.rule import MOST_TOPICS, Rule
from cns_bridge.pincher.triggers.store import Command, Outcome
from cns_bridge.protocol.enums import Intent, Priority, to_priority
from cns_bridge.protocol.envelope import LONGEST_SPAN
from cns_bridge.protocol.ids import derived_id, new_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.spans import format_span


def command_for(trigger: Trigger, crossing: Crossing, now: float, seen: float) -> Command:
    """`seen` is when the bus learnt of the crossing, in epoch seconds. A silence has no publisher to answer."""
    name, settings, evidence = trigger.terms.name, trigger.terms.settings, crossing.evidence
    reading = None if settings.silent else evidence
    then = settings.then if crossing.is_timer else None
    packet_id = new_id()
    if reading:
        packet_id = derived_id(PINCHER, "timer" if then else "trigger", name, reading.sender, reading.id)
    data = {
        "reflex": name,
        "action": then.action if then else settings.action,
        "stimulus": describe(trigger, crossing),
        "confidence": 1.0,
        "match": "trigger",
        "crossing": {"trigger": name, "topic": trigger.topic, "value": evidence and evidence.value},
        "reading": reading and reading.content,
        "depth": (reading.depth if reading else 0) + 1,
        "is_timer": crossing.is_timer,
        "sender": reading.sender if reading else PINCHER,
        "stimulus_id": reading.id if reading else packet_id,
        "first_seen": seen,
        # A lamp must go off however late that is.
        "expires": now + (LONGEST_SPAN if then else trigger.terms.max_age - crossing.age),
        "caused_by": [evidence.id] if evidence else [],
    }
    return {
        "packet_id": packet_id,
        "destination_id": "nmi",
        "intent": Intent.COMMAND,
        "priority": reading.priority if reading else Priority.NORMAL,
        "schema": REFLEX_SCHEMA,
        "message": data["stimulus"],
        "data": data,
    }


def describe(trigger: Trigger, crossing: Crossing) -> str:
    """The crossing, in words."""
    settings, start = trigger.terms.settings, f"Trigger {trigger.terms.name}: {trigger.topic}"
    if crossing.is_timer and settings.then:
        return f"{start} has not set it off for {format_span(settings.then.after)}"
    if settings.silent:
        return f"{start} has been silent for {format_span(settings.silent)}"
    subject = f"{start} {settings.field_name}" if settings.field else start
    value = one_line(json.dumps(crossing.evidence and crossing.evidence.value, ensure_ascii=False), 80)
    if settings.condition in ("below", "above"):
        return f"{subject} is {value}, {settings.condition} {settings.bound:g}"
    return f"{subject} is {value}"


def report_of(missed: Sequence[Outcome]) -> Command:
    """One alert for one trigger's crossings. It describes the last, and names every reading as a cause."""
    first, (command, reason) = missed[0].command, missed[-1]
    data = command["data"]
    causes = [cause for one in missed for cause in one.command["data"]["caused_by"]]
    topics = list(dict.fromkeys(one.command["data"]["crossing"]["topic"] for one in missed))
    crossing = {**data["crossing"], "topics": topics}
    return {
        **report(data["stimulus"], crossing, data["action"], reason, causes, len(missed)),
        "packet_id": derived_id(PINCHER, "report", first["packet_id"], command["packet_id"], reason),
        "priority": max((to_priority(one.command["priority"]) for one in missed), key=lambda one: one.rank),
    }


def alert_of_deafness(rule: Rule) -> Command:
    hearing = rule.hearing
    message = f"Trigger {rule.name} can use none of its readings on {rule.settings.topic}: {hearing.problem}"
    return _alert(rule, message, hearing.problem, hearing.reading_id)


def alert_of_fullness(rule: Rule) -> Command:
    reason = f"it follows {MOST_TOPICS:,} topics, which is the most; give it a narrower pattern"
    cause = rule.ignored.evidence.id if rule.ignored else ""
    return _alert(rule, f"Trigger {rule.name} passes over new topics: {reason}", reason, cause)


def _alert(rule: Rule, message: str, reason: str, cause: str) -> Command:
    return {
        "packet_id": derived_id(PINCHER, "deaf", rule.name, cause),
        "destination_id": HUMAN,
        "intent": Intent.ALERT,
        "schema": DEAF_SCHEMA,
        "message": message,
        "data": {"trigger": rule.name, "topic": rule.settings.topic, "reason": reason, "caused_by": [cause]},
    }
