"""state/escalator/escalator.sqlite, and the way that packets leave the escalator.

A change and the packets that it gives rise to are committed together, and the packets are sent after that.
A crash before the commit leaves neither, and the mail that caused it is offered again. A crash after it
leaves the packets in `unsent`, from where the next start sends them; their ids are derived, so the
transport routes each once.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from cns_bridge.bus.fs.database import SHORT_LOG, Format, open_database, synchronous
from cns_bridge.bus.fs.set_aside import UNLOADABLE, check_rows, load_rows
from cns_bridge.bus.home import Home
from cns_bridge.client.connection import BusAgent
from cns_bridge.context import turns
from cns_bridge.escalator.question import Question
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

T = TypeVar("T")

_SCHEMA = """
    CREATE TABLE questions (
        key TEXT PRIMARY KEY, tier INTEGER, held INTEGER, since REAL, deadline REAL, state TEXT
    );
    CREATE INDEX questions_by_deadline ON questions (deadline);
    CREATE INDEX questions_by_tier ON questions (tier, held, since);
    CREATE TABLE calls (id TEXT PRIMARY KEY, question TEXT, tier INTEGER, agent TEXT, forget REAL);
    CREATE TABLE closed (key TEXT PRIMARY KEY, forget REAL);
    CREATE TABLE passed (id TEXT PRIMARY KEY, original TEXT, forget REAL);
    CREATE TABLE answers (key TEXT PRIMARY KEY, count INTEGER, forget REAL);
    CREATE TABLE spending (
        tier INTEGER, second INTEGER, calls INTEGER, tokens REAL, PRIMARY KEY (second, tier)
    );
    CREATE TABLE watched (id TEXT, origin TEXT, recipient TEXT, due REAL, facts TEXT, PRIMARY KEY (id, origin));
    CREATE INDEX watched_by_due ON watched (due);
    CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE unsent (packet BLOB);
    CREATE INDEX calls_by_age ON calls (forget);
    CREATE INDEX closed_by_age ON closed (forget);
    CREATE INDEX passed_by_age ON passed (forget);
    CREATE INDEX answers_by_age ON answers (forget);
"""
_MOST_KEPT = 100_000


def _to_format_2(db: sqlite3.Connection) -> None:
    """Conversations, and a question's id and asker as columns. Format 1 kept the envelope among the data."""
    columns = "ALTER TABLE questions ADD id TEXT; ALTER TABLE questions ADD asker TEXT"
    for statement in f"{columns}; CREATE INDEX questions_by_id ON questions (id); {turns.TABLE}".split(";"):
        db.execute(statement)  # executescript would commit
    for (key,) in db.execute("SELECT key FROM questions").fetchall():
        (state,) = db.execute("SELECT state FROM questions WHERE key = ?", (key,)).fetchone()
        with suppress(*UNLOADABLE):  # it is set aside when the questions are loaded
            question = Question.from_json(state)
            question.context = envelope.without(question.context)
            row = question.id, question.asker, question.to_json(), key
            db.execute("UPDATE questions SET id = ?, asker = ?, state = ? WHERE key = ?", row)


FORMAT = Format(
    [_SCHEMA, _to_format_2],
    "move it away, which forgets the open questions, the conversations and the budgets",
)


def path_of(home: Home) -> Path:
    return home.state_of("escalator") / "escalator.sqlite"


class Store:
    def __init__(self, agent: BusAgent) -> None:
        self._agent, self._limits = agent, agent.home.settings.limits
        self._posted: list[Packet] = []
        self._has_sent = False
        pragmas = f"PRAGMA journal_mode = WAL; {SHORT_LOG} {synchronous(agent.home.settings.flushes)}"
        self.db = open_database(path_of(agent.home), FORMAT, pragmas)
        self.run = self.db.execute
        check_rows(self.db, "turns", turns.check_row)
        self._send(load_rows(self.db, "unsent", self._signed, "ORDER BY rowid"))

    def one(self, query: str, *values: object) -> Any:
        """The first value of the first row, or None."""
        rows = self.run(query, values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def change(self) -> Iterator[None]:
        self.run("BEGIN")
        try:
            if self._has_sent:  # here rather than after sending, which would cost a second flush
                self.run("DELETE FROM unsent")
            yield
            self.run("COMMIT")
        except BaseException:
            self._posted.clear()
            self.db.rollback()
            raise
        posted, self._posted = self._posted, []
        self._send(posted)

    def post(self, packet: Packet) -> None:
        """Sends the packet once the change is committed. Raises PacketError now if it is past a limit."""
        self.run("INSERT INTO unsent VALUES (?)", (packet.to_bytes(self._limits),))
        self._posted.append(packet)

    def mark(self, name: str, load: Callable[[Any], T]) -> T | None:
        found = load_rows(
            self.db, "marks", lambda _, value: load(json.loads(value)), "WHERE name = ?", [name]
        )
        return found[0] if found else None

    def set_mark(self, name: str, value: object) -> None:
        self.run("REPLACE INTO marks VALUES (?, ?)", (name, json.dumps(value)))

    def tidy(self, now: float) -> None:
        """Forgets what has had its time, and the oldest of whatever there is too much of."""
        with self.change():
            self.run("DELETE FROM spending WHERE second < ?", (now - 3601,))
            for table in ("calls", "closed", "passed", "answers"):
                self.run(f"DELETE FROM {table} WHERE forget <= ?", (now,))
            for table in ("closed", "passed", "answers"):
                self.run(
                    f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - {_MOST_KEPT}"
                )

    def close(self) -> None:
        self.db.close()

    def _signed(self, data: bytes) -> Packet:
        packet = self._agent.signed(Packet.from_bytes(data, limits=CEILINGS))
        packet.to_bytes(self._limits)  # they may have been lowered
        return packet

    def _send(self, packets: list[Packet]) -> None:
        self._has_sent = bool(packets)
        if len(packets) == 1:
            self._agent.transport.outbox.put(packets[0])
        elif packets:
            self._agent.transport.outbox.put_many(packets)
