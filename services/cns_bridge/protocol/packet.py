"""A packet and its three parts. docs/reference/protocol.md gives the format."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cns_bridge._native import canonical
from cns_bridge._native.packets import Form, parts_of, text_of
from cns_bridge._native.records import Shape
from cns_bridge.errors import PacketError, SignatureError
from cns_bridge.protocol import envelope, signed
from cns_bridge.protocol.enums import Intent, Priority, to_intent, to_priority
from cns_bridge.protocol.ids import derived_id, new_id, now_iso
from cns_bridge.protocol.limits import BYTES_CEILING, DEFAULT_LIMITS, NESTING_CEILING, Limits
from cns_bridge.protocol.names import BOUNCE_SCHEMA, HERMES, LOOSE_SCHEMA, RECEIPT_SCHEMA
from cns_bridge.protocol.signed import ALGORITHM, key_for


@dataclass
class Header:
    origin_id: str
    packet_id: str = field(default_factory=new_id)
    intent: Intent = Intent.QUERY
    priority: Priority = Priority.NORMAL
    destination_id: str = HERMES
    timestamp: str = field(default_factory=now_iso)
    version: str = "1.0"
    correlation_id: str | None = None

    def __post_init__(self) -> None:
        self.intent = to_intent(self.intent)
        self.priority = to_priority(self.priority)

    def to_dict(self) -> dict[str, Any]:
        return {
            "origin_id": self.origin_id,
            "packet_id": self.packet_id,
            "intent": str(self.intent),
            "priority": str(self.priority),
            "destination_id": self.destination_id,
            "timestamp": self.timestamp,
            "version": self.version,
            "correlation_id": self.correlation_id,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Header":
        header = _HEADER.build(data)
        header.packet_id = header.packet_id or new_id()
        return header


@dataclass
class Body:
    data: dict[str, Any] = field(default_factory=dict)
    message: str = ""
    mime_type: str = "application/json"
    encoding: str = "utf-8"
    schema: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "data": self.data,
            "message": self.message,
            "mime_type": self.mime_type,
            "encoding": self.encoding,
            "schema": self.schema,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Body":
        return _BODY.build(data)


@dataclass
class Signature:
    """`verified` is the outcome of the last check in this process. It is never read from a file."""

    value: str = ""
    algorithm: str = ALGORITHM
    key_id: str = "default"
    verified: bool | None = field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "value": self.value,
            "algorithm": self.algorithm,
            "key_id": self.key_id,
            "verified": self.verified,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Signature":
        return _SIGNATURE.build(data)


@dataclass
class Packet:
    """One that was read or composed by `PLAIN` builds each of its parts when that is first asked for."""

    header: Header
    body: Body = field(default_factory=Body)
    signature: Signature = field(default_factory=Signature)

    if not TYPE_CHECKING:  # so that `vars`, `copy` and `pickle` find the three parts
        __dict__ = property(parts_of)

    def __getstate__(self) -> dict[str, Any]:
        return parts_of(self)

    @property
    def id(self) -> str:
        return text.packet_id if (text := text_of(self)) else self.header.packet_id

    @property
    def sender(self) -> str:
        return self.header.origin_id

    @property
    def author(self) -> str:
        """Who wrote it: for a pool's answer, the member. Otherwise the sender."""
        return str(envelope.of(self.body.data).get("author") or self.sender)

    @property
    def text(self) -> str:
        return self.body.message

    @property
    def data(self) -> dict[str, Any]:
        """`body.data`, less what the bus keeps there."""
        return envelope.without(self.body.data)

    @property
    def topic(self) -> str | None:
        """What it was published on, if it is a publication."""
        return envelope.of(self.body.data).get("topic")

    @property
    def retained(self) -> bool:
        """Whether it is a topic's last value, given to a latecomer, and not news."""
        return envelope.of(self.body.data).get("retained") is True

    @property
    def age(self) -> float | None:
        """Of a last value: the seconds from its publication until it was given."""
        return envelope.of(self.body.data).get("age")

    @property
    def thread(self) -> str | None:
        return envelope.of(self.body.data).get("thread")

    @property
    def attachments(self) -> list[envelope.Attachment]:
        return list(map(envelope.Attachment.from_dict, envelope.of(self.body.data).get("attachments", ())))

    @property
    def is_loose(self) -> bool:
        """Made from an unsigned file: whatever it says about its sender is only a claim."""
        return self.body.schema == LOOSE_SCHEMA

    @property
    def is_bounce(self) -> bool:
        """Says that the packet named by `correlation_id` failed, or was dismissed."""
        return self.body.schema == BOUNCE_SCHEMA

    @property
    def is_notice(self) -> bool:
        """A bounce, a receipt or a heartbeat. These are never answered, so they cannot start a loop."""
        return self.body.schema in (BOUNCE_SCHEMA, RECEIPT_SCHEMA) or self.header.intent == Intent.HEARTBEAT

    def signing_payload(self) -> bytes:
        """The canonical text of the header and body as they are now."""
        return canonical.payload(self.header, self.body, NESTING_CEILING, BYTES_CEILING)

    def sign(self, secret: str, key_id: str = "default") -> "Packet":
        payload = canonical.payload(self.header, self.body, NESTING_CEILING, BYTES_CEILING)
        self.signature = Signature(key_for(secret).sign(payload), ALGORITHM, key_id, True)
        return self

    def verify(self, secret: str) -> bool:
        """Whether the signature covers the packet as it is now."""
        signature = self.signature
        try:
            matches = key_for(secret).verify(self.signing_payload(), signature.value or "")
        except PacketError:
            matches = False
        signature.verified = matches and signature.algorithm == ALGORITHM
        return signature.verified

    def to_dict(self) -> dict[str, Any]:
        return {
            "header": self.header.to_dict(),
            "body": self.body.to_dict(),
            "signature": self.signature.to_dict(),
        }

    def to_json(self, indent: int | None = None) -> str:
        payload = self.signing_payload()  # also refuses what JSON cannot hold
        if indent is not None:
            return json.dumps(self.to_dict(), indent=indent)
        signature = json.dumps(self.signature.to_dict(), separators=(",", ":"))
        return f'{payload[:-1].decode()},"signature":{signature}}}'

    def to_bytes(self, limits: Limits = DEFAULT_LIMITS) -> bytes:
        """The packet's file. Raises PacketError if a reader would refuse it."""
        if (text := text_of(self)) and text.depth <= limits.max_nesting:
            limits.check_size(len(text.data))
            return text.data
        _HEADER.check(self.header)
        _BODY.check(self.body)
        payload = canonical.payload(self.header, self.body, limits.max_nesting, limits.max_packet_bytes)
        data = canonical.join(payload, self.signature.value, self.signature.key_id, self.signature.algorithm)
        limits.check_size(len(data))
        return data

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Packet":
        if not isinstance(data, dict):
            raise PacketError("a packet must be a JSON object with a header and a body")
        return cls._build(data)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Packet":
        """Parses without verifying. See `from_bytes`."""
        return cls.from_bytes(text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text)

    @classmethod
    def from_bytes(
        cls, data: bytes, secret: str | None = None, *, limits: Limits = DEFAULT_LIMITS
    ) -> "Packet":
        """Parses a packet file and, given a secret, verifies either signed text. Raises PacketError."""
        if cls is Packet and (plain := PLAIN.read(data, secret, limits)):
            return plain
        document, as_written = signed.split(data, limits)
        packet = cls._build(document)
        if secret is not None:
            signature = packet.signature
            signed.check(document, as_written, signature.value, signature.algorithm, key_for(secret))
            signature.verified = True
        return packet

    @classmethod
    def _build(cls, document: dict[str, Any]) -> "Packet":
        header = _HEADER.build(document.get("header"))
        if not header.packet_id:
            header.packet_id = derived_id(signed.canonical_text(document))
        body, signature = document.get("body"), document.get("signature")
        return cls(
            header,
            Body() if body is None else _BODY.build(body),
            Signature() if signature is None else _SIGNATURE.build(signature),
        )


class PacketFile:
    """A parsed file whose key is not known until its header has been read."""

    __slots__ = ("_as_written", "_document", "packet")

    def __init__(self, data: bytes, limits: Limits) -> None:
        self._document, self._as_written = signed.split(data, limits)
        self.packet = Packet._build(self._document)

    def verify(self, secrets: Iterable[str]) -> None:
        """Marks the packet as verified if any of the secrets signed it, else raises SignatureError."""
        signature = self.packet.signature
        refusal = None
        for secret in secrets:
            try:
                signed.check(
                    self._document, self._as_written, signature.value, signature.algorithm, key_for(secret)
                )
            except SignatureError as error:
                refusal = error
            else:
                signature.verified = True
                return
        raise refusal or SignatureError("there is no key to verify the packet with")


def _none() -> None:
    return None


PLAIN = Form(
    (Packet, Header, Body, Signature),
    {intent.value: intent for intent in Intent},
    {priority.value: priority for priority in Priority},
    key_for,
)
_HEADER = Shape(
    Header,
    "header",
    (
        ("origin_id", str, None, None),
        ("packet_id", str, None, str),
        ("intent", str, to_intent, lambda: Intent.QUERY),
        ("priority", str, to_priority, lambda: Priority.NORMAL),
        ("destination_id", str, None, lambda: HERMES),
        ("timestamp", str, None, now_iso),
        ("version", str, None, lambda: "1.0"),
        ("correlation_id", str, None, _none),
    ),
)
_BODY = Shape(
    Body,
    "body",
    (
        ("data", dict, None, dict),
        ("message", str, None, str),
        ("mime_type", str, None, lambda: "application/json"),
        ("encoding", str, None, lambda: "utf-8"),
        ("schema", str, None, _none),
    ),
)
_SIGNATURE = Shape(
    Signature,
    "signature",
    (
        ("value", str, None, str),
        ("algorithm", str, None, lambda: ALGORITHM),
        ("key_id", str, None, lambda: "default"),
    ),
)
