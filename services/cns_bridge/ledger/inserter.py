"""Adds entries to the index under the graph's rules, inside the caller's transaction.

A packet whose id nothing has mentioned can break no rule, so nearly all are inserted in bulk. The rest
are taken one at a time. The result depends on the journal's order alone, so a rebuild repeats it.
"""

import json
import sqlite3
from typing import Any

from cns_bridge.contracts.schemas import EDGE_SCHEMA
from cns_bridge.ledger.bundles import Bundles
from cns_bridge.ledger.dag import CycleError, smaller_side
from cns_bridge.ledger.entries import COLUMNS, Edge, Entry, Node, decision_in, edge_in, storable
from cns_bridge.ledger.labels import LABELS

_ADD_NODE = f"INSERT INTO nodes ({COLUMNS}) VALUES ({', '.join('?' * len(Node._fields))})"
_ADD_EDGE = "INSERT OR IGNORE INTO edges VALUES (?, ?, ?, ?, ?)"
_MENTIONED = """
    SELECT value FROM json_each(?)
    WHERE EXISTS (SELECT 1 FROM nodes WHERE id = value) OR EXISTS (SELECT 1 FROM edges WHERE source = value)
"""
LAST_SEQ = "SELECT coalesce((SELECT seq FROM sqlite_sequence), 0)"  # that node may be in a bundle
_WORDS, _WORDS_OF = "rowid, message, data, spelt, labels", f"seq, message, data, spelt, {LABELS} FROM nodes"
# Each wants a WHERE. The table `words` keeps no text, so it must be told again what it is to drop.
ADD_WORDS = f"INSERT INTO words ({_WORDS}) SELECT {_WORDS_OF}"
DROP_WORDS = f"INSERT INTO words (words, {_WORDS}) SELECT 'delete', {_WORDS_OF}"


def find(db: sqlite3.Connection, node_id: str) -> Node | None:
    rows = db.execute(f"SELECT {COLUMNS} FROM nodes WHERE id = ?", (node_id,)).fetchall()
    if rows:
        return Node(*rows[0])
    bundled = Bundles(db).find(node_id)
    return bundled[1] if bundled else None


class Inserter:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._bundles = db, Bundles(db)
        self._has_twins = bool(db.execute("SELECT 1 FROM twins LIMIT 1").fetchall())
        self._mentioned: set[str] = set()
        self._nodes: list[tuple[Any, ...]] = []
        self._edges: list[tuple[str, str, str, float, int]] = []

    def add(self, entries: list[Entry]) -> None:
        db, nodes, edges, mentioned = self._db, self._nodes, self._edges, self._mentioned
        ((last,),) = db.execute(LAST_SEQ)
        ids = json.dumps([row[0] for row, _, _ in entries], ensure_ascii=False)
        mentioned.update(node_id for (node_id,) in db.execute(_MENTIONED, (ids,)))
        mentioned.update(self._bundles.maybe_among(ids))
        for row, causes, request in entries:
            node_id = row[0]
            if causes:
                if self._has_twins:
                    causes = self._as_meant(Node(*row), causes)
                mentioned.update(causes)
            if request is None and node_id not in mentioned:
                mentioned.add(node_id)
                nodes.append(row)
                for cause in causes:
                    edges.append((cause, node_id, causes[cause], 1.0, row[1]))
                continue
            self._flush()
            if request is None:
                self._add_packet(Node(*row), causes)
            else:
                self._add_request(Node(*row), causes, request)
        self._flush()
        db.execute(f"{ADD_WORDS} WHERE seq > ?", (last,))

    def add_copies(self, further: dict[tuple[str, str], list[str]]) -> None:
        """Those made after their packet's batch, by its id and its sender."""
        db, ids = self._db, json.dumps([node_id for node_id, _ in further], ensure_ascii=False)
        self._bundles.put_back(self._bundles.maybe_among(ids))
        these = "WHERE seq IN (SELECT seq FROM json_each(?) JOIN nodes ON nodes.id = value)"
        db.execute(f"{DROP_WORDS} {these}", (ids,))
        db.executemany(
            "UPDATE nodes SET copies = trim(copies || ' ' || ?) WHERE id = ? AND agent = ?",
            ((" ".join(copies), *packet) for packet, copies in further.items()),
        )
        db.execute(f"{ADD_WORDS} {these}", (ids,))

    def replace_content(self, packet: Node, decision_id: object) -> None:
        """Of a packet that is on record, under its own id or a twin's, and of the decision that it recorded."""
        self._bundles.put_back([packet.id])
        twin = f"{packet.id}@{packet.agent}"
        these = "WHERE id IN (?, ?, ?) AND agent = ? AND batch = ?"
        key = packet.id, twin, storable(str(decision_id or packet.id)), packet.agent, packet.batch
        self._db.execute(f"{DROP_WORDS} {these}", key)
        content = packet.message, packet.data, packet.spelt
        self._db.execute(f"UPDATE nodes SET message = ?, data = ?, spelt = ? {these}", (*content, *key))
        self._db.execute(f"{ADD_WORDS} {these}", key)
        self._db.execute(
            "UPDATE verdicts SET reason = ? WHERE id = ? AND origin = ? AND reason IS NOT NULL",
            (packet.message, packet.id, packet.agent),
        )

    def _flush(self) -> None:
        self._db.executemany(_ADD_NODE, self._nodes)
        self._db.executemany(_ADD_EDGE, self._edges)
        self._nodes.clear()
        self._edges.clear()

    def _as_meant(self, node: Node, causes: dict[str, str]) -> dict[str, str]:
        """Where packets share an id, a cause means the one that this packet's recipient or sender sent."""
        query = "SELECT node FROM twins WHERE id = ? AND origin IN (?, ?)"
        meant = {}
        for cause, edge_type in causes.items():
            sender = "" if edge_type in ("answered", "reported") else node.agent
            twins = self._db.execute(query, (cause, node.destination, sender)).fetchall()
            meant[twins[0][0] if twins else cause] = edge_type
        return meant

    def _add_packet(self, node: Node, causes: dict[str, str]) -> None:
        """A packet was routed whatever the graph thinks of it, so it is kept, with a note of what was not."""
        notes = []
        if first := find(self._db, node.id):
            twin = f"{node.id}@{node.agent}"
            while find(self._db, twin):
                twin += "+"
            self._db.execute(
                "INSERT OR REPLACE INTO twins VALUES (?, ?, ?, ?)", (node.id, node.agent, twin, node.batch)
            )
            notes.append(f"its id {node.id!r:.80} was already used by {first.agent}")
            node, self._has_twins = node._replace(id=twin), True
        for cause, edge_type in causes.items():
            try:
                self._link(Edge(cause, node.id, edge_type), node.batch)
            except CycleError as error:
                notes.append(f"refused: {error}")
        self._insert(node._replace(note="; ".join(notes[:5])))

    def _add_request(self, packet: Node, causes: dict[str, str], data: dict[str, Any]) -> None:
        """All that the packet asks for is added, or none of it. The verdict waits for the service to send."""
        reason = None
        self._db.execute("SAVEPOINT request")
        try:
            if packet.schema == EDGE_SCHEMA:
                self._link(edge_in(data), packet.batch)
                self._add_packet(packet, {})
            else:
                self._add_decision(packet, decision_in(packet, data), causes)
        except ValueError as error:
            self._db.execute("ROLLBACK TO request")
            reason = str(error)
            self._add_packet(packet._replace(record="refusal", kind="refused", message=reason), {})
        self._db.execute("RELEASE request")
        self._db.execute(
            "INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?)",
            (packet.id, packet.agent, reason, packet.batch),
        )

    def _add_decision(self, packet: Node, decision: Node, causes: dict[str, str]) -> None:
        first = find(self._db, decision.id)
        if first is None:
            for cause, edge_type in causes.items():
                self._link(Edge(cause, decision.id, edge_type), packet.batch)
            self._insert(decision)
        elif _content(first) != _content(decision):
            raise ValueError(
                f"the id {decision.id!r:.80} is already used by another node, from {first.agent}"
            )
        if decision.id != packet.id:
            self._add_packet(packet._replace(message="recorded a decision", data="{}", spelt=""), {})

    def _insert(self, node: Node) -> None:
        self._db.execute(_ADD_NODE, node)
        self._mentioned.add(node.id)

    def _link(self, edge: Edge, batch: int) -> None:
        db = self._db
        smaller_side(
            edge.source,
            edge.target,
            lambda node: [one for (one,) in db.execute("SELECT source FROM edges WHERE target = ?", (node,))],
            lambda node: [one for (one,) in db.execute("SELECT target FROM edges WHERE source = ?", (node,))],
        )
        self._bundles.put_back([edge.target])
        db.execute(_ADD_EDGE, (*edge, batch))
        self._mentioned.add(edge.source)


def _content(node: Node) -> tuple[str, ...]:
    return node.record, node.agent, node.message, node.data
