"""Decides what a file in an outbox is, and whether its outbox may send it. No I/O but reading keys.

Every rule is here, once. One that depends on the sender, the destination or the envelope belongs in `_signer`
or `_terms`, whose answers are remembered for each kind of packet. Any other belongs in `_check`.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cns_bridge._native.plain import Text
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.contracts.bounce import salvage_header
from cns_bridge.errors import HomeError, LimitError, MalformedError, PacketError, SignatureError
from cns_bridge.protocol import envelope, loose
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.envelope import MAX_ID_LENGTH
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.names import EVERYONE, HERMES, LOOSE_SCHEMA, is_legal
from cns_bridge.protocol.packet import Header, PacketFile
from cns_bridge.transport.routing.mail import Kind, Mail, Terms
from cns_bridge.transport.routing.outboxes import Outbox

CAUSES = ("malformed", "invalid", "signature", "limit", "recipient", "duplicate_id", "expired")
_OF_JOBS = ("job", "update", "cancel")
_REMEMBERED_KINDS = 512
_REMEMBERED_BYTES = 1024  # of one kind; attachments make a longer one, which seldom comes twice

Owners = Mapping[str, AgentRecord]


class Refusal(Exception):
    """The file becomes a dead letter. `cause` is one of CAUSES."""

    def __init__(self, cause: str, reason: str, header: Header | None = None) -> None:
        super().__init__(reason)
        self.cause, self.reason, self.header = cause, reason, header
        self.mail: Mail | None = None  # if it was admitted first

    @classmethod
    def of(cls, error: PacketError, header: Header | None = None) -> "Refusal":
        causes = {MalformedError: "malformed", SignatureError: "signature", LimitError: "limit"}
        return cls(causes.get(type(error), "invalid"), str(error), header)


class Unsettled(Exception):
    """The file may still be being written."""


class Admission:
    """`hermes` is the agent that answers to that name, unless one has it."""

    def __init__(self, directory: Directory, limits: Limits, hermes: str) -> None:
        self._directory, self._limits, self._hermes = directory, limits, hermes.lower()
        self._keys = directory.signing_keys
        self._decided: dict[tuple[Outbox, bytes], Terms] = {}

    def forget(self) -> None:
        """Call it when the registry has changed."""
        self._decided.clear()

    def admit_plain(self, outbox: Outbox, text: Text) -> Mail | None:
        """Admits a plain file without parsing it. None if anything is amiss: `admit` then says what."""
        try:
            terms = self._decided.get((outbox, text.kind)) or self._decide(outbox, text)
            if not self._keys[terms.signer].verify(text.payload, text.signature):
                return None
            header = text.header(Header, terms.heading)
            _check(header)
        except (PacketError, HomeError):
            return None
        if terms.is_verbatim:
            return Mail(terms, header, text.outline(), text.payload)
        mail = Mail(terms, header, text.outline())
        terms.is_verbatim = mail.payload == text.payload  # which depends only on the kind
        return mail

    def admit(self, owners: Owners, data: bytes, name: str, written: str, *, settled: bool) -> Mail:
        """Admits any file. Raises Refusal, or Unsettled unless `settled`.

        `written` identifies this writing of the file, whatever it is renamed to.
        """
        try:
            return self._admit_signed(owners, data)
        except PacketError as error:
            if isinstance(error, MalformedError) and not settled:
                raise Unsettled from None
            header = salvage_header(data)
            claimed = owners.get(header.origin_id.lower()) if header else None
            candidates = {owner.name: owner for owner in owners.values() if owner.loose}
            if not candidates or (claimed and not claimed.loose):
                raise Refusal.of(error, header) from None
        return self._admit_loose(candidates, data, name, written)

    def _decide(self, outbox: Outbox, text: Text) -> Terms:
        kind = Kind.of_text(text)
        terms = self._terms(kind, self._signer(kind, outbox.owners))
        if len(self._decided) >= _REMEMBERED_KINDS:
            self._decided.clear()
        if len(text.kind) <= _REMEMBERED_BYTES:
            self._decided[outbox, text.kind] = terms
        return terms

    def _admit_signed(self, owners: Owners, data: bytes) -> Mail:
        file = PacketFile(data, self._limits)
        kind = Kind.of_packet(file.packet)
        signer = self._signer(kind, owners)
        file.verify(self._directory.keys[signer].accepted())
        _check(file.packet.header)
        return Mail.of_packet(self._terms(kind, signer), file.packet, self._limits)

    def _admit_loose(self, owners: Owners, data: bytes, name: str, written: str) -> Mail:
        header = None
        try:
            found = loose.read_file(data, name, self._limits)
            sender = (found.sender or "").lower()
            origin = sender if sender in owners else next(iter(owners))
            # The same words written again are a new message, unless they carry their own time.
            packet_id = loose.id_of(origin, data, "" if found.time else written)
            packet = found.to_packet(origin, found.addressee or HERMES, packet_id, name)
            header = packet.header
            _check(header)
            return Mail.of_packet(self._terms(Kind.of_packet(packet), origin), packet, self._limits)
        except PacketError as error:
            raise Refusal.of(error, header) from None

    def _signer(self, kind: Kind, owners: Owners) -> str:
        """The owner of the outbox whose key must have signed it: its sender, its peer or a member of its pool."""
        origin, reserved = kind.origin, self._directory.reserved
        signer = origin if origin in owners else is_legal(origin) and reserved.peer_of(origin)
        if not signer and reserved.is_pool(origin):
            signer = kind.key_id
            if origin not in self._directory.pools.get(signer, ()):
                raise SignatureError(
                    f"the packet is the pool {origin!r}'s, but {signer!r:.80} is no member of it"
                )
        if not signer or signer not in owners:
            raise SignatureError(
                f"the packet claims to be from {origin!r:.80}, but this is the outbox of {', '.join(owners)}"
            )
        return signer

    def _terms(self, kind: Kind, signer: str) -> Terms:
        """Raises PacketError for what the signer may not send."""
        reserved, destination = self._directory.reserved, kind.destination
        if signer != kind.origin and reserved.is_pool(kind.origin):
            data = _as_answer_by(signer, kind)
        elif signer != kind.origin and destination == EVERYONE:
            raise PacketError("a peer may not broadcast on this bus")
        else:
            data = envelope.admit(kind.data, relayed=not reserved.is_local(signer))
        data = _with_job_fields_checked(kind, data)
        if destination == HERMES and HERMES not in self._directory.agents:
            destination = self._hermes
        return Terms(kind, signer, destination, data)


def _check(header: Header) -> None:
    """Raises PacketError for what is wrong with one packet, though others of its kind may pass."""
    if len(header.packet_id) > MAX_ID_LENGTH or len(header.correlation_id or "") > MAX_ID_LENGTH:
        raise PacketError(f"an id may have at most {MAX_ID_LENGTH} characters")


def _with_job_fields_checked(kind: Kind, data: dict[str, Any]) -> dict[str, Any]:
    """A reply that echoes its ask's whole data is no job, and an unsigned file has no say in one."""
    void = _OF_JOBS if kind.schema == LOOSE_SCHEMA else ("job",) if _is_answer(kind) else ()
    asked = envelope.of(data)
    if not asked.keys().isdisjoint(void):
        asked = {name: value for name, value in asked.items() if name not in (*void, "step")}
        data = envelope.wrap(envelope.without(data), **asked)
    if asked.keys() & {"job", "update"}:
        if kind.destination == EVERYONE or "publish" in asked or kind.intent == Intent.HEARTBEAT:
            raise PacketError(
                "a job is for one agent, and so cannot be a broadcast, publication or heartbeat"
            )
        if "update" in asked and not kind.is_reply:
            raise PacketError("an update needs the job's id as its correlation_id")
    return data


def _is_answer(kind: Kind) -> bool:
    return kind.intent == Intent.RESPONSE and kind.is_reply and kind.destination != EVERYONE


def _as_answer_by(member: str, kind: Kind) -> dict[str, Any]:
    data = envelope.admit(kind.data)
    if not _is_answer(kind) or envelope.of(data).keys() & {"publish", "delay", "at"}:
        raise PacketError("in its pool's name a member may only answer: one agent, and at once")
    return envelope.wrap(data, author=member)


def sender_of(refusal: Refusal, owners: Owners) -> AgentRecord:
    """Who is told of a refusal: never an agent that does not own the outbox, whatever the file claims."""
    with suppress(KeyError):
        if refusal.header:
            return owners[refusal.header.origin_id.lower()]
    return next(iter(owners.values()))
