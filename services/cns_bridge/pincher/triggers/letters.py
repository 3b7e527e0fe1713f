"""The packets that follow from a crossing, as the keywords of Agent.send. No I/O."""

from cns_bridge.contracts.crossing import report
from cns_bridge.contracts.schemas import REFLEX_SCHEMA
from cns_bridge.pincher.records import PINCHER
from cns_bridge.pincher.triggers.machine import Trigger
from cns_bridge.pincher.triggers.store import Command
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id, new_id


def command_for(trigger: Trigger, seen: float, max_age: float) -> Command:
    """`seen` is when the crossing happened, in epoch seconds. A silence has no publisher to answer."""
    settings, last = trigger.settings, trigger.last
    reading = None if settings.silent else last
    packet_id = (
        derived_id(PINCHER, "trigger", trigger.name, reading.sender, reading.id) if reading else new_id()
    )
    data = {
        "reflex": trigger.name,
        "action": settings.action,
        "stimulus": trigger.describe(),
        "confidence": 1.0,
        "match": "trigger",
        "crossing": {"trigger": trigger.name, "topic": settings.topic, "value": last and last.value},
        "sender": reading.sender if reading else PINCHER,
        "stimulus_id": reading.id if reading else packet_id,
        "first_seen": seen,
        "expires": seen + max_age,
        "caused_by": [last.id] if last else [],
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


def report_of(command: Command, reason: str) -> Command:
    data = command["data"]
    return {
        **report(data["stimulus"], data["crossing"], data["action"], reason, data["caused_by"]),
        "packet_id": derived_id(PINCHER, "report", command["packet_id"], reason),
        "priority": command["priority"],
    }
