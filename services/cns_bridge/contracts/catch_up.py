"""Asks a relay, a bridge or a link, to answer once it has passed on all that was sent to it until now."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from cns_bridge.contracts.schemas import CATCH_UP_SCHEMA
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.packet import Body, Header, Packet

_IMPRECISION = 0.1  # of the time at which a packet arrived; a relay pauses for longer between connections


def query(relay: str) -> dict[str, Any]:
    """Keywords of Agent.send. It is urgent, so that it passes what waits to go out."""
    return {
        "destination_id": relay,
        "intent": Intent.COMMAND,
        "priority": Priority.HIGH,
        "schema": CATCH_UP_SCHEMA,
    }


def link_query(peer: str, senders: Iterable[str]) -> dict[str, Any]:
    """As `query`. `senders` are those that matter, of which the far bus's are PEER.AGENT or PEER.*."""
    far = {name.removeprefix(f"{peer}.") for name in senders if name.startswith(f"{peer}.")}
    return {**query(_link_of(peer)), "data": {"senders": sorted(far)}}


def is_for_link(packet: Packet, peer: str) -> bool:
    return packet.body.schema == CATCH_UP_SCHEMA and packet.header.destination_id == _link_of(peer)


def senders_in(asked: Packet) -> list[str]:
    """By their names on the far bus."""
    senders = asked.data.get("senders")
    return [name for name in senders if isinstance(name, str)] if isinstance(senders, list) else []


def link_answer(asked: Packet) -> Packet:
    """Unsigned. Mail has always been kept for a link, however long it was away."""
    header = Header(
        asked.header.destination_id,
        intent=Intent.RESPONSE,
        priority=Priority.HIGH,
        destination_id=asked.sender,
        correlation_id=asked.id,
    )
    return Packet(header, Body(Answer(0.0, 0.0)._asdict(), schema=CATCH_UP_SCHEMA))


def _link_of(peer: str) -> str:
    """No agent of a linked bus can have this name."""
    return f"{peer}.link"


class Answer(NamedTuple):
    """On the bus's clock: since when the relay has been connected, and since when its mail has been kept for it."""

    listening_since: float
    kept_since: float

    @classmethod
    def of(cls, packet: Packet) -> Self:
        return cls(*(float(packet.data[key]) for key in cls._fields))

    def may_have_lost(self, since: float, *, unassured: bool) -> bool:
        """`unassured` says that the publisher's messages are not kept for a relay that is away."""
        return (self.listening_since if unassured else self.kept_since) > since + _IMPRECISION
