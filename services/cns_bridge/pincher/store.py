"""Reflexes on disk: one SQLite file, with one writer and any number of readers.

Texts are the record. Vectors are a cache, kept for each embedder and removed with their example. Each
method that writes is one transaction, so a crash leaves it done or not done.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

from cns_bridge.bus.fs.database import Format, open_database, open_snapshot
from cns_bridge.bus.home import Home
from cns_bridge.pincher.matcher import phrase_key
from cns_bridge.pincher.records import PINCHER, Lesson, Reflex, ReflexError, Review, Taught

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
_FORMAT = Format([_TABLES], "restore it, or move it away and import the reflexes again")
_REVIEW = "id, kind, text, reflex, action, reply, confidence, source, last_seen, count"
_MOST_ESCALATIONS = 100_000


def store_file(home: Home) -> Path:
    return home.state / PINCHER / "reflexes.sqlite"


class Store:
    """With no `path` it lies in memory. A `read_only` one shows the file as it was when opened."""

    def __init__(self, path: Path | None = None, *, flush: bool = True, read_only: bool = False) -> None:
        self.read_only, self._flush = read_only, flush
        if path and read_only:
            self._db = open_snapshot(path, _FORMAT)
        else:
            self._db = open_database(path, _FORMAT, "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;")

    def close(self) -> None:
        self._db.close()

    def reflexes(self) -> list[Reflex]:
        rows = self._db.execute(
            "SELECT *, (SELECT count(*) FROM examples WHERE reflex = name) FROM reflexes ORDER BY name"
        )
        return [Reflex(*row) for row in rows]

    def reflex(self, name: str) -> Reflex | None:
        row = self._db.execute(
            "SELECT *, (SELECT count(*) FROM examples WHERE reflex = name) FROM reflexes WHERE name = ?",
            (name,),
        ).fetchone()
        return Reflex(*row) if row else None

    def lessons(self) -> Iterator[Lesson]:
        """Lessons that would teach the same reflexes again."""
        rows = self._db.execute(
            "SELECT reflex, text, action, reply FROM examples JOIN reflexes ON name = reflex ORDER BY name, id"
        )
        return (Lesson(*row) for row in rows)

    def owner(self, text: str) -> str | None:
        """The reflex that has this example."""
        row = self._db.execute("SELECT reflex FROM examples WHERE text = ?", (text,)).fetchone()
        return row[0] if row else None

    def examples(self, embedder: str) -> Iterator[tuple[str, str, bytes | None]]:
        """Each example's reflex, text and cached vector."""
        return self._db.execute(
            "SELECT reflex, text, vector FROM examples"
            " LEFT JOIN vectors ON example = id AND embedder = ? ORDER BY id",
            (embedder,),
        )

    def rejections(self) -> list[tuple[str, str]]:
        return self._db.execute("SELECT reflex, text FROM rejections").fetchall()

    def cache(self, embedder: str, vectors: Iterable[tuple[str, bytes]]) -> None:
        with self._writing(flush=False):
            self._cache(embedder, vectors)

    def teach(self, lessons: Sequence[Lesson], embedder: str, vectors: Iterable[tuple[str, bytes]]) -> Taught:
        counts: Counter[str] = Counter()
        losers = set()
        with self._writing() as db:
            for lesson in lessons:
                name, key, known = lesson.reflex, phrase_key(lesson.text), self.owner(lesson.text)
                db.execute("INSERT OR IGNORE INTO reflexes (name) VALUES (?)", (name,))
                if lesson.action or lesson.reply:
                    effect = (lesson.action, lesson.reply, name)
                    db.execute("UPDATE reflexes SET action = ?, reply = ? WHERE name = ?", effect)
                db.execute("DELETE FROM rejections WHERE reflex = ? AND key = ?", (name, key))
                db.execute("DELETE FROM reviews WHERE key = ?", (key,))
                counts["added" if not known else "known" if known == name else "moved"] += 1
                if known and known != name:
                    losers.add(known)
                    db.execute("DELETE FROM examples WHERE text = ?", (lesson.text,))
                db.execute("INSERT OR IGNORE INTO examples VALUES (NULL, ?, ?)", (lesson.text, name))
            for name in losers:
                self._drop_if_empty(name)
            self._cache(embedder, vectors)
        return Taught(**counts)

    def forget(self, name: str, texts: Sequence[str] | None = None) -> None:
        """Removes those examples, or all. A reflex goes with its last example."""
        with self._writing() as db:
            if texts is None:
                db.execute("DELETE FROM examples WHERE reflex = ?", (name,))
            for text in texts or ():
                db.execute("DELETE FROM examples WHERE reflex = ? AND text = ?", (name, text))
            self._drop_if_empty(name)

    def reject(self, name: str, text: str) -> None:
        key = phrase_key(text)
        with self._writing() as db:
            db.execute("INSERT OR IGNORE INTO rejections VALUES (?, ?, ?)", (name, key, text))
            db.execute("DELETE FROM reviews WHERE kind = 'similar' AND reflex = ? AND key = ?", (name, key))

    def reviews(self) -> list[Review]:
        rows = self._db.execute(f"SELECT {_REVIEW} FROM reviews WHERE state = 'open' ORDER BY rowid")
        return [Review(*row) for row in rows]

    def review(self, review_id: str) -> Review:
        query = f"SELECT {_REVIEW} FROM reviews WHERE state = 'open' AND id = ?"
        if row := self._db.execute(query, (review_id,)).fetchone():
            return Review(*row)
        raise ReflexError(f"nothing with the id {review_id!r:.60} awaits review; see 'cns reflex review'")

    def count_reviews(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM reviews WHERE state = 'open'").fetchone()[0])

    def flag(self, review: Review, most: int) -> None:
        """Adds it, or counts it again. Of each kind, the `most` that were seen last are kept."""
        with self._writing(flush=review.kind == "proposal") as db:
            db.execute(
                "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'open')"
                " ON CONFLICT (id) DO UPDATE SET count = count + 1, last_seen = excluded.last_seen",
                (*astuple(review), phrase_key(review.text)),
            )
            self._trim("open", review.kind, most)

    def decline(self, review: Review, most: int) -> None:
        """Keeps a rejected proposal out of sight, so that it does not come back when it is made again."""
        with self._writing() as db:
            db.execute("UPDATE reviews SET state = 'declined' WHERE id = ?", (review.id,))
            self._trim("declined", review.kind, most)

    def note_escalation(self, packet_id: str, sender: str, stimulus_id: str) -> None:
        with self._writing(flush=False) as db:
            # As bytes, since a packet id may hold a lone surrogate.
            row = (packet_id, sender, stimulus_id.encode(errors="surrogatepass"))
            db.execute("INSERT OR IGNORE INTO escalations VALUES (?, ?, ?)", row)
            db.execute(
                "DELETE FROM escalations WHERE rowid <= (SELECT max(rowid) FROM escalations) - ?",
                (_MOST_ESCALATIONS,),
            )

    def escalation(self, packet_id: str) -> tuple[str, str] | None:
        """The sender and the id of the stimulus that was passed on in that packet."""
        query = "SELECT sender, stimulus FROM escalations WHERE id = ?"
        row = self._db.execute(query, (packet_id,)).fetchone() if packet_id.isascii() else None
        return (row[0], row[1].decode(errors="surrogatepass")) if row else None

    def _cache(self, embedder: str, vectors: Iterable[tuple[str, bytes]]) -> None:
        self._db.executemany(
            "INSERT OR IGNORE INTO vectors SELECT id, ?, ? FROM examples WHERE text = ?",
            ((embedder, vector, text) for text, vector in vectors),
        )

    def _drop_if_empty(self, name: str) -> None:
        if not self._db.execute("SELECT 1 FROM examples WHERE reflex = ?", (name,)).fetchone():
            self._db.execute("DELETE FROM reflexes WHERE name = ?", (name,))
            self._db.execute("DELETE FROM reviews WHERE kind = 'similar' AND reflex = ?", (name,))

    def _trim(self, state: str, kind: str, most: int) -> None:
        self._db.execute(
            "DELETE FROM reviews WHERE rowid IN (SELECT rowid FROM reviews WHERE state = ? AND kind = ?"
            " ORDER BY last_seen DESC LIMIT -1 OFFSET ?)",
            (state, kind, most),
        )

    @contextmanager
    def _writing(self, *, flush: bool = True) -> Iterator[sqlite3.Connection]:
        if self.read_only:
            raise ReflexError("these reflexes are read-only; teach a home's through 'cns reflex' or the bus")
        self._db.execute(f"PRAGMA synchronous = {'FULL' if flush and self._flush else 'NORMAL'}")
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db
