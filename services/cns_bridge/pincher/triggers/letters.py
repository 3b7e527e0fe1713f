"""The packets that triggers send, as the keywords of Agent.send. No I/O."""

from collections.abc import Sequence

from cns_bridge.contracts.crossing import report
from cns_bridge.contracts.schemas import DEAF_SCHEMA, REFLEX_SCHEMA
from cns_bridge.pincher.records import PINCHER
from cns_bridge.pincher.triggers.hearing import Hearing
from cns_bridge.pincher.triggers.machine import Crossing, Trigger
from cns_bridge.pincher.triggers.store import Command, Outcome
from cns_bridge.protocol.enums import Intent, Priority, to_priority
from cns_bridge.protocol.ids import derived_id, new_id
from cns_bridge.protocol.names import HUMAN


def command_for(trigger: Trigger, crossing: Crossing, now: float, seen: float, max_age: float) -> Command:
    """`seen` is when the bus learnt of the crossing, in epoch seconds. A silence has no publisher to answer."""
    settings, evidence = trigger.settings, crossing.evidence
    reading = None if settings.silent else evidence
    packet_id = (
        derived_id(PINCHER, "trigger", trigger.name, reading.sender, reading.id) if reading else new_id()
    )
    data = {
        "reflex": trigger.name,
        "action": settings.action,
        "stimulus": trigger.describe(evidence),
        "confidence": 1.0,
        "match": "trigger",
        "crossing": {"trigger": trigger.name, "topic": settings.topic, "value": evidence and evidence.value},
        "sender": reading.sender if reading else PINCHER,
        "stimulus_id": reading.id if reading else packet_id,
        "first_seen": seen,
        "expires": now - crossing.age + max_age,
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


def report_of(missed: Sequence[Outcome]) -> Command:
    """One alert for one trigger's crossings. It describes the last, and names every reading as a cause."""
    first, (command, reason) = missed[0].command, missed[-1]
    data = command["data"]
    causes = [cause for one in missed for cause in one.command["data"]["caused_by"]]
    return {
        **report(data["stimulus"], data["crossing"], data["action"], reason, causes, len(missed)),
        "packet_id": derived_id(PINCHER, "report", first["packet_id"], command["packet_id"], reason),
        "priority": max((to_priority(one.command["priority"]) for one in missed), key=lambda one: one.rank),
    }


def alert_of_deafness(trigger: Trigger, hearing: Hearing) -> Command:
    name, topic = trigger.name, trigger.settings.topic
    return {
        "packet_id": derived_id(PINCHER, "deaf", name, hearing.reading_id),
        "destination_id": HUMAN,
        "intent": Intent.ALERT,
        "schema": DEAF_SCHEMA,
        "message": f"Trigger {name} can use none of its readings on {topic}. The last: {hearing.problem}",
        "data": {
            "trigger": name,
            "topic": topic,
            "reason": hearing.problem,
            "caused_by": [hearing.reading_id],
        },
    }
