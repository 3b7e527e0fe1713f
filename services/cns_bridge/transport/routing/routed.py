"""Which packets have been routed, in bounded memory: mail for all time, and readings while their history lasts.

The journal is the truth. This is its index in SQLite, plus the keys of the last few batches in memory;
those are read back from the journal after a crash, and everything is if the file is lost. The keys of
pruned batches are kept beside the journal for that.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from operator import itemgetter
from typing import NamedTuple

from cns_bridge._native.ids import IdFilter, key_of
from cns_bridge.bus.fs.database import DamagedError, Format, open_database, remove_database, reporting
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Cursor, Follower, Record
from cns_bridge.bus.journal.checkpoint import Pruned

log = logging.getLogger(__name__)

SAVE_EVERY = 512
_MOST_LOG_PAGES = 4000
# Small pages: keys are random, so nearly every insert rewrites a page of its own.
_PRAGMAS = """
    PRAGMA page_size = 1024;
    PRAGMA auto_vacuum = FULL;
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = {log_pages};
    PRAGMA cache_size = -4000;
"""
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS routed_v1 (
        id BLOB, origin TEXT, digest INTEGER, depth INTEGER, PRIMARY KEY (id, origin)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS cursor_v1 (one INTEGER PRIMARY KEY, segment, offset, number, mac);
"""
# A reading's key has `batch`, which is no earlier than its own. One without is kept for good.
_READINGS = """
    ALTER TABLE routed_v1 ADD COLUMN batch INTEGER;
    CREATE TABLE forgotten_v1 (batch INTEGER);
    INSERT INTO forgotten_v1 VALUES (0);
"""
_FORGET_AT_ONCE = 128
_FORMAT = Format([_SCHEMA, _READINGS], "rebuilding it from the journal", is_index=True)

Row = tuple[bytes, str, int, int]


class Mark(NamedTuple):
    """`digest` tells a retry from another packet under the same id. `depth` counts the replies before it."""

    digest: int
    depth: int


def rows_of(records: list[Record]) -> list[Row]:
    return [
        (key_of(record["id"]), record["origin"], record["mark"][0], record["mark"][1])
        for record in records
        if "mark" in record
    ]


class Routed:
    """A small `budget` for readings shortens the log, which is otherwise 4 MB, to a tenth of it."""

    def __init__(self, home: Home, budget: int = 0) -> None:
        self._home = home
        self._log_pages = (
            min(_MOST_LOG_PAGES, max(SAVE_EVERY, budget // 10_240)) if budget else _MOST_LOG_PAGES
        )
        self._path = home.state_of("transport") / "routed.sqlite"
        self._recent: dict[str, dict[str, Mark]] = {}
        self._recent_readings: set[tuple[str, str]] = set()
        self._forgotten: list[tuple[bytes, str]] = []
        self._filter = IdFilter(self._keys_after)
        try:
            self._open()
        except DamagedError as error:
            log.error("%s", error)
            remove_database(self._path)
            self._open()

    def _open(self) -> None:
        self._db = open_database(self._path, _FORMAT, _PRAGMAS.format(log_pages=self._log_pages))
        with reporting(self._path, _FORMAT), ExitStack() as undo:
            undo.callback(self.close)  # or its lock would shut out the next start
            rows = self._db.execute("SELECT segment, offset, number, mac FROM cursor_v1").fetchall()
            self.cursor = Cursor(*rows[0]) if rows else Cursor()
            self._filter.read_on()
            undo.pop_all()

    @property
    def unsaved(self) -> int:
        return len(self._recent)

    def catch_up(self) -> None:
        """Reads the batches that were committed after the last `save`."""
        self._take_in_pruned()
        for batch in Follower(self._home, self.cursor).read():
            for record in batch.records:
                self.add_record(record)
            if self.unsaved >= 20 * SAVE_EVERY:
                self.save(batch.end)

    def _take_in_pruned(self) -> None:
        pruned = Pruned(self._home)
        if self.cursor.number >= pruned.end().number > 0:
            return
        for item in pruned.read_keys():
            if not isinstance(item, Batch):
                log.error("%s is damaged from byte %d to %d", pruned.keys_path, item.start, item.stop)
            elif item.number > self.cursor.number:
                with self._db:
                    self._db.execute("BEGIN")
                    keys: list[Row] = item.records[0]["keys"]
                    self._insert([(*row, None) for row in keys])

    def add_record(self, record: Record) -> None:
        if "mark" in record:
            self.add(record["origin"], record["id"], Mark(*record["mark"]))
            if "reading" in record:
                self.note_reading(record)

    def note_reading(self, record: Record) -> None:
        """Its key, which has just been added, may go when its history has."""
        self._recent_readings.add((record["id"], record["origin"]))

    @property
    def forgotten_to(self) -> int:
        return int(self._db.execute("SELECT batch FROM forgotten_v1").fetchall()[0][0])

    def keep_for_good(self, readings: list[Record]) -> None:
        keys = [row[:2] for row in rows_of(readings)]
        self._db.executemany("UPDATE routed_v1 SET batch = NULL WHERE id = ? AND origin = ?", keys)

    def forget_readings(self, batch: int) -> Iterator[None]:
        """Those up to that batch, a few at each step. In the keys' order, so that each page is written once."""
        after = b""
        while keys := self._keys_after(after, _FORGET_AT_ONCE):
            self._db.execute(
                "DELETE FROM routed_v1 WHERE id > ? AND id <= ? AND batch <= ?", (after, keys[-1], batch)
            )
            after = keys[-1]
            yield
        self._db.execute("UPDATE forgotten_v1 SET batch = ?", (batch,))

    def add(self, origin: str, packet_id: str, mark: Mark) -> None:
        self._recent.setdefault(packet_id, {})[origin] = mark

    def forget(self, records: list[Record]) -> None:
        """A packet that comes again after this is routed again."""
        for record in records:
            if (marks := self._recent.get(record["id"])) and marks.pop(record["origin"], None) and not marks:
                del self._recent[record["id"]]
        self._forgotten += [row[:2] for row in rows_of(records)]
        if len(self._forgotten) >= SAVE_EVERY:
            self.save_forgotten()

    def save_forgotten(self) -> None:
        with self._db:
            self._db.execute("BEGIN")
            self._db.executemany("DELETE FROM routed_v1 WHERE id = ? AND origin = ?", self._forgotten)
        self._forgotten.clear()

    def get(self, origin: str, packet_id: str) -> Mark | None:
        if (marks := self._recent.get(packet_id)) and origin in marks:
            return marks[origin]
        if not self._filter.may_hold(key := key_of(packet_id)):
            return None
        query = "SELECT digest, depth FROM routed_v1 WHERE id = ? AND origin = ?"
        rows = self._db.execute(query, (key, origin)).fetchall()
        return Mark(*rows[0]) if rows else None

    def depth_after(self, packet_id: str) -> int:
        """The depth of a packet that answers `packet_id`."""
        if marks := self._recent.get(packet_id):
            return max(mark.depth for mark in marks.values()) + 1
        query = "SELECT coalesce(max(depth), 0) + 1 FROM routed_v1 WHERE id = ?"
        depth: int = self._db.execute(query, (key_of(packet_id),)).fetchall()[0][0]
        return depth

    def save(self, cursor: Cursor) -> None:
        """Every key in memory must belong to a batch committed at or before `cursor`."""
        readings = self._recent_readings
        rows = [
            (
                key_of(packet_id),
                origin,
                digest,
                depth,
                cursor.number if (packet_id, origin) in readings else None,
            )
            for packet_id, marks in self._recent.items()
            for origin, (digest, depth) in marks.items()
        ]
        with self._db:
            self._db.execute("BEGIN")
            self._insert(rows)
            self._db.execute("INSERT OR REPLACE INTO cursor_v1 VALUES (1, ?, ?, ?, ?)", cursor)
        self._recent.clear()
        readings.clear()
        self.cursor = cursor
        self._filter.read_on()

    def _insert(self, rows: list[tuple[bytes, str, int, int, int | None]]) -> None:
        self._filter.add(map(itemgetter(0), rows))
        self._db.executemany("INSERT OR REPLACE INTO routed_v1 VALUES (?, ?, ?, ?, ?)", rows)

    def _keys_after(self, key: bytes, count: int) -> list[bytes]:
        query = "SELECT id FROM routed_v1 WHERE id > ? ORDER BY id LIMIT ?"
        return [found for (found,) in self._db.execute(query, (key, count))]

    def close(self) -> None:
        self._db.close()

    def destroy(self) -> None:
        """Removes a damaged index, so that the next start rebuilds it."""
        self.close()
        remove_database(self._path)
