"""The story around one node: its causes, its consequences, and whatever else its causes led to."""

import json
import sqlite3
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.errors import CnsError
from cns_bridge.ledger.bundles import Bundles
from cns_bridge.ledger.causes import ERROR_KINDS
from cns_bridge.ledger.entries import Edge, Node, storable
from cns_bridge.ledger.inserter import find
from cns_bridge.ledger.locator import Locator, overall
from cns_bridge.protocol.names import LOOSE_SCHEMA
from cns_bridge.protocol.text import error_line, one_line

DEFAULT_LIMIT = 500
_EDGES_A_NODE = 4
_SHARE_FOR_EFFECTS = 5  # a fifth, so that a long story can be followed forwards too
_EDGES_INTO = "SELECT source, target, type FROM edges WHERE target = ? LIMIT ?"
# Oldest first, so that a cut takes the last of many replies, and not some from among them.
_EDGES_FROM = """
    SELECT * FROM (SELECT source, target, type FROM edges WHERE source = ? LIMIT ?)
    ORDER BY (SELECT seq FROM nodes WHERE id = target) NULLS LAST
"""
# A bounce that names no dead letter, such as a dismissal, is an answer like any other.
_EFFECTS = """
    SELECT DISTINCT agent, CASE WHEN kind = 'bounce' AND instr(data, '"dead_letter":null') THEN 'response' ELSE kind END
    FROM edges JOIN nodes ON nodes.id = target WHERE source = ?
"""
_STARTING_WITH = (
    "SELECT id FROM nodes WHERE id >= ? AND id < ? ORDER BY id LIMIT 2",
    "SELECT DISTINCT source FROM edges WHERE source >= ? AND source < ? ORDER BY source LIMIT 2",
)


class UnknownId(CnsError, ValueError):
    pass


def describe(node: Node) -> dict[str, Any]:
    """The keys that traces, searches and exports have in common."""
    shortened = error_line if node.kind in ERROR_KINDS else one_line
    data = node.data if node.data != "{}" else ""
    if not node.message and "\\u" in data:  # letters beyond ASCII are stored as escapes
        data = json.dumps(json.loads(data), ensure_ascii=False, separators=(",", ":"))
    first_file = node.spelt.partition("\n")[0]  # with no message and no data, it has only attachments' names
    return {
        "id": node.id,
        "agent": node.agent,
        "kind": node.kind,
        "summary": shortened(node.message or data or first_file, 200),
        "record": node.record,
        "time": datetime.fromtimestamp(node.time, UTC).isoformat(timespec="microseconds"),
        "to": node.destination if node.record == "packet" else None,
        "intent": node.intent or None,
        "schema": node.schema[:200] or None,
        "verified": node.schema != LOOSE_SCHEMA,
        "note": node.note or None,
        "thread": node.thread or None,
        "topic": node.topic or None,
    }


def in_full(node: Node) -> dict[str, Any]:
    return {**describe(node), "batch": node.batch, "message": node.message, "data": json.loads(node.data)}


def resolve(db: sqlite3.Connection, prefix: str) -> str:
    """The id that is `prefix`, or is the only one to start with it. It may be known only as a cause."""
    prefix = storable(prefix)
    if prefix and find(db, prefix):
        return prefix
    bounds = prefix, prefix + "\U0010ffff"
    found = {one for query in _STARTING_WITH for (one,) in db.execute(query, bounds)}
    ids = sorted(found.union(Bundles(db).ids_starting(prefix, 2))) if prefix else []
    if not ids:
        raise UnknownId(
            f"no id on record starts with {prefix!r:.80}; it may have been pruned, or dropped as an old "
            "reading, or else look for it with 'cns ledger search'"
        )
    if ids[0] != prefix and not all(one == ids[0] or one.startswith(f"{ids[0]}@") for one in ids):
        raise UnknownId(
            f"{prefix!r:.80} is ambiguous: {ids[0]:.80} and {ids[1]:.80} start with it; give more of it"
        )
    return str(ids[0])


def resolve_for(db: sqlite3.Connection, prefix: str, asker: str) -> str:
    """An agent may shorten only the id of something it took part in, or it could guess its way to all mail."""
    with suppress(UnknownId):
        found = resolve(db, prefix)
        node = find(db, found)
        if found == storable(prefix) or (node and (node.agent == asker or f" {asker}/" in f" {node.copies}")):
            return found
    raise UnknownId(
        f"no id on record is {prefix!r:.80}, or starts with it and is yours alone; give the whole id"
    )


class _Walk:
    def __init__(self, db: sqlite3.Connection, start: str, limit: int) -> None:
        self._db, self._limit = db, limit
        self.ids = {start: None}
        self.edges: dict[Edge, None] = {}
        self.left_out: set[Edge] = set()

    def spread(self, starts: list[str], query: str, limit: int) -> list[str]:
        """Adds what can be reached from `starts`, nearest first, and returns them with what was added."""
        queue = list(starts)
        for node in queue:
            rows = self._db.execute(query, (node, _EDGES_A_NODE * self._limit + 1)).fetchall()
            for edge in (Edge(*row) for row in rows):
                other = edge.target if edge.source == node else edge.source
                if edge in self.edges:
                    continue
                if len(self.edges) >= _EDGES_A_NODE * self._limit or (
                    other not in self.ids and len(self.ids) >= limit
                ):
                    self.left_out.add(edge)
                    continue
                self.edges[edge] = None
                self.left_out.discard(edge)
                if other not in self.ids:
                    self.ids[other] = None
                    queue.append(other)
        return queue


def trace(
    db: sqlite3.Connection, home: Home, prefix: str, limit: int = DEFAULT_LIMIT, copies: int | None = None
) -> dict[str, Any]:
    """At most `limit` nodes, oldest first. Causes have the first call on most, and `truncated` tells of a cut.

    A node has `more_before` if a cause of it was cut off, and `more_after` if a consequence was.
    With `copies`, only that many of each packet's are looked for, since each is in another mailbox.
    """
    with db:
        db.execute("BEGIN")
        start = resolve(db, prefix)
        walk = _Walk(db, start, limit)
        nearest = walk.spread([start], _EDGES_INTO, limit - limit // _SHARE_FOR_EFFECTS)
        walk.spread([start], _EDGES_FROM, limit)
        _, *causes = walk.spread(nearest, _EDGES_INTO, limit)
        walk.spread(causes, _EDGES_FROM, limit)
        nodes = {node_id: node for node_id in walk.ids if (node := find(db, node_id))}
        twins = [one for (one,) in db.execute("SELECT node FROM twins WHERE id = ? LIMIT 100", (start,))]
        # Not from the walk, whose limit may have cut off the bounce that tells what became of a packet.
        caused = {node_id: set(db.execute(_EFFECTS, (node_id,))) for node_id in nodes}
    effects: dict[str, list[Node]] = defaultdict(list)
    for edge in walk.edges:
        if edge.target in nodes:
            effects[edge.source].append(nodes[edge.target])
    locator, reserved = Locator(home, copies), home.registry.reservations()
    absent = [_absent(node_id, effects[node_id]) for node_id in walk.ids if node_id not in nodes]
    in_order = sorted(nodes.values(), key=lambda node: (node.batch, _first_stamp(node)))
    steps = absent + [_located(node, caused[node.id], locator, reserved) for node in in_order]
    cut_before, cut_after = {edge.target for edge in walk.left_out}, {edge.source for edge in walk.left_out}
    return {
        "id": start,
        "nodes": [
            {**step, "more_before": step["id"] in cut_before, "more_after": step["id"] in cut_after}
            for step in steps
        ],
        "edges": [
            {
                "source": source,
                "target": target,
                "type": edge_type,
                "seconds": _between(nodes, source, target),
            }
            for source, target, edge_type, _ in walk.edges
        ],
        "truncated": bool(walk.left_out),
        "same_id": twins,
    }


def _between(nodes: dict[str, Node], source: str, target: str) -> float | None:
    return round(nodes[target].time - nodes[source].time, 6) if source in nodes and target in nodes else None


def _located(
    node: Node, effects: set[tuple[str, str]], locator: Locator, reserved: Reservations
) -> dict[str, Any]:
    if node.record != "packet":
        return {**describe(node), "state": None, "copies": {}}
    copies = locator.of(node, effects)
    state = overall(node, copies)
    leaves_for = [name for name in copies if reserved.peer_of(name)]
    crossing = {"leaves_for": leaves_for, "came_from": reserved.peer_of(node.agent)}
    return {**describe(node), "state": state, "copies": copies, **crossing}


def _absent(node_id: str, effects: list[Node]) -> dict[str, Any]:
    """An id that others name, but under which nothing was routed or recorded."""
    refusal = next((effect for effect in effects if effect.record == "refusal"), None)
    summary = "never routed" if refusal else "not on record: pruned, dropped, or yet to arrive"
    node = Node(
        node_id,
        0,
        0,
        "absent",
        refusal.agent if refusal else "",
        "",
        "",
        "unknown",
        "",
        summary,
        "{}",
        "",
        "",
        "",
    )
    return {
        **describe(node),
        "time": None,
        "verified": False,
        "state": "dead" if refusal else None,
        "copies": {},
    }


def _first_stamp(node: Node) -> int:
    stem = Stem.parse(node.copies.partition("/")[2].partition(" ")[0])
    return stem.stamp if stem else 0
