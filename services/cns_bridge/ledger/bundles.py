"""Publications' nodes, compressed a few hundred together. A row for each would be three times the journal's size.

A node is in the table `nodes` or in one bundle, under the same `seq`, so the full-text index leads to either.
What would change a bundled node first puts it back in `nodes`. One that an edge leads to is never bundled.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import msgpack

from cns_bridge.ledger.entries import COLUMNS, Node

SCHEMA = """
    CREATE TABLE bundles (first INTEGER PRIMARY KEY, last, first_batch, last_batch, since, until, nodes BLOB);
    CREATE INDEX bundles_in_brief ON bundles (first_batch, last_batch, since, until, last);
    CREATE TABLE bundled (key BLOB, seq INTEGER, PRIMARY KEY (key, seq)) WITHOUT ROWID;
    CREATE INDEX publications ON nodes (batch) WHERE topic != '';
"""
MOST_NODES, _MOST_BYTES = 256, 128 << 10
_START = 6  # bytes of an id that its key begins with
_LOOSE = f"""
    SELECT seq, {COLUMNS} FROM nodes NOT INDEXED WHERE seq > ? AND topic != '' AND record = 'packet' AND note = ''
    AND NOT EXISTS (SELECT 1 FROM edges WHERE target = id) ORDER BY seq
"""

Bundle = dict[int, Node]  # by seq, in order


def key_of(node_id: str) -> bytes:
    """The id's start, by which a shortened id is found, and a hash of it all. Two ids may share one."""
    text = node_id.encode()
    return text[:_START].ljust(_START, b"\0") + zlib.crc32(text).to_bytes(4)


class Bundles:
    """For one piece of work, since it remembers the last bundle that it read. Changes need a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._first = 0
        self._bundle: Bundle = {}

    def at(self, seq: int) -> Node | None:
        if seq not in self._bundle:
            query = "SELECT max(first) FROM bundles WHERE first <= ?"
            ((self._first,),) = self._db.execute(query, (seq,))
            self._bundle = self.read(self._first)
        return self._bundle.get(seq)

    def find(self, node_id: str) -> tuple[int, Node] | None:
        for (seq,) in self._db.execute(
            "SELECT seq FROM bundled WHERE key = ?", (key_of(node_id),)
        ).fetchall():
            if (node := self.at(seq)) and node.id == node_id:
                return seq, node
        return None

    def maybe_among(self, ids: str) -> list[str]:
        """Those of a JSON list of ids whose key a bundled node has. The connection needs the function `key_of`."""
        if not self._db.execute("SELECT 1 FROM bundled LIMIT 1").fetchall():
            return []
        query = "SELECT value FROM json_each(?) CROSS JOIN bundled ON bundled.key = key_of(value)"
        return [node_id for (node_id,) in self._db.execute(query, (ids,))]

    def ids_starting(self, prefix: str, count: int) -> list[str]:
        start = prefix.encode()[:_START]
        query = "SELECT seq FROM bundled WHERE key BETWEEN ? AND ?"
        if len(prefix.encode()) > _START:  # many may then be read in vain, so each bundle is read only once
            query += " ORDER BY seq"
        nodes = (
            self.at(seq) for (seq,) in self._db.execute(query, (start, start.ljust(_START + 4, b"\xff")))
        )
        return list(islice((node.id for node in nodes if node and node.id.startswith(prefix)), count))

    def during(self, since: float, until: float) -> list[tuple[int, int]]:
        """The first and last seq of each bundle that may have nodes of that time, oldest first."""
        query = "SELECT first, last FROM bundles WHERE until >= ? AND since < ?"
        return sorted(self._db.execute(query, (since, until)))

    def nodes_during(self, since: float, until: float) -> Iterator[Node]:
        for first, _ in self.during(since, until):
            yield from (node for node in self.read(first).values() if since <= node.time < until)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM bundled").fetchall()[0][0])

    def of_batches(self, first: int, last: int) -> list[int]:
        query = "SELECT first FROM bundles WHERE first_batch <= ? AND last_batch >= ?"
        return sorted(seq for (seq,) in self._db.execute(query, (last, first)))

    def read(self, first: int) -> Bundle:
        for (packed,) in self._db.execute("SELECT nodes FROM bundles WHERE first = ?", (first,)).fetchall():
            try:
                seqs, *columns = msgpack.unpackb(zlib.decompress(packed))
            except (zlib.error, TypeError) as error:
                raise sqlite3.DatabaseError(f"the bundle at node {first} is damaged: {error}") from None
            return dict(zip(seqs, map(Node._make, zip(*columns, strict=True)), strict=True))
        return {}

    def gather(self, after: int) -> None:
        """Bundles the publications whose seq is above `after`. No bundle may have one that is."""
        while bundle := self._loose_after(after):
            self._write(bundle)
            keys = sorted((key_of(node.id), seq) for seq, node in bundle.items())
            self._db.executemany("INSERT INTO bundled VALUES (?, ?)", keys)
            self._db.executemany("DELETE FROM nodes WHERE seq = ?", ((seq,) for seq in bundle))
            after = max(bundle)

    def put_back(self, node_ids: Iterable[str]) -> None:
        for node_id in node_ids:
            if found := self.find(node_id):
                self.put_back_from(self._first, found[1].__eq__)

    def put_back_from(self, first: int, is_wanted: Callable[[Node], bool]) -> None:
        bundle = self.read(first)
        wanted = {seq: bundle.pop(seq) for seq, node in list(bundle.items()) if is_wanted(node)}
        if not wanted:
            return
        self._bundle = {}
        self._db.execute("DELETE FROM bundles WHERE first = ?", (first,))
        if bundle:
            self._write(bundle)
        self._db.executemany(
            "DELETE FROM bundled WHERE key = ? AND seq = ?",
            ((key_of(node.id), seq) for seq, node in wanted.items()),
        )
        self._db.executemany(
            f"INSERT INTO nodes (seq, {COLUMNS}) VALUES (?{', ?' * len(Node._fields)})",
            ((seq, *node) for seq, node in wanted.items()),
        )

    def _loose_after(self, after: int) -> Bundle:
        bundle, size = {}, 0
        for seq, *fields in self._db.execute(f"{_LOOSE} LIMIT {MOST_NODES}", (after,)):
            node = bundle[seq] = Node._make(fields)
            size += len(node.message) + len(node.data)
            if size >= _MOST_BYTES:
                break
        return bundle

    def _write(self, bundle: Bundle) -> None:
        """By columns, which compress better than rows."""
        packed = zlib.compress(msgpack.packb([list(bundle), *zip(*bundle.values(), strict=True)]))
        batches, times = [node.batch for node in bundle.values()], [node.time for node in bundle.values()]
        row = min(bundle), max(bundle), min(batches), max(batches), min(times), max(times), packed
        self._db.execute("INSERT INTO bundles VALUES (?, ?, ?, ?, ?, ?, ?)", row)
