"""Turns journal records into the index's nodes. No I/O. This runs for every packet, so it does little."""

from typing import Any, NamedTuple

from cns_bridge._native import canonical, parser
from cns_bridge.bus.journal import Record
from cns_bridge.client.verbs.ledger import LEDGER
from cns_bridge.contracts.jobs import NEWS, updates_in
from cns_bridge.contracts.schemas import (
    DECISION_SCHEMA,
    EDGE_SCHEMA,
    MEMORY_SCHEMAS,
    RECORDED_SCHEMA,
    TRACE_SCHEMA,
)
from cns_bridge.ledger.causes import MAX_CAUSES, MAX_ID_LENGTH, causes_of, is_id, kind_of
from cns_bridge.ledger.nodes import check_number
from cns_bridge.ledger.words import respelt
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import BYTES_CEILING, NESTING_CEILING

_DATA_STARTS = len(b'{"body":{"data":')
_MAX_TYPE_LENGTH = 100

NEVER_MADE = "expired"


class Node(NamedTuple):
    """A row of the table `nodes`. `record` is "packet", "decision" or "refusal".

    `data` is JSON, without the envelope. `spelt` has the words that a search would miss in it and in the
    message: those behind JSON's escapes, and those that touch a script without spaces. It also has the
    names of attachments.
    `copies` is "AGENT/STEM" for each recipient, separated by spaces. One that had no room has no stem,
    and one that had expired before it was routed has NEVER_MADE.
    """

    id: str
    batch: int
    time: float
    record: str
    agent: str
    destination: str
    intent: str
    kind: str
    schema: str
    message: str
    data: str
    spelt: str
    copies: str
    note: str
    thread: str = ""
    topic: str = ""


COLUMNS = ", ".join(Node._fields)


class Edge(NamedTuple):
    source: str
    target: str
    type: str
    weight: float = 1.0


# A node's fields as a plain tuple, which is quicker to make; its causes; and its data if it is a request.
Entry = tuple[tuple[Any, ...], dict[str, str], dict[str, Any] | None]


def storable(text: str) -> str:
    """SQLite takes no lone surrogate, and its functions stop at a NUL."""
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00")


def copies_in(record: Record) -> list[str]:
    copies = list(map("/".join, record["copies"]))
    if "dropped" in record:
        copies += [f"{agent}/" for agent in record["dropped"]]
    if "expired" in record:
        copies += [f"{agent}/{NEVER_MADE}" for agent in record["expired"]]
    return copies


def names_of_attachments(data: dict[str, Any]) -> str:
    return storable("\n".join(file["name"] for file in envelope.listed(data)))


def routed_entry(record: Record, batch: int, time: float) -> Entry:
    payload = record["packet"]
    document = parser.loads(payload, NESTING_CEILING)
    header, body = document["header"], document["body"]
    node_id, origin, destination, intent = (
        record["id"],
        record["origin"],
        header["destination_id"],
        header["intent"],
    )
    schema, message, data = body["schema"] or "", body["message"], body["data"]
    causes = causes_of(intent, header["correlation_id"], schema, data)
    thread = topic = files = ""
    if envelope.KEY in data:
        files = names_of_attachments(data) if b'"attachments":' in payload else ""
        fields, data = envelope.of(data), envelope.without(data)
        thread = storable(str(fields.get("thread", "")))  # 1.0 routed whatever stood under the key
        topic = storable(str(fields.get("topic") or fields.get("publish", "")))
        if fields.get("update") == NEWS and not message:
            message = "".join(piece for _, piece in updates_in(data, message))
        text = canonical.dumps(data, NESTING_CEILING, BYTES_CEILING).decode()
    else:  # the payload is canonical: `data` comes first, and no later member can hold this text unescaped
        text = payload[_DATA_STARTS : payload.rfind(b',"encoding":')].decode() if data else "{}"
    spelt, request = "", None
    if b"\\" in payload:
        node_id, schema, message = storable(node_id), storable(schema), storable(message)
        causes = {storable(cause): edge_type for cause, edge_type in causes.items()}
        if "\\" in text:
            spelt = storable(_escaped_texts(data))
        if not (message.isascii() and spelt.isascii()):
            spelt = f"{spelt}\n{respelt(spelt)}\n{respelt(message)}".strip()
    if files:
        spelt = f"{spelt}\n{files}\n{respelt(files)}".strip()
    if schema:
        if destination == LEDGER and schema in (DECISION_SCHEMA, EDGE_SCHEMA):
            request = data
        elif schema in MEMORY_SCHEMAS:  # any agent may ask for a trace, but a memory is its owner's alone
            message, text, spelt = "(memory)", "{}", ""
        elif origin == LEDGER and schema in (RECORDED_SCHEMA, TRACE_SCHEMA):
            # The ledger's own answers would otherwise turn up in searches, and in the stories that they are about.
            causes, message = (causes, "a trace") if schema == TRACE_SCHEMA else ({}, message)
            text, spelt = "{}", ""
    copies = " ".join(copies_in(record))
    kind = kind_of(intent, schema, data)
    row = (
        node_id,
        batch,
        time,
        "packet",
        origin,
        destination,
        intent,
        kind,
        schema,
        message,
        text,
        spelt,
        copies,
        "",
        thread,
        topic,
    )
    return row, causes, request


def refused_entry(record: Record, batch: int, time: float) -> Entry:
    agent, reason = record["agent"], storable(record["reason"])
    spelt = respelt(reason)
    node = Node(
        record["id"], batch, time, "refusal", agent, "", "", "refused", "", reason, "{}", spelt, "", ""
    )
    return node, {storable(record["dead_letter"]): "refused"}, None


def decision_in(packet: Node, data: dict[str, Any]) -> Node:
    """The node that a `cns/decision/v1` packet asks for. Raises ValueError."""
    check_number("confidence", data.get("confidence", 1.0), 0, 1)
    causes = data.get("caused_by") or []
    if not (
        is_id(causes) or (isinstance(causes, list) and len(causes) <= MAX_CAUSES and all(map(is_id, causes)))
    ):
        raise ValueError(f"caused_by must be a list of at most {MAX_CAUSES} ids")
    node_id = _text(data, "node_id", MAX_ID_LENGTH, packet.id)
    return packet._replace(id=node_id, record="decision", kind=_text(data, "decision_type", _MAX_TYPE_LENGTH))


def edge_in(data: dict[str, Any]) -> Edge:
    """The edge that a `cns/edge/v1` packet asks for. Raises ValueError."""
    check_number("weight", weight := data.get("weight", 1.0))
    source, target = _text(data, "source", MAX_ID_LENGTH), _text(data, "target", MAX_ID_LENGTH)
    return Edge(source, target, _text(data, "type", _MAX_TYPE_LENGTH, "caused"), float(weight))


def _text(data: dict[str, Any], name: str, limit: int, default: str | None = None) -> str:
    value = default if data.get(name) is None else data[name]
    if not (isinstance(value, str) and 0 < len(value) <= limit):
        raise ValueError(f"{name} must be text of 1 to {limit} characters, not {value!r:.80}")
    return storable(value)


def _escaped_texts(data: Any) -> str:
    texts, pending = [], [data]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += (*value, *value.values())
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str) and not (value.isascii() and value.isprintable()):
            texts.append(value)
    return "\n".join(texts)
