"""The index of the journal, in SQLite. It holds nothing that the journal does not, so it can be thrown away.

Whoever holds state/ledger/writer.lock is the one writer: the service, for a moment at a time, or a
command. Nodes and the cursor are committed together, so any writer resumes with no gap and no repeat.
"""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

from cns_bridge.bus.erasing.records import Found
from cns_bridge.bus.erasing.stores import compact
from cns_bridge.bus.fs.database import (
    Format,
    connect,
    files_of,
    is_damage,
    migrate,
    open_database,
    remove_database,
    version_of,
)
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Cursor, Follower, positions
from cns_bridge.bus.journal.budget import Account, is_worth_tidying
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.bus.journal.erased import as_erased
from cns_bridge.bus.journal.pace import Pace
from cns_bridge.client.verbs.ledger import LEDGER
from cns_bridge.ledger import bundles, shrinking
from cns_bridge.ledger.entries import Entry, Node, copies_in, refused_entry, routed_entry, storable
from cns_bridge.ledger.inserter import LAST_SEQ, Inserter
from cns_bridge.ledger.labels import labels_of

log = logging.getLogger(__name__)

TOKENIZER = "unicode61 remove_diacritics 2"
# Ids are random, so a commit rewrites much of the indexes on them: the larger it is, the less each node costs.
_CHUNK_NODES, _CHUNK_BYTES = 10_000, 8 << 20
_SCHEMA = f"""
    CREATE TABLE nodes (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, batch INTEGER, time REAL, record, agent,
        destination, intent, kind, schema, message, data, spelt, copies, note, thread, topic
    );
    CREATE INDEX nodes_by_time ON nodes (time);
    CREATE TABLE edges (
        source TEXT, target TEXT, type, weight, batch, PRIMARY KEY (source, target, type)
    ) WITHOUT ROWID;
    CREATE INDEX edges_by_target ON edges (target);
    CREATE TABLE twins (id TEXT, origin TEXT, node, batch, PRIMARY KEY (id, origin)) WITHOUT ROWID;
    CREATE TABLE verdicts (id TEXT, origin TEXT, reason, batch, PRIMARY KEY (id, origin)) WITHOUT ROWID;
    CREATE VIRTUAL TABLE words USING fts5 (
        message, data, spelt, labels, content = '', detail = none, columnsize = 0, tokenize = '{TOKENIZER}'
    );
    {bundles.SCHEMA}
    CREATE TABLE progress (segment, offset, number, mac, pruned, dropped, tidied, bundled);
    INSERT INTO progress VALUES (0, 0, 0, zeroblob(32), 0, 0, 0, 0);
"""
# Until then, the words of a node that has gone stay in the file, with a note that says so.
_OPTIMIZE = "INSERT INTO words (words) VALUES ('optimize')"
# Format 4. An index of any other is built again from the journal, so the earlier steps are empty.
_FORMAT = Format(["", "", "", _SCHEMA], "run 'cns ledger rebuild'")


class Index:
    """`advance`, `erase` and `discard` may be called only inside `writing`."""

    def __init__(self, home: Home) -> None:
        self._home, self._pruned, self._follower = home, Pruned(home), Follower(home)
        self.path = home.state_of(LEDGER) / "index.sqlite"
        self._lock = self.path.with_name("writer.lock")
        self._db: sqlite3.Connection | None = None
        self._inode = 0
        self._published: Cursor | None = None
        self._is_new = False
        self._scout, self._pace = Follower(home), Pace(0.0)
        self.added = 0

    @property
    def db(self) -> sqlite3.Connection:
        """A writer may have replaced the file since the last use, so this looks."""
        inode = self.path.stat().st_ino
        if self._db is None or inode != self._inode:
            self.close()
            self._db = connect(self.path, "rw")
            self._inode = inode
            self._db.create_function("labels_of", -1, labels_of, deterministic=True)
            self._db.create_function("key_of", 1, bundles.key_of, deterministic=True)
            self._db.executescript("""
                PRAGMA synchronous = NORMAL;
                PRAGMA cache_size = -16000;
                PRAGMA wal_autocheckpoint = 1000;
                PRAGMA journal_size_limit = 4194304;
            """)
        return self._db

    @property
    def cursor(self) -> Cursor:
        return Cursor(*self.db.execute("SELECT segment, offset, number, mac FROM progress").fetchall()[0])

    def writing(self, patience: float) -> AbstractContextManager[int]:
        """Raises BlockingIOError if another is still the writer after `patience` seconds."""
        return lock_file(self._lock, patience)

    def advance(self, *, gently: bool = False) -> bool:
        """Does one transaction's worth of catching up, and says whether there is more to do.

        `gently` lets readings gather first, since a commit writes about 40 kB however few it holds.
        """
        try:
            self._prepare()
            if self._drop_pruned() or self._drop_readings():
                return True
            return (not gently or self._is_due()) and self._take_in()
        except sqlite3.DatabaseError as error:
            if self._is_new or not is_damage(error):  # in a new index, the error would only come again
                raise
            log.warning("the ledger's index is damaged, so it is being rebuilt from the journal: %s", error)
            self.discard()
            return True

    def erase(self, records: Iterable[Found]) -> bool:
        """Leaves nothing of their content in the file. False if a reader held on to its log."""
        with self._transaction() as db:
            inserter = Inserter(db)
            for number, record in records:
                entry = routed_entry if record["event"] == "routed" else refused_entry
                row, _, request = entry(as_erased(record), number, 0.0)
                inserter.replace_content(Node(*row), (request or {}).get("node_id"))
            db.execute(_OPTIMIZE)
        return compact(self.db)

    def discard(self) -> None:
        self.close()
        remove_database(self.path)

    def lag(self) -> int:
        """The number of batches in the journal that are not in the index. Safe on any thread."""
        head, indexed = positions.reached(self._home)
        if not self.path.exists():
            indexed = Cursor()
        return max(0, head.number - max(indexed.number, self._pruned.end().number))

    def size(self) -> int:
        return bytes_in(files_of(self.path))

    def close(self) -> None:
        db, self._db = self._db, None
        if db:
            db.close()

    def _prepare(self) -> None:
        self._is_new = False
        if self.path.exists() and version_of(self.db) == len(_FORMAT.steps):
            return
        self.discard()
        self._is_new = True
        self.path.touch(0o600)
        self.db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")
        migrate(self.db, self.path, _FORMAT)
        self.db.execute(
            "UPDATE progress SET dropped = ?1, tidied = ?1", (Account.read(self._home).dropped_to,)
        )

    def _is_due(self) -> bool:
        if (cursor := self.cursor) != self._published:  # it is new, or another writer has moved it
            return True
        if self._scout.cursor.number < cursor.number:
            self._scout.cursor = cursor
        for batch in self._scout.read():
            self._pace.observe(batch.records)
            if self._pace.is_pressing:
                break
        return self._pace.is_due()

    def _take_in(self) -> bool:
        start = self._follower.cursor = self.cursor
        entries: list[Entry] = []
        further: dict[tuple[str, str], list[str]] = defaultdict(list)
        size, publications, more = 0, 0, False
        for batch in self._follower.read():
            number, time = batch.number, batch.time
            for record in batch.records:
                if record.get("ledger") is False:
                    continue
                if "of" in record:
                    origin, packet_id = record["of"]
                    further[storable(packet_id), origin] += copies_in(record)
                elif record["event"] == "routed":
                    entries.append(routed_entry(record, number, time))
                    size += len(record["packet"])
                    publications += "topic" in record
                elif record["event"] == "refused":
                    entries.append(refused_entry(record, number, time))
            if more := len(entries) >= _CHUNK_NODES or size >= _CHUNK_BYTES:
                break
        end = self._follower.cursor
        if end != start:
            positions.secure(self._home, end)
            with self._transaction() as db:
                inserter = Inserter(db)
                inserter.add(entries)
                if further:
                    inserter.add_copies(further)
                db.execute("UPDATE progress SET segment = ?, offset = ?, number = ?, mac = ?", end)
                has_closed = end.segment != start.segment
                if has_closed or publications >= bundles.MOST_NODES:
                    self._bundle()
            self.added += len(entries)
            if has_closed:
                self._give_back_room()
        if end != self._published:
            positions.publish(self._home, LEDGER, end)
            self._published = end
        if not more:
            self._pace.note_saved()
        return more

    def _bundle(self) -> None:
        """Inside the transaction that added the rows, so that the pages that they took are never written."""
        bundles.Bundles(self.db).gather(self._progress("bundled"))
        self.db.execute(f"UPDATE progress SET bundled = ({LAST_SEQ})")
        for _ in range(self.db.execute("PRAGMA freelist_count").fetchall()[0][0]):
            self.db.execute("PRAGMA incremental_vacuum(1)").fetchall()  # `executescript` would commit

    def _drop_pruned(self) -> bool:
        pruned = self._pruned.end().number
        if pruned <= self._progress("pruned"):
            return False
        with self._transaction() as db:
            if is_done := shrinking.drop_pruned(db, pruned):
                db.execute("UPDATE progress SET pruned = ?", (pruned,))
        if is_done:
            self.db.execute(_OPTIMIZE)
            self._give_back_room()
        return True

    def _drop_readings(self) -> bool:
        done, goal = self._progress("dropped"), Account.read(self._home).dropped_to
        if goal <= done:
            return False
        with self._transaction() as db:
            batches = Follower(self._home, Cursor(done, number=done)).read()
            done = shrinking.drop_readings(db, batches, done, goal)
            db.execute("UPDATE progress SET dropped = ?", (done,))
        if done >= goal and is_worth_tidying(self._progress("tidied"), done, self.cursor.number):
            self.db.execute("UPDATE progress SET tidied = dropped")
            with suppress(sqlite3.OperationalError):  # it takes room for a copy of the words, and can wait
                self.db.execute(_OPTIMIZE)
        self._give_back_room()
        return True

    def _progress(self, column: str) -> int:
        return int(self.db.execute(f"SELECT {column} FROM progress").fetchall()[0][0])

    def _give_back_room(self) -> None:
        self.db.executescript(
            "PRAGMA incremental_vacuum; PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE);"
            "PRAGMA busy_timeout = 30000;"
        )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self.db as db:
            db.execute("BEGIN IMMEDIATE")
            yield db


def read_only(home: Home) -> sqlite3.Connection:
    """The index as it stands, without catching up. One that a writer has yet to make, or remake, is empty."""
    with suppress(sqlite3.OperationalError), ExitStack() as undo:
        db = undo.enter_context(closing(connect(home.state / LEDGER / "index.sqlite", "ro")))
        if version_of(db) == len(_FORMAT.steps):
            undo.pop_all()
            return db
    return open_database(None, _FORMAT)


def in_memory(nodes: Iterable[Node]) -> sqlite3.Connection:
    """An index of just those nodes."""
    db = open_database(None, _FORMAT)
    db.create_function("labels_of", -1, labels_of, deterministic=True)
    with db:
        db.execute("BEGIN")
        Inserter(db).add([(node, {}, None) for node in nodes])
    return db


def bytes_in(paths: list[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
