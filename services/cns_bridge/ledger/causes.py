"""Which edges lead to a packet, and what a packet is called in a trace."""

from typing import Any, TypeGuard

from cns_bridge.contracts.jobs import NEWS
from cns_bridge.contracts.schemas import PULSE_SCHEMA, QUESTION_SCHEMA, REFLEX_SCHEMA, REPLAY_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import BOUNCE_SCHEMA

MAX_CAUSES = 1000
MAX_ID_LENGTH = 1000
CANCELLATION = "cancellation"
ERROR_KINDS = ("bounce", "refused")  # their message is an error, which ends with its cause

_KINDS = {BOUNCE_SCHEMA: "bounce", REPLAY_SCHEMA: "replay"}
_EDGE_INTO = {REFLEX_SCHEMA: "fired", QUESTION_SCHEMA: "escalated_to"}


def is_id(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH


def kind_of(intent: str, schema: str, data: Any) -> str:
    if schema == BOUNCE_SCHEMA and data.get("cancelled") is True:
        return CANCELLATION
    return _KINDS.get(schema, intent)


def causes_of(intent: str, correlation_id: str | None, schema: str | None, data: Any) -> dict[str, str]:
    """The id of each cause, and the type of its edge. What is not an id in `caused_by` is passed over."""
    causes, asked = {}, envelope.of(data)
    if correlation_id and asked.get("update") == NEWS:
        causes[correlation_id] = "reported"
    elif correlation_id:
        causes[correlation_id] = "escalated_to" if intent == "escalation" else "answered"
    if named := data.get("caused_by"):
        novel = schema == PULSE_SCHEMA and intent == "query"
        edge_type = "escalated_to" if novel else _EDGE_INTO.get(schema or "", "caused")
        for cause in named[:MAX_CAUSES] if isinstance(named, list) else [named]:
            if is_id(cause):
                causes.setdefault(cause, edge_type)
    if is_id(cause := asked.get("cause")):
        causes.setdefault(cause, "caused")
    return causes
