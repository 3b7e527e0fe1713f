"""Which jobs there are, how each stands, and where its packets lie in the journal.

The journal is the truth: a record that concerns jobs lists its events under `jobs`, and this is their sum.
It holds none of a packet's words. It is saved now and then, and the journal gives the rest after a crash.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgpack

from cns_bridge._native.ids import digest_of
from cns_bridge.bus.fs.database import DamagedError, Format, open_database, remove_database, reporting
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Cursor, Follower, Record
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.contracts.jobs import ASK, FOLLOW, NEEDS_INPUT, STEP, JobKey, State
from cns_bridge.protocol.names import HUMAN

log = logging.getLogger(__name__)

_SAVE_AFTER_EVENTS, _SAVE_AFTER_BATCHES = 1024, 4096
_PRAGMAS = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
_SCHEMA = """
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY, id BLOB, asker TEXT, worker TEXT, thread BLOB, parent BLOB, since REAL,
        is_open INTEGER, is_unsettled INTEGER, needs INTEGER, last INTEGER, entry BLOB,
        UNIQUE (id, asker, worker)
    );
    CREATE INDEX by_parent ON jobs (parent) WHERE parent IS NOT NULL;
    CREATE INDEX unsettled ON jobs (needs) WHERE is_unsettled;
    CREATE TABLE updates (job BLOB, number INTEGER, place BLOB, PRIMARY KEY (job, number)) WITHOUT ROWID;
    CREATE TABLE forgotten (digest INTEGER PRIMARY KEY);
    CREATE TABLE cursor (one INTEGER PRIMARY KEY, segment, offset, number, mac);
"""
_FORMAT = Format([_SCHEMA], "rebuilding it from the journal", is_index=True)
_UPSERT = """
    INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    (thread, parent, is_open, is_unsettled, needs, last, entry) = (excluded.thread, excluded.parent,
    excluded.is_open, excluded.is_unsettled, excluded.needs, excluded.last, excluded.entry)
"""

# The segment, offset and number of the journal just before a packet's batch, and the packet's origin and id.
Place = tuple[int, int, int, str, str]
Event = tuple[str, JobKey, dict[str, Any]]

ASKED, ADOPTED, UPDATED, PASSED, ENDED = "asked", "adopted", "updated", "passed", "ended"


@dataclass(slots=True)
class Entry:
    """One job. A step is one too, with a `parent`. `first` and `last` are numbers of batches."""

    key: JobKey
    since: float
    first: int
    last: int
    kind: str = ASK
    thread: str | None = None
    stem: str | None = None  # of the copy in its worker's inbox
    parent: JobKey | None = None
    step: str | None = None
    owner: str | None = None  # whose step it is: its asker, or the pool that asks through its members
    digest: str | None = None  # of a step's arguments
    is_active: bool = False  # whether it has had a step or an update
    updates: int = 0
    outcome: State | None = None
    ended_at: float | None = None
    has_reply: bool = False
    must_withdraw: bool = False
    # Of its "ask", "progress", "passed" and "outcome"; and "input", while one bus has told another that it needs that.
    places: dict[str, Place] = field(default_factory=dict)
    changed_at: float = 0.0
    passed_stem: str | None = None  # of the copy that the escalator has put in human's inbox

    @property
    def passed_on(self) -> "Entry | None":
        """What the escalator has asked a person on this job's behalf, in the form of a step."""
        if not (place := self.places.get("passed")):
            return None
        key = JobKey(self.key.worker, place[4], HUMAN)
        return Entry(key, self.changed_at, self.last, self.last, stem=self.passed_stem, places={"ask": place})

    @property
    def is_kept(self) -> bool:
        """Whether its asker relies on the bus to keep the outcome."""
        return self.kind in (FOLLOW, STEP)

    @property
    def may_be_a_copy(self) -> bool:
        """Whether it was adopted from plain mail, which may have gone to others too."""
        return self.kind == ASK and "ask" not in self.places

    @property
    def needs_the_journal(self) -> bool:
        """A step leaves that to its job, so that one which outlives it holds nothing back."""
        return not self.outcome and (self.is_active or (self.is_kept and self.parent is None))


_VALUES = attrgetter(*(one.name for one in fields(Entry)))


class JobIndex:
    """Opening it reads what the journal has gained. With no `path` it is built in memory.

    `head` is the number of the journal's last batch.
    """

    def __init__(self, home: Home, path: Path | None, head: int) -> None:
        self._home, self._path = home, path
        self._unwritten: dict[tuple[str, str], dict[str, Entry]] = {}  # by asker and id, and then by worker
        self._last_read: Entry | None = None
        self._unsaved = 0
        try:
            self._open(head)
        except DamagedError as error:
            log.error("%s", error)
            if path:
                remove_database(path)
            self._open(head)

    def _open(self, head: int) -> None:
        self._db = open_database(self._path, _FORMAT, _PRAGMAS)
        with reporting(self._path, _FORMAT), ExitStack() as undo:
            undo.callback(self.close)  # or its lock would shut out the next start
            self._db.execute("BEGIN")
            saved = self._db.execute("SELECT segment, offset, number, mac FROM cursor").fetchall()
            self._saved = Cursor(*saved[0]) if saved else Cursor()
            pruned = Pruned(self._home).end()
            if not pruned.number <= self._saved.number <= head:  # it would miss events, or has lost ones
                self._db.execute("DELETE FROM jobs")
                self._db.execute("DELETE FROM updates")
                self._saved = pruned
            # As hashes, so that the reply to a plain ask costs no query, and an open job little memory.
            self._unanswered = {hash(entry.key[:2]) for entry in self.unsettled()}
            self._catch_up()
            undo.pop_all()

    def _catch_up(self) -> None:
        before = self._saved
        for batch in Follower(self._home, before).read():
            for record in batch.records:
                if "jobs" in record:
                    self.apply(record, before._replace(number=batch.number - 1), batch.time)
            before = batch.end
            if self._unsaved >= _SAVE_AFTER_EVENTS:
                self.save(before)

    def apply(self, record: Record, before: Cursor, now: float) -> None:
        """Takes in the events of a record, whose batch comes next after `before`."""
        place = before.segment, before.offset, before.number, record["origin"], record["id"]
        for what, given, facts in record["jobs"]:
            key = JobKey(*given)
            is_new = what == ASKED and "step" in facts and not self.may_await_a_reply(key.asker, key.id)
            entry = (None if is_new else self.get(key)) or Entry(key, now, before.number + 1, 0)
            entry.last, entry.changed_at = before.number + 1, now
            if what == ASKED:
                self._note_ask(entry, facts, place)
            elif what == ADOPTED:
                entry.thread = entry.thread or facts.get("thread")
            elif what == UPDATED and NEEDS_INPUT in facts:
                entry.places.pop("input", None)
                if facts[NEEDS_INPUT]:
                    entry.places["input"] = place
            elif what == UPDATED:
                self._note_update(entry, facts, place)
            elif what == PASSED:
                entry.places["passed"], entry.passed_stem = place, facts["stem"]
            else:
                entry.outcome, entry.ended_at = State(facts["state"]), now
                entry.has_reply = facts.get("has_reply", False)
                entry.must_withdraw = entry.outcome == State.CANCELLED
                entry.places["outcome"] = place
                entry.places.pop("input", None)
            self.put(entry)

    def _note_ask(self, entry: Entry, facts: dict[str, Any], place: Place) -> None:
        entry.kind, entry.thread, entry.stem = facts["kind"], facts.get("thread"), facts.get("stem")
        if not facts.get("refused"):  # then the record is its bounce's
            entry.places["ask"] = place
        if "step" in facts:
            parent, entry.step, entry.owner, entry.digest = facts["step"]
            entry.parent = JobKey(*parent)
        _reopen_if_failed(entry)

    def _note_update(self, entry: Entry, facts: dict[str, Any], place: Place) -> None:
        """A step is an update with nothing to read."""
        entry.is_active = True
        _reopen_if_failed(entry)
        if facts.get("has_progress"):
            entry.places["progress"] = place
        if facts.get("has_news"):
            entry.updates += 1
            row = _pack(entry.key), entry.updates, _pack(place)
            self._db.execute("INSERT OR REPLACE INTO updates VALUES (?, ?, ?)", row)

    def put(self, entry: Entry) -> None:
        """Call it after any change to an entry."""
        name = entry.key[:2]
        self._unwritten.setdefault(name, {})[entry.key.worker] = entry
        self._unsaved += 1
        if not entry.has_reply:
            self._unanswered.add(hash(name))
        elif entry.is_kept:  # so it has one worker
            self._unanswered.discard(hash(name))

    def may_await_a_reply(self, asker: str, job_id: str) -> bool:
        return hash((asker, job_id)) in self._unanswered

    def get(self, key: JobKey) -> Entry | None:
        if entry := self._unwritten.get(key[:2], {}).get(key.worker):
            return entry
        if self._last_read and self._last_read.key == key:  # as a rule, the job whose steps are coming
            return self._last_read
        query = "SELECT entry FROM jobs WHERE id = ? AND asker = ? AND worker = ?"
        rows = self._db.execute(query, (_bytes(key.id), key.asker, key.worker)).fetchall()
        self._last_read = _entry(rows[0][0]) if rows else None
        return self._last_read

    def of_asker(self, asker: str, job_id: str) -> list[Entry]:
        """One for each worker, the earliest first."""
        unwritten = self._unwritten.get((asker, job_id), {})
        if any(entry.is_kept for entry in unwritten.values()):  # so it has one worker
            return list(unwritten.values())
        query = "SELECT worker, entry FROM jobs WHERE id = ? AND asker = ? ORDER BY number"
        found = {worker: _entry(entry) for worker, entry in self._db.execute(query, (_bytes(job_id), asker))}
        return list((found | unwritten).values())

    def with_id(self, job_id: str, *, is_prefix: bool) -> list[Entry]:
        start = _bytes(job_id)
        return self._select("id BETWEEN ? AND ? ORDER BY id LIMIT 1000", start, start + b"\xff" * is_prefix)

    def steps_of(self, key: JobKey) -> list[Entry]:
        return self._select("parent = ? ORDER BY number", _pack(key))

    def open_steps_of(self, key: JobKey) -> list[Entry]:
        return self._select("parent = ? AND is_open ORDER BY number", _pack(key))

    def unsettled(self) -> Iterator[Entry]:
        """Those with no reply."""
        self._write()
        return (_entry(row) for (row,) in self._db.execute("SELECT entry FROM jobs WHERE is_unsettled"))

    def open_jobs(self) -> Iterator[Entry]:
        """Steps are left out. They are read one at a time, so the index may be used meanwhile."""
        self._write()
        query = "SELECT number FROM jobs WHERE is_unsettled AND is_open AND parent IS NULL"
        for (number,) in self._db.execute(query).fetchall():
            yield from (entry for entry in self._select("number = ?", number) if not entry.outcome)

    def newest(
        self, asker: str | None, thread: str | None, ended: bool, before: float, limit: int
    ) -> list[Entry]:
        """Steps are left out."""
        return self._select(
            f"""{"1" if ended else "is_unsettled AND is_open"} AND parent IS NULL AND since < ?3
            AND (?1 IS NULL OR asker = ?1) AND (?2 IS NULL OR thread = ?2) ORDER BY number DESC LIMIT ?4""",
            asker,
            thread and _bytes(thread),
            before,
            limit,
        )

    def between(
        self, asker: str | None, worker: str | None, thread: str | None, only: str | None, limit: int
    ) -> list[Entry]:
        """Newest first, steps too. `only` is "open", "cancelled" or None."""
        kinds = {"open": "is_unsettled AND is_open", "cancelled": "is_unsettled AND NOT is_open"}
        found = self._select(
            f"""{kinds.get(only or "", "1")} AND (?1 IS NULL OR asker = ?1) AND (?2 IS NULL OR worker = ?2)
            AND (?3 IS NULL OR thread = ?3) ORDER BY number DESC LIMIT ?4""",
            asker,
            worker,
            thread and _bytes(thread),
            limit,
        )
        return [one for one in found if only != State.CANCELLED or one.outcome == State.CANCELLED]

    def updates_of(self, key: JobKey, after: int, limit: int) -> list[Place]:
        query = "SELECT place FROM updates WHERE job = ? AND number > ? ORDER BY number LIMIT ?"
        return [_unpack(place) for (place,) in self._db.execute(query, (_pack(key), after, limit))]

    def oldest_in_need(self) -> Entry | None:
        """The open job that needs the journal from furthest back."""
        return next(iter(self._select("is_unsettled AND needs IS NOT NULL ORDER BY needs LIMIT 1")), None)

    def forget_up_to(self, number: int) -> None:
        """The jobs of which the journal has nothing left, once that batch is pruned."""
        self._write()
        gone = self._db.execute("SELECT asker, id FROM jobs WHERE last <= ? AND NOT is_open", (number,))
        self._db.executemany(
            "INSERT OR IGNORE INTO forgotten VALUES (?)",
            [(digest_of(asker.encode(), job_id),) for asker, job_id in gone],
        )
        self._db.execute("DELETE FROM jobs WHERE last <= ? AND needs IS NULL", (number,))
        self._db.create_function("batch_of", 1, lambda place: _unpack(place)[2] + 1)
        self._db.execute("DELETE FROM updates WHERE batch_of(place) <= ?", (number,))
        self._unanswered = {hash(entry.key[:2]) for entry in self.unsettled()}
        self._unsaved = _SAVE_AFTER_EVENTS

    def was_pruned(self, asker: str, job_id: str) -> bool:
        """Only to spare a search of the journal: a rebuilt index does not know."""
        digest = digest_of(asker.encode(), _bytes(job_id))
        return bool(self._db.execute("SELECT 1 FROM forgotten WHERE digest = ?", (digest,)).fetchall())

    def save_if_due(self, cursor: Cursor) -> None:
        if self._unsaved >= _SAVE_AFTER_EVENTS or cursor.number - self._saved.number >= _SAVE_AFTER_BATCHES:
            self.save(cursor)

    def save(self, cursor: Cursor) -> None:
        """Every event that it has taken in must belong to a batch committed at or before `cursor`."""
        self._write()
        self._db.execute("INSERT OR REPLACE INTO cursor VALUES (1, ?, ?, ?, ?)", cursor)
        self._db.execute("COMMIT")
        self._db.execute("BEGIN")
        self._saved, self._unsaved = cursor, 0

    def close(self) -> None:
        self._db.close()

    def destroy(self) -> None:
        """Removes a damaged index, so that the next start rebuilds it."""
        self.close()
        if self._path:
            remove_database(self._path)

    def _select(self, condition: str, *values: object) -> list[Entry]:
        self._write()
        return [
            _entry(row) for (row,) in self._db.execute(f"SELECT entry FROM jobs WHERE {condition}", values)
        ]

    def _write(self) -> None:
        entries = [entry for by_worker in self._unwritten.values() for entry in by_worker.values()]
        self._db.executemany(_UPSERT, map(_row, entries))
        for entry in entries:
            if entry.has_reply and all(one.has_reply for one in self._siblings(entry)):
                self._unanswered.discard(hash(entry.key[:2]))
        self._unwritten.clear()
        self._last_read = None

    def _siblings(self, entry: Entry) -> Sequence[Entry]:
        return self.of_asker(*entry.key[:2]) if entry.kind == ASK else ()


def _reopen_if_failed(entry: Entry) -> None:
    """Its dead letter has been replayed."""
    if entry.outcome == State.FAILED:
        entry.outcome = entry.ended_at = None
        del entry.places["outcome"]


def _row(entry: Entry) -> tuple[object, ...]:
    return (
        _bytes(entry.key.id),
        entry.key.asker,
        entry.key.worker,
        entry.thread and _bytes(entry.thread),
        entry.parent and _pack(entry.parent),
        entry.since,
        not entry.outcome,
        not entry.has_reply,
        entry.first if entry.needs_the_journal else None,
        entry.last,
        _pack(_VALUES(entry)),
    )


def _entry(row: bytes) -> Entry:
    entry = Entry(*_unpack(row))
    entry.key = JobKey(*entry.key)
    entry.parent = entry.parent and JobKey(*entry.parent)
    entry.outcome = State(entry.outcome) if entry.outcome else None
    return entry


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value, unicode_errors="surrogatepass")
    return packed


def _unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, use_list=False, unicode_errors="surrogatepass")
