"""The reflex store's SQLite file, which has one writer and any number of readers: its formats, and the way in.

Reading passes over a row that is not sound, which loading.py names. Any other damage is an error that names the file.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cns_bridge.bus.fs.database import Format, open_database, open_snapshot, reporting
from cns_bridge.pincher import changes
from cns_bridge.pincher.records import (
    ReflexError,
)
from cns_bridge.pincher.rows import (
    Kind,
    cell,
)
from cns_bridge.pincher.templates.syntax import escaped_braces
from cns_bridge.pincher.templates.wordings import with_escapes

Row = Sequence[Any]

_TABLES = """
    CREATE TABLE reflexes (name TEXT PRIMARY KEY, action TEXT, reply TEXT);
    CREATE TABLE examples (
        id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE, reflex TEXT NOT NULL REFERENCES reflexes ON DELETE CASCADE
    );
    CREATE INDEX examples_of ON examples (reflex);
    CREATE TABLE vectors (
        example INTEGER REFERENCES examples ON DELETE CASCADE, embedder TEXT, vector BLOB NOT NULL,
        PRIMARY KEY (example, embedder)
    );
    CREATE TABLE rejections (
        reflex TEXT REFERENCES reflexes ON DELETE CASCADE, key TEXT, text TEXT NOT NULL,
        PRIMARY KEY (reflex, key)
    );
    CREATE TABLE reviews (
        id TEXT PRIMARY KEY, kind TEXT, text TEXT, reflex TEXT, action TEXT, reply TEXT, confidence REAL,
        source TEXT, last_seen REAL, count INTEGER, key TEXT, state TEXT
    );
    CREATE INDEX reviews_of ON reviews (key);
    CREATE INDEX reviews_by_age ON reviews (state, kind, last_seen);
    CREATE TABLE escalations (id TEXT UNIQUE, sender TEXT, stimulus TEXT);
"""


def _with_slots(db: sqlite3.Connection) -> None:
    """Format 2 has lists, slots and recent fires. Braces in format 1 were only text, so they are escaped."""
    db.execute("ALTER TABLE examples ADD COLUMN slots TEXT")
    db.execute("ALTER TABLE reviews ADD COLUMN slots TEXT")
    db.execute("CREATE TABLE entries (list TEXT, key TEXT, spoken TEXT, value TEXT, UNIQUE (list, key))")
    db.execute(
        "CREATE TABLE fires"
        " (id TEXT, text TEXT, reflex TEXT, match TEXT, confidence REAL, sender TEXT, time REAL, slots TEXT)"
    )
    for table, column in (("examples", "text"), ("reflexes", "reply")):
        # Longest first, since "{a}" becomes what may itself be an example that has yet to be escaped.
        query = (
            f"SELECT rowid, {column} FROM {table} WHERE instr({column}, '{{') ORDER BY length({column}) DESC"
        )
        rows = [(escaped_braces(text), row) for row, text in db.execute(query)]
        db.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", rows)


_REFUSALS = """
    CREATE TABLE refusals (
        reflex TEXT REFERENCES reflexes ON DELETE CASCADE, key TEXT, times INTEGER, UNIQUE (reflex, key)
    );
"""


def _with_alternatives(db: sqlite3.Connection) -> None:
    """In format 4 brackets mark alternatives and optional words. Before it they were only text, so they are escaped."""
    # Longest first, as above. A text that is not UTF-8 is left to be set aside.
    query = "SELECT rowid, CAST(text AS BLOB) FROM examples ORDER BY length(text) DESC"
    for row, stored in db.execute(query).fetchall():
        if isinstance(text := cell(stored), str) and (changed := with_escapes(text)) != text:
            db.execute("UPDATE examples SET text = ? WHERE rowid = ?", (changed, row))


_LEARNT = "ALTER TABLE examples ADD COLUMN learnt INTEGER NOT NULL DEFAULT 0;"

_CHANGES = """
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY, time REAL, sender TEXT, summary TEXT, undoes INTEGER, undone_by INTEGER, packet TEXT
    );
    CREATE TABLE taught_edits (
        change INTEGER REFERENCES changes ON DELETE CASCADE, sign INTEGER, kind TEXT, owner, first, second, third
    );
    CREATE INDEX edits_of ON taught_edits (change);
"""

FORMAT = Format(
    [_TABLES, _with_slots, _REFUSALS, _with_alternatives, _LEARNT, _CHANGES],
    "restore it, or move it away and import the reflexes again",
)


class StoreFile:
    """With no `path` it lies in memory. A `read_only` one shows the file as it was when opened."""

    def __init__(self, path: Path | None = None, *, flush: bool = True, read_only: bool = False) -> None:
        self.path, self.read_only, self._flush = path, read_only, flush
        if path and read_only:
            self._db = open_snapshot(path, FORMAT)
        else:
            self._db = open_database(path, FORMAT, "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;")
            with reporting(path, FORMAT):
                changes.start_noting(self._db)
        self._db.text_factory = cell

    def close(self) -> None:
        self._db.close()

    def rows(self, kind: Kind, clause: str = "", *values: object) -> list[Row]:
        """Each has its rowid, and then the kind's columns."""
        return self._query(f"SELECT {kind.table}.rowid, {kind.columns} FROM {kind.source} {clause}", *values)

    def _query(self, query: str, *values: object) -> list[Row]:
        with reporting(self.path, FORMAT):
            return self._db.execute(query, values).fetchall()

    def _sound(self, kind: Kind, clause: str = "", *values: object) -> list[Any]:
        records = []
        for _, *cells in self.rows(kind, clause, *values):
            with suppress(ValueError, TypeError):
                records.append(kind.read(*cells))
        return records

    @contextmanager
    def _writing(self, *, flush: bool = True) -> Iterator[sqlite3.Connection]:
        if self.read_only:
            raise ReflexError("these reflexes are read-only; teach a home's through 'cns reflex' or the bus")
        with reporting(self.path, FORMAT), self._db:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if flush and self._flush else 'NORMAL'}")
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db
