"""Decides what a file in an outbox is, and whether its outbox may send it. No I/O but reading keys."""

from collections.abc import Mapping
from contextlib import suppress

from cns_bridge.bus.home.keys import KeyFile
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.contracts.bounce import salvage_header
from cns_bridge.errors import LimitError, MalformedError, PacketError, SignatureError
from cns_bridge.protocol import envelope, loose
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.names import EVERYONE, HERMES, is_legal
from cns_bridge.protocol.packet import Header, Packet, PacketFile

MAX_ID_LENGTH = 1000
CAUSES = ("malformed", "invalid", "signature", "limit", "recipient", "duplicate_id", "expired")
_NONE_RESERVED = Reservations()
_NO_POOLS: Mapping[str, list[str]] = {}


class Refusal(Exception):
    """The file becomes a dead letter. `cause` is one of CAUSES."""

    def __init__(self, cause: str, reason: str, header: Header | None = None) -> None:
        super().__init__(reason)
        self.cause, self.reason, self.header = cause, reason, header

    @classmethod
    def of(cls, error: PacketError, header: Header | None = None) -> "Refusal":
        causes = {MalformedError: "malformed", SignatureError: "signature", LimitError: "limit"}
        return cls(causes.get(type(error), "invalid"), str(error), header)


class Unsettled(Exception):
    """The file may still be being written."""


def admit(
    data: bytes,
    name: str,
    written: str,
    settled: bool,
    owners: Mapping[str, AgentRecord],
    keys: Mapping[str, KeyFile],
    limits: Limits,
    reserved: Reservations = _NONE_RESERVED,
    pools: Mapping[str, list[str]] = _NO_POOLS,
) -> Packet:
    """The packet to route, with its names in lower case. Raises Refusal, or Unsettled unless `settled`.

    `written` identifies this writing of the file, whatever it is renamed to. `pools` are each member's.
    """
    try:
        return _signed(data, owners, keys, limits, reserved, pools)
    except PacketError as error:
        if isinstance(error, MalformedError) and not settled:
            raise Unsettled from None
        header = salvage_header(data)
        claimed = owners.get(header.origin_id.lower()) if header else None
        candidates = {owner.name: owner for owner in owners.values() if owner.loose}
        if not candidates or (claimed and not claimed.loose):
            raise Refusal.of(error, header) from None
    try:
        return _loose(data, name, written, candidates, limits)
    except PacketError as error:
        raise Refusal.of(error) from None


def _signed(
    data: bytes,
    owners: Mapping[str, AgentRecord],
    keys: Mapping[str, KeyFile],
    limits: Limits,
    reserved: Reservations,
    pools: Mapping[str, list[str]],
) -> Packet:
    file = PacketFile(data, limits)
    header = file.packet.header
    origin = header.origin_id.lower()
    signer = origin if origin in owners else is_legal(origin) and reserved.peer_of(origin)
    if is_pools := not signer and reserved.is_pool(origin):
        signer = file.packet.signature.key_id.lower()
        if origin not in pools.get(signer, ()):
            raise SignatureError(
                f"the packet is the pool {origin!r}'s, but {signer!r:.80} is no member of it"
            )
    if not signer or signer not in owners:
        raise SignatureError(
            f"the packet claims to be from {origin!r:.80}, but this is the outbox of {', '.join(owners)}"
        )
    file.verify(keys[signer].accepted())
    if len(header.packet_id) > MAX_ID_LENGTH or len(header.correlation_id or "") > MAX_ID_LENGTH:
        raise PacketError(f"an id may have at most {MAX_ID_LENGTH} characters")
    header.origin_id, header.destination_id = origin, header.destination_id.lower()
    if is_pools:
        return _as_answer_by(signer, file.packet)
    if signer != origin and header.destination_id == EVERYONE:
        raise PacketError("a peer may not broadcast on this bus")
    if envelope.KEY in (body := file.packet.body).data:
        body.data = envelope.admit(body.data, relayed=not reserved.is_local(signer))
    return file.packet


def _as_answer_by(member: str, packet: Packet) -> Packet:
    header, data = packet.header, envelope.admit(packet.body.data)
    is_answer = (
        header.intent == Intent.RESPONSE and header.correlation_id and header.destination_id != EVERYONE
    )
    if not is_answer or envelope.of(data).keys() & {"publish", "delay", "at"}:
        raise PacketError("in its pool's name a member may only answer: one agent, and at once")
    packet.body.data = envelope.wrap(data, author=member)
    return packet


def _loose(data: bytes, name: str, written: str, owners: Mapping[str, AgentRecord], limits: Limits) -> Packet:
    found = loose.read_file(data, name, limits)
    sender = (found.sender or "").lower()
    origin = sender if sender in owners else next(iter(owners))
    # The same words written again are a new message, unless they carry their own time.
    packet_id = derived_id("loose", origin, data, "" if found.time else written)
    return found.to_packet(origin, found.addressee or HERMES, packet_id, name)


def sender_of(refusal: Refusal, owners: Mapping[str, AgentRecord]) -> AgentRecord:
    """Who is told of a refusal: never an agent that does not own the outbox, whatever the file claims."""
    with suppress(KeyError):
        if refusal.header:
            return owners[refusal.header.origin_id.lower()]
    return next(iter(owners.values()))
