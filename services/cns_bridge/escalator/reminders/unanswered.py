"""Which packets are owed a reply, by when, and who is told if none comes. No I/O and no clock."""

from collections.abc import Sequence
from math import inf

from cns_bridge.contracts.schemas import CATCH_UP_SCHEMA
from cns_bridge.contracts.turns import is_a_turn
from cns_bridge.protocol import envelope
from cns_bridge.protocol.context import EscalationRule
from cns_bridge.protocol.enums import EXPECTING_A_REPLY, Intent, Priority, higher_priority
from cns_bridge.protocol.names import EVERYONE, HUMAN, SERVICES
from cns_bridge.protocol.packet import Packet


def first_met(rules: Sequence[EscalationRule], priority: Priority) -> tuple[float, Priority] | None:
    """The wait and the new priority, under the rule that is met soonest. Of equals, the first wins."""
    fitting = (rule for rule in rules if priority >= rule.min_priority)
    rule = min(fitting, key=lambda rule: rule.no_response_seconds, default=None)
    return None if rule is None else (rule.no_response_seconds, higher_priority(priority, rule.bump_to))


def is_owed_a_reply(packet: Packet) -> bool:
    header = packet.header
    origin, recipient = header.origin_id, header.destination_id
    if header.intent not in EXPECTING_A_REPLY or packet.is_notice or packet.is_loose:
        return False
    if packet.body.schema == CATCH_UP_SCHEMA:  # a trigger reports for itself if no answer comes
        return False
    # The ladder has its own deadlines, and its last tier is the inbox that a notice would go to.
    if origin == "escalator" or (recipient == "escalator" and header.intent == Intent.QUERY):
        return False
    return not (origin in SERVICES and recipient in SERVICES)


def lapses_within(packet: Packet, seconds: float) -> bool:
    """Whether it is a schedule's turn that will have expired by then, which is only counted."""
    return envelope.of(packet.body.data).get("ttl", inf) <= seconds and is_a_turn(packet.id)


def is_a_reply(packet: Packet) -> bool:
    """A bounce is one: the sender has heard."""
    return bool(packet.header.correlation_id) and packet.header.intent != Intent.ESCALATION


def told_about(recipient: str) -> list[str]:
    """A service can do nothing with a notice, and a notice to everyone would be a flood."""
    return [HUMAN] if recipient in (HUMAN, EVERYONE, *SERVICES) else [recipient, HUMAN]
