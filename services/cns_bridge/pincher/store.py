"""What was taught, on disk.

Texts are the record. Vectors are a cache, kept for each embedder and removed with their example. Each
method that writes is one transaction, so a crash leaves it done or not done.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cns_bridge.bus.fs.database import reporting
from cns_bridge.bus.home import Home
from cns_bridge.pincher import changes
from cns_bridge.pincher.changes import MOST_CHANGES, Change, Request
from cns_bridge.pincher.edits import TAUGHT, Edits
from cns_bridge.pincher.experience import Experience
from cns_bridge.pincher.records import (
    PINCHER,
    Entry,
    Lesson,
    Reflex,
    ReflexError,
    Taught,
    phrase_key,
)
from cns_bridge.pincher.rows import (
    COUNTERS,
    ENTRIES,
    EXAMPLES,
    REFLEXES,
    Kind,
)
from cns_bridge.pincher.tables import FORMAT, Row
from cns_bridge.pincher.templates.syntax import parse
from cns_bridge.pincher.templates.values import spoken_key

_READ_AT_ONCE = 500


def store_file(home: Home) -> Path:
    return home.state / PINCHER / "reflexes.sqlite"


def _lists_in(examples: Iterable[object]) -> Iterator[str]:
    for text in examples:
        with suppress(ReflexError):  # it is set aside
            yield from (slot.kind.list for slot in parse(str(text)).slots if slot.kind.list)


class Store(Experience):
    """The lessons, and the changes that were made to them."""

    _request: Request | None = None

    def reflexes(self) -> list[Reflex]:
        return self._sound(REFLEXES, "ORDER BY name")

    def reflex(self, name: str) -> Reflex | None:
        return next(iter(self._sound(REFLEXES, "WHERE name = ?", name)), None)

    def lessons(self) -> list[Lesson]:
        """Lessons that would teach the same reflexes again."""
        return self._sound(EXAMPLES, "WHERE name IS NOT NULL ORDER BY name, id")

    def entries(self, name: str | None = None) -> list[Entry]:
        """Of one list, or of all."""
        return self._sound(ENTRIES, "WHERE ?1 IS NULL OR list = ?1 ORDER BY list, rowid", name)

    def values(self, name: str) -> list[str]:
        rows = self._query("SELECT value FROM entries WHERE list = ? ORDER BY rowid", name)
        return list(dict.fromkeys(value for (value,) in rows if isinstance(value, str)))

    def counters(self) -> list[Lesson]:
        return self._sound(COUNTERS)

    def everything(self) -> list[Lesson | Entry]:
        """The lists, the examples and the counter-examples, in an order that teaches them again."""
        return [*self.entries(), *self.lessons(), *self.counters()]

    def user_of(self, name: str) -> str | None:
        """A template that takes a value of that list."""
        texts = (lesson.text for lesson in self._sound(EXAMPLES, "WHERE instr(text, ?)", name))
        return next((text for text in texts if name in _lists_in([text])), None)

    def owner(self, text: str) -> str | None:
        """The reflex that has this example."""
        rows = self._query("SELECT reflex FROM examples WHERE text = ?", text)
        return rows[0][0] if rows else None

    def learnt(self, name: str) -> list[str]:
        """The reflex's examples that came from a yes or a review, and were never taught."""
        rows = self._query("SELECT text FROM examples WHERE reflex = ? AND learnt ORDER BY id", name)
        return [text for (text,) in rows if isinstance(text, str)]

    def examples(self, embedder: str) -> Iterator[tuple[Row, object]]:
        """The row of each example, oldest first, with whatever is cached as its vector."""
        query = (
            f"SELECT id, {EXAMPLES.columns}, vector FROM {EXAMPLES.source}"
            " LEFT JOIN vectors ON example = id AND embedder = ? WHERE id > ? ORDER BY id LIMIT ?"
        )
        last = float("-inf")
        while rows := self._query(query, embedder, last, _READ_AT_ONCE):
            yield from ((row[:-1], row[-1]) for row in rows)
            last = rows[-1][0]

    def cache(self, embedder: str, vectors: Iterable[tuple[str, bytes]]) -> None:
        with self._writing(flush=False):
            self._cache(embedder, vectors)

    def teach(
        self,
        lessons: Sequence[Lesson | Entry],
        embedder: str,
        vectors: Iterable[tuple[str, bytes]],
        anew: Iterable[str] = (),
    ) -> Taught:
        """The lessons must be settled, and in order. The examples in `anew` lose the fixed slots that they had."""
        counts: Counter[str] = Counter()
        losers: set[str] = set()
        with self._changing() as db:
            db.executemany("UPDATE examples SET slots = NULL WHERE text = ?", ((text,) for text in anew))
            for lesson in lessons:
                if isinstance(lesson, Entry):
                    counts[self._add_entry(lesson)] += 1
                elif lesson.counter:
                    counts[self._add_rejection(lesson.reflex, lesson.text)] += 1
                else:
                    counts[self._add_example(lesson, losers)] += 1
            for name in losers:
                self._drop_if_empty(name)
            self._cache(embedder, vectors)
        return Taught(counts["added"], counts["known"], counts["moved"])

    def unlist(self, entries: Iterable[Entry]) -> None:
        with self._changing() as db:
            rows = ((entry.list, entry.spoken) for entry in entries)
            db.executemany("DELETE FROM entries WHERE list = ? AND spoken = ?", rows)

    def forget(self, name: str, texts: Sequence[str] | None = None, pardoned: Iterable[str] = ()) -> None:
        """Removes those examples, or all, and the `pardoned` rejections. A reflex goes with its last example."""
        with self._changing(named=name if texts is None else None) as db:
            if texts is None:
                db.execute("DELETE FROM examples WHERE reflex = ?", (name,))
            rows = ((name, phrase_key(text)) for text in pardoned)
            db.executemany("DELETE FROM rejections WHERE reflex = ? AND key = ?", rows)
            for text in texts or ():
                db.execute("DELETE FROM examples WHERE reflex = ? AND text = ?", (name, text))
            self._drop_if_empty(name)

    def drop(self, rows: Iterable[tuple[Kind, int]]) -> None:
        """Removes rows by their rowids, and any reflex that is left with no example."""
        with self._changing() as db:
            for kind, rowid in rows:
                db.execute(f"DELETE FROM {kind.table} WHERE rowid = ?", (rowid,))
            for (name,) in self._query("SELECT name FROM reflexes"):
                self._drop_if_empty(name)

    @contextmanager
    def serving(self, request: Request) -> Iterator[None]:
        """Meanwhile, all that is taught and forgotten is one change, made on the request's terms."""
        self._request = request
        try:
            yield
        finally:
            self._request = None

    def recent_changes(self, count: int = MOST_CHANGES) -> list[Change]:
        """Newest first."""
        query = f"SELECT {', '.join(Change._fields)} FROM changes ORDER BY id DESC LIMIT ?"
        return [Change(*row) for row in self._query(query, count)]

    def change_for(self, packet_id: str) -> int | None:
        """The change that this packet asked for, if it has been made."""
        rows = self._query("SELECT id FROM changes WHERE packet = ?", packet_id)
        return rows[0][0] if rows else None

    def edits_of(self, change: int) -> Edits:
        with reporting(self.path, FORMAT):
            return changes.edits_of(self._db, change)

    def undo(self, change: Change) -> None:
        """Raises ReflexError, having changed nothing, if a later change stands in the way."""
        edits, refusal = self.edits_of(change.id), f"change {change.id} cannot be undone, since"
        if not edits:
            raise ReflexError(f"{refusal} nothing of it is on record")
        with self._changing(undoes=change.id) as db:
            try:
                changes.revert(db, edits)
            except sqlite3.IntegrityError:
                raise self._overtaken(change, edits) from None
            for name in edits.names("reflexes", "examples"):
                self._drop_if_empty(name)
            if any(set(rows) - set(edits.came[table]) for table, rows in changes.noted(db).went.items()):
                raise self._overtaken(change, edits)  # a reflex that went took later lessons with it
            for name in {*edits.names("entries"), *_lists_in(row[1] for row in edits.went["examples"])}:
                if not self.values(name) and (user := self.user_of(name)):
                    raise ReflexError(f"{refusal} {user!r:.80} would be left without the list {name}")

    def _overtaken(self, change: Change, edits: Edits) -> ReflexError:
        """Names the later changes to the same subjects, among which is what stands in the way."""
        subjects = edits.subjects()
        later = [
            str(one.id)
            for one in self.recent_changes()
            if one.id > change.id
            and not one.undone_by
            and (one.undoes or 0) < change.id  # a later change and its undo come to nothing
            and subjects & changes.edits_of(self._db, one.id).subjects()
        ]
        which = f" (see change {', '.join(later[:10])})" if later else ""
        why = f"the same things were changed again{which}"
        return ReflexError(f"change {change.id} cannot be undone, since {why}; undo that first")

    def rehearsal(self) -> "Store":
        """A copy of what was taught, in memory, on which a change can be tried."""
        copy = Store()
        with copy._writing() as db:
            for table, columns in TAUGHT.items():
                names, marks = ", ".join(columns), ", ".join("?" * len(columns))
                sound = (
                    "" if table in ("reflexes", "entries") else "WHERE reflex IN (SELECT name FROM reflexes)"
                )
                rows = self._query(f"SELECT {names} FROM {table} {sound}")
                db.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)
            db.execute("DELETE FROM noted")
        return copy

    def _add_example(self, lesson: Lesson, losers: set[str]) -> str:
        db, name, known = self._db, lesson.reflex, self.owner(lesson.text)
        db.execute("INSERT OR IGNORE INTO reflexes (name) VALUES (?)", (name,))
        if lesson.action or lesson.reply:
            db.execute(
                "UPDATE reflexes SET action = ?, reply = ? WHERE name = ?",
                (lesson.action, lesson.reply, name),
            )
        if not (template := parse(lesson.text)).slots:
            key = phrase_key(template.spoken())
            db.execute("DELETE FROM rejections WHERE reflex = ? AND key = ?", (name, key))
            db.execute("DELETE FROM reviews WHERE key = ?", (key,))
        if known and known != name:
            losers.add(known)
            db.execute("DELETE FROM examples WHERE text = ?", (lesson.text,))
        db.execute(
            "INSERT INTO examples VALUES (NULL, ?, ?, ?, ?)"
            " ON CONFLICT (text) DO UPDATE SET slots = coalesce(excluded.slots, slots),"
            " learnt = learnt AND excluded.learnt",
            (lesson.text, name, json.dumps(lesson.slots) if lesson.slots else None, lesson.learnt),
        )
        return "added" if not known else "known" if known == name else "moved"

    def _add_rejection(self, name: str, text: str) -> str:
        db, key = self._db, phrase_key(text)
        db.execute("DELETE FROM reviews WHERE kind = 'similar' AND reflex = ? AND key = ?", (name, key))
        added = db.execute("INSERT OR IGNORE INTO rejections VALUES (?, ?, ?)", (name, key, text)).rowcount
        return "added" if added else "known"

    def _add_entry(self, entry: Entry) -> str:
        changed = self._db.execute(
            "INSERT INTO entries VALUES (?1, ?2, ?3, ?4)"
            " ON CONFLICT (list, key) DO UPDATE SET spoken = ?3, value = ?4 WHERE value IS NOT ?4",
            (entry.list, " ".join(spoken_key(entry.spoken)), entry.spoken, entry.value),
        ).rowcount
        return "added" if changed else "known"

    def _cache(self, embedder: str, vectors: Iterable[tuple[str, bytes]]) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM examples WHERE text = ?",
            ((embedder, vector, text) for text, vector in vectors),
        )

    def _drop_if_empty(self, name: str) -> None:
        if not self._db.execute("SELECT 1 FROM examples WHERE reflex = ?", (name,)).fetchone():
            self._db.execute("DELETE FROM reflexes WHERE name = ?", (name,))
            self._db.execute("DELETE FROM reviews WHERE kind = 'similar' AND reflex = ?", (name,))

    @contextmanager
    def _changing(
        self, *, named: str | None = None, undoes: int | None = None
    ) -> Iterator[sqlite3.Connection]:
        """For a write to what was taught. `named` is a reflex whose removal is asked for."""
        with self._writing() as db:
            yield db
            changes.record(db, self._request or Request(), named, undoes)
