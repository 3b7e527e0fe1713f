"""What is left of a record whose content was erased. No I/O."""

from collections.abc import Container
from typing import Any

from cns_bridge._native import canonical, parser
from cns_bridge.contracts.schemas import DECISION_SCHEMA, EDGE_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import BYTES_CEILING, NESTING_CEILING

Record = dict[str, Any]

ERASED = "[erased]"
# What an erased packet keeps of its data: its place among the others.
_LINKS = {DECISION_SCHEMA: ("node_id", "decision_type"), EDGE_SCHEMA: ("source", "target", "type")}
_ENVELOPE_KEPT = ("topic", "publish", "thread")


def erased_among(records: list[Record], packets: Container[tuple[str, str]]) -> list[Record]:
    """The records, without the content of those that have these origins and ids."""
    return [
        as_erased(one)
        if one["event"] in ("routed", "refused") and (one["origin"], one["id"]) in packets
        else one
        for one in records
    ]


def as_erased(record: Record) -> Record:
    """The record as it reads once it has been erased."""
    if "erased" in record:
        return record
    if record["event"] == "refused":
        return {**record, "reason": "", "cause": "", "erased": True}
    return as_read({**record, "erased": _what_is_kept(record["packet"])})


def as_stored(record: Record) -> Record:
    """An erased record is stored with no packet."""
    if "erased" not in record:
        return record
    return {name: value for name, value in record.items() if name != "packet"}


def as_read(record: Record) -> Record:
    """An erased record is read with a packet that stands in for its own."""
    if "erased" in record and record["event"] == "routed":
        return {**record, "packet": _stand_in(*record["erased"])}
    return record


def _what_is_kept(packet: bytes) -> list[Any]:
    """The header, the schema and the links."""
    document = parser.loads(packet, NESTING_CEILING)
    schema, data = document["body"]["schema"], document["body"]["data"]
    links = {name: data[name] for name in ("caused_by", *_LINKS.get(schema, ())) if name in data}
    kept = {name: value for name, value in envelope.of(data).items() if name in _ENVELOPE_KEPT}
    return [_canonical(document["header"]), schema, _canonical(envelope.wrap(links, **kept))]


def _stand_in(header: bytes, schema: str | None, data: bytes) -> bytes:
    body = {"encoding": "utf-8", "message": ERASED, "mime_type": "application/json", "schema": schema}
    return b'{"body":{"data":%s,%s,"header":%s}' % (data, _canonical(body)[1:], header)


def _canonical(value: Any) -> bytes:
    return canonical.dumps(value, NESTING_CEILING, BYTES_CEILING)
