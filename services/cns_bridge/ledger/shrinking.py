"""Takes out of the index what has left the journal, a part at a time, inside the caller's transaction."""

import sqlite3
from collections.abc import Iterable

from cns_bridge.bus.journal import Batch
from cns_bridge.ledger.bundles import Bundles
from cns_bridge.ledger.entries import storable
from cns_bridge.ledger.inserter import DROP_WORDS

_NODES_AT_ONCE, _BUNDLES_AT_ONCE = 20_000, 32


def drop_pruned(db: sqlite3.Connection, pruned: int) -> bool:
    """Up to that batch. Says whether all is done."""
    bundles = Bundles(db)
    for first in bundles.of_batches(0, pruned)[:_BUNDLES_AT_ONCE]:
        bundles.put_back_from(first, lambda node: node.batch <= pruned)
    ((last,),) = db.execute(
        "SELECT max(seq) FROM (SELECT seq, batch FROM nodes ORDER BY seq LIMIT ?) WHERE batch <= ?",
        (_NODES_AT_ONCE, pruned),
    )
    if last is None:
        for table in ("edges", "twins", "verdicts"):
            db.execute(f"DELETE FROM {table} WHERE batch <= ?", (pruned,))
    else:
        db.execute(f"{DROP_WORDS} WHERE seq <= ?", (last,))
        db.execute("DELETE FROM nodes WHERE seq <= ?", (last,))
    return last is None


def drop_readings(db: sqlite3.Connection, batches: Iterable[Batch], done: int, goal: int) -> int:
    """`batches` are those after `done`. Publications that they lack go. Returns the batch that it reached."""
    kept: set[tuple[int, str]] = set()
    reached, work, has_dropped = goal, 0, False
    for batch in batches:
        for record in batch.records:
            if record["event"] == "routed":
                node_id = storable(record["id"])
                kept.update(
                    (batch.number, one.rstrip("+")) for one in (node_id, f"{node_id}@{record['origin']}")
                )
        work += len(batch.records) + batch.dropped
        has_dropped |= bool(batch.dropped)
        if batch.number >= goal or work >= _NODES_AT_ONCE:
            reached = batch.number
            break

    def is_gone(batch: int, node_id: str) -> bool:
        return done < batch <= reached and (batch, node_id.rstrip("+")) not in kept

    if has_dropped:
        bundles = Bundles(db)
        for first in bundles.of_batches(done + 1, reached):
            bundles.put_back_from(first, lambda node: is_gone(node.batch, node.id))
        query = "SELECT seq, batch, id FROM nodes WHERE topic != '' AND batch > ? AND batch <= ? AND record = 'packet'"
        gone = [seq for seq, *node in db.execute(query, (done, reached)) if is_gone(*node)]
        _delete(db, gone)
    return reached


def _delete(db: sqlite3.Connection, seqs: list[int]) -> None:
    these, values = "WHERE seq IN (SELECT value FROM json_each(?))", (str(seqs),)
    db.execute(f"{DROP_WORDS} {these}", values)
    db.execute(f"DELETE FROM edges WHERE target IN (SELECT id FROM nodes {these})", values)
    db.execute(f"DELETE FROM twins WHERE node IN (SELECT id FROM nodes {these})", values)
    db.execute(f"DELETE FROM nodes {these}", values)
