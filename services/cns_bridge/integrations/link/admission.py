"""Turns a packet from a peer into one of this bus, or says why it may not come in. No I/O."""

from collections.abc import Callable

from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.bus.peers import EXPORTABLE_SERVICES, Peer
from cns_bridge.contracts.bounce import mark_as_far
from cns_bridge.errors import PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import EVERYONE, HERMES, SERVICES, TRANSPORT, is_legal
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.topics import check_topic

_CARRIED = ("thread", "attachments", "ttl", "job", "update", "run", "cancel")


def is_exported(peer: Peer, name: str, reserved: Reservations) -> bool:
    """Never another peer's agent, so nothing is passed on."""
    if reserved.peer_of(name) or not is_legal(name):
        return False
    if name in peer.exports:
        return True
    is_plain = name not in (*SERVICES, *EXPORTABLE_SERVICES) and reserved.is_local(name)
    return is_plain and EVERYONE in peer.exports


def localise(
    packet: Packet,
    peer: Peer,
    reserved: Reservations,
    asked: Callable[[str, str], str | None],
    age: float | None,
    ttl_left: float | None,
) -> Packet:
    """Changes `packet` and returns it. Raises PacketError.

    `asked` gives the far name that a packet, by its id and its sender, went to. `age` and `ttl_left` are as
    of now.
    """
    header, said = packet.header, envelope.of(packet.body.data)
    fields = {name: said.get(name) for name in _CARRIED}
    origin = _far_name(peer, header.origin_id)
    author = _far_name(peer, said["author"]) if "author" in said else None
    if "topic" in said:
        fields["publish"] = check_topic(f"{peer.name}.{said['topic']}")
        fields["retained"] = bool(said.get("retained")) or None
        fields["retain"] = bool(said.get("retaining") or fields["retained"]) or None
        destination = TRANSPORT
    else:
        destination = header.destination_id.partition(".")[2]
        is_response = header.intent == Intent.RESPONSE
        name = asked(header.correlation_id, destination) if is_response and header.correlation_id else None
        if not (name or is_exported(peer, destination, reserved)):
            raise PacketError(
                f"{destination!r:.80} is not exported to this bus; its owner can run "
                f"'cns link export {peer.name} AGENT' there"
            )
        if name and name != origin and (header.origin_id in SERVICES or name == f"{peer.name}.{HERMES}"):
            origin, author = name, author or origin
    ttl = fields["ttl"]
    spent = ttl - ttl_left if ttl_left is not None and isinstance(ttl, int | float) else 0.0
    fields.update(author=author, age=round(max(age or 0.0, spent), 3), untimed=age is None or None)
    header.origin_id, header.destination_id = origin, destination
    packet.body.data = envelope.wrap(packet.data, **fields)
    if packet.is_bounce:
        mark_as_far(packet, peer.name)
    return packet


def _far_name(peer: Peer, name: object) -> str:
    if not (isinstance(name, str) and is_legal(name) and is_legal(f"{peer.name}.{name}")):
        raise PacketError(
            f"{f'{peer.name}.{name}'!r:.80} is not a legal name: it may have up to 64 characters"
        )
    return f"{peer.name}.{name}"
