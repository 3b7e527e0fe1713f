"""Which readings are part of a story that has mail in it, and so are never dropped."""

import sqlite3
from collections import defaultdict

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Cursor, Follower, Record
from cns_bridge.ledger.entries import routed_entry, storable
from cns_bridge.ledger.inserter import find

_EFFECTS = """
    SELECT target, coalesce(topic, '') != '' FROM edges LEFT JOIN nodes ON id = target WHERE source = ?
"""


def may_have_causes(record: Record) -> bool:
    """Without parsing the packet."""
    return b'"cause' in record["packet"] or b'"correlation_id":"' in record["packet"]


def _causes(record: Record) -> list[str]:
    if not may_have_causes(record) and b'"source"' not in record["packet"]:
        return []
    _, causes, request = routed_entry(record, 0, 0.0)
    return [*causes, storable(str(request["source"]))] if request and "source" in request else list(causes)


class Stories:
    """The graph as the index has it, with what the journal has gained since. On a full disk that may be all."""

    def __init__(self, home: Home, db: sqlite3.Connection) -> None:
        self._db = db
        self._newer_effects: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        self._newer_mail: set[str] = set()
        (indexed,) = db.execute("SELECT segment, offset, number, mac FROM progress")
        for batch in Follower(home, Cursor(*indexed)).read():
            for record in batch.records:
                if record["event"] == "routed":
                    self._take_in(record)

    def kept_among(self, readings: list[Record]) -> list[Record]:
        """Those that led to mail, and the first that each piece of mail led to, such as an action's own."""
        kept = []
        seen: set[str] = set()
        for record in readings:
            causes = [cause for cause in _causes(record) if cause not in seen]
            seen.update(causes)
            node_id = storable(record["id"])
            if any(map(self._is_mail, causes)) or self._leads_to_mail(
                node_id, f"{node_id}@{record['origin']}"
            ):
                kept.append(record)
        return kept

    def _take_in(self, record: Record) -> None:
        node_id, is_publication = storable(record["id"]), "topic" in record
        if not is_publication:
            self._newer_mail.add(node_id)
        for cause in _causes(record):
            self._newer_effects[cause].append((node_id, is_publication))

    def _is_mail(self, node_id: str) -> bool:
        node = find(self._db, node_id)
        return not node.topic if node else node_id in self._newer_mail

    def _leads_to_mail(self, *node_ids: str) -> bool:
        """Directly, or by way of other publications."""
        pending, seen = list(node_ids), set(node_ids)
        while pending:
            source = pending.pop()
            effects = [*self._db.execute(_EFFECTS, (source,)), *self._newer_effects.get(source, ())]
            for target, is_publication in effects:
                if not is_publication:
                    return True
                if target not in seen:
                    seen.add(target)
                    pending.append(target)
        return False
