"""A packet as the router sees it. No I/O.

Packets of one `Kind` differ only in what they say, and when, so their `Terms` are decided once. An admitted
packet is `Mail`: its terms, its header and its canonical text, which is parsed only if someone asks.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from cns_bridge._native import batches, canonical, parser
from cns_bridge._native.ids import digest_of
from cns_bridge._native.plain import Text
from cns_bridge.contracts.jobs import ASK
from cns_bridge.contracts.schemas import JOBS_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent, Priority, to_intent, to_priority
from cns_bridge.protocol.limits import BYTES_CEILING, NESTING_CEILING, Limits
from cns_bridge.protocol.names import LOOSE_SCHEMA, TRANSPORT
from cns_bridge.protocol.packet import Header, Packet

_DATA_STARTS = len(b'{"body":{"data":')
_HEADER_MARK = b',"header":{"correlation_id":'
# A retry may change these.
_PASSING = frozenset(("ttl", "delay", "at", "age", "untimed", "retained", "cause", "job", "step"))
_WHOLE_DIGEST = 1 << 56  # the first format's digests have 56 bits, and leave out the intent and the priority


class Kind(NamedTuple):
    """What admission may know of a packet, with names in lower case. `data` has at most the envelope."""

    origin: str
    destination: str
    intent: Intent
    priority: Priority
    is_reply: bool
    key_id: str
    schema: str | None
    data: dict[str, Any]

    @classmethod
    def of_packet(cls, packet: Packet) -> "Kind":
        header, data = packet.header, packet.body.data
        return cls(
            header.origin_id.lower(),
            header.destination_id.lower(),
            header.intent,
            header.priority,
            bool(header.correlation_id),
            packet.signature.key_id.lower(),
            packet.body.schema,
            {envelope.KEY: data[envelope.KEY]} if envelope.KEY in data else {},
        )

    @classmethod
    def of_text(cls, text: Text) -> "Kind":
        _, _, key_id = text.rest()
        return cls(
            text.origin.lower(),
            text.destination.lower(),
            to_intent(text.intent),
            to_priority(text.priority),
            bool(text.correlation),
            key_id.lower(),
            parser.loads(text.schema, NESTING_CEILING),
            {envelope.KEY: parser.loads(text.envelope, NESTING_CEILING)} if text.envelope else {},
        )


class Terms:
    """What admission decided for a kind.

    `destination` is whom the kind's own stands for, and `data` holds its envelope as it was admitted.
    """

    def __init__(self, kind: Kind, signer: str, destination: str, data: dict[str, Any]) -> None:
        self.kind, self.signer, self.destination = kind, signer, destination
        self.heading = kind.origin, destination, kind.intent, kind.priority
        self.is_verbatim = False  # whether a plain file's payload is known to need no change
        self.is_loose = kind.schema == LOOSE_SCHEMA
        self.asked = asked = envelope.of(data)
        self.topic: str | None = asked.get("publish")
        self.is_of_a_job = "update" in asked or (
            "job" in asked and (destination != TRANSPORT or "step" in asked)
        )
        self.is_job_request = "cancel" in asked or (destination == TRANSPORT and kind.schema == JOBS_SCHEMA)
        # The envelope as JSON: as recipients get it, and what a retry must have in common with it.
        self.delivered = _as_json(envelope.of(envelope.as_published(data)) if self.topic else _told(asked))
        if self.topic or not _PASSING.isdisjoint(asked):
            self.lasting = _as_json({name: value for name, value in asked.items() if name not in _PASSING})
        else:
            self.lasting = self.delivered
        last_word = (self.topic or "") if kind.is_reply else kind.priority
        self.summary = _encoded(f"{kind.destination} {kind.intent} {last_word}")


class Mail:
    """An admitted packet. `header` and `payload` are as its recipients get them."""

    __slots__ = ("_body", "_gap", "header", "payload", "terms")

    def __init__(
        self, terms: Terms, header: Header, outline: tuple[bytes, int], payload: bytes = b""
    ) -> None:
        """`outline` is as `Text.outline` gives it. `payload` spares writing that anew."""
        self.terms = terms
        self.header = header
        self._body, self._gap = body, gap = outline
        self.payload = payload or canonical.with_header(batches.fill(body, gap, terms.delivered), header)

    @classmethod
    def of_packet(cls, terms: Terms, packet: Packet, limits: Limits) -> "Mail":
        header, data = packet.header, envelope.without(packet.body.data)
        header.origin_id, header.destination_id = terms.kind.origin, terms.destination
        payload = canonical.payload(
            header, replace(packet.body, data=data), limits.max_nesting, BYTES_CEILING
        )
        gap = 0
        if terms.asked:
            earlier = {name: value for name, value in data.items() if name < envelope.KEY}
            gap = _DATA_STARTS + len(canonical.dumps(earlier, NESTING_CEILING, BYTES_CEILING)) - 1
        return cls(terms, header, (payload.rpartition(_HEADER_MARK)[0], gap))

    def packet(self) -> Packet:
        return Packet.from_dict(parser.loads(self.payload, NESTING_CEILING))

    def digest(self, *, first_format: bool = False) -> int:
        """What a retry has in common with the first try. Its timestamp, ages and deadlines may be new."""
        terms, answers = self.terms, self.header.correlation_id
        if answers:  # a second answer is a retry even if its words differ, as a model's would
            content = _encoded(answers)
        elif terms.is_loose:  # its id is already derived from its content
            content = b""
        else:
            content = batches.fill(self._body, self._gap, terms.delivered if first_format else terms.lasting)
        if first_format:
            return digest_of(_encoded(terms.kind.destination), content)
        return _WHOLE_DIGEST | digest_of(terms.summary, content)

    def is_retry_of(self, earlier: int) -> bool:
        """Judged by the rule that made the `earlier` digest."""
        return earlier == self.digest(first_format=not earlier & _WHOLE_DIGEST)


def _told(asked: Mapping[str, Any]) -> Mapping[str, Any]:
    """A worker hears neither whose step it does, nor that a plain ask's reply is to be kept."""
    if "job" not in asked:
        return asked
    untold = "job" if asked["job"] == ASK else "step"
    return {name: value for name, value in asked.items() if name != untold}


def _as_json(fields: Mapping[str, Any]) -> bytes:
    return canonical.dumps(fields, NESTING_CEILING, BYTES_CEILING) if fields else b""


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
