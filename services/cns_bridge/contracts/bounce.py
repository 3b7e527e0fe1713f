"""The notice that tells a sender that its packet failed, or will get no answer."""

import json

from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.names import BOUNCE_SCHEMA, HERMES
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.protocol.text import both_ends

MAX_REASON = 4000
SEE_DEAD = "see 'cns dead list'"


def bounce(
    origin: str,
    sender: str,
    about: Header | None,
    reason: str,
    dead_letter: str | None,
    thread: str | None = None,
) -> Packet:
    """`about` is the header of the failed packet, if it had one that could be read.

    `dead_letter` is None if the packet was not kept, as when a person dismissed it.
    """
    reason = both_ends(reason, MAX_REASON)
    data = {
        "reason": reason,
        "dead_letter": dead_letter,
        "destination_id": about.destination_id[:100] if about else None,
    }
    return Packet(
        Header(
            origin,
            intent=Intent.RESPONSE,
            priority=about.priority if about else Priority.NORMAL,
            destination_id=sender,
            correlation_id=about.packet_id[:1000] if about else None,
        ),
        Body(envelope.wrap(data, thread=thread), reason, schema=BOUNCE_SCHEMA),
    )


def standing_for(last: Packet, count: int) -> Packet:
    """One bounce for `count` packets that failed alike, made from that of the last."""
    reason = last.text
    if count > 1:
        others = f". {count - 1:,} more failed alike since the last bounce; {SEE_DEAD}"
        reason = reason[: MAX_REASON - len(others)] + others
    data = {**last.body.data, "reason": reason, "count": count}
    return Packet(last.header, Body(data, reason, schema=BOUNCE_SCHEMA))


def mark_as_far(notice: Packet, bus: str) -> None:
    """For a bounce that has come over a link: its dead letter is on that bus."""
    body = notice.body
    body.data["bus"] = bus
    if body.message.endswith(SEE_DEAD):
        body.message = body.data["reason"] = f"{body.message} on {bus}"


def salvage_header(data: bytes) -> Header | None:
    """The ids in a file that is JSON but no valid packet, so that whoever waits on it can be told."""
    try:
        header = json.loads(data)["header"]
        origin, packet_id = header["origin_id"], header["packet_id"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if not (isinstance(origin, str) and isinstance(packet_id, str)):
        return None
    destination = header.get("destination_id")
    answers = header.get("correlation_id")
    return Header(
        origin,
        packet_id,
        destination_id=destination if isinstance(destination, str) else HERMES,
        correlation_id=answers if isinstance(answers, str) else None,
    )
