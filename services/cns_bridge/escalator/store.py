"""state/escalator/escalator.sqlite, and the way that packets leave the escalator.

A change and the packets that it gives rise to are committed together, and the packets are sent after that.
A crash before the commit leaves neither, and the mail that caused it is offered again. A crash after it
leaves the packets in `unsent`, from where the next start sends them; their ids are derived, so the
transport routes each once.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cns_bridge.bus.fs.database import Format, open_database, synchronous
from cns_bridge.client.connection import BusAgent
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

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
_FORMAT = Format([_SCHEMA], "move it away, which forgets the open questions and the budgets")
_MOST_KEPT = 100_000


class Store:
    def __init__(self, agent: BusAgent) -> None:
        self._agent, self._limits = agent, agent.home.settings.limits
        self._posted: list[Packet] = []
        self._has_sent = False
        path = agent.home.state_of("escalator") / "escalator.sqlite"
        pragmas = f"PRAGMA journal_mode = WAL; {synchronous(agent.home.settings.flushes)}"
        self._db = open_database(path, _FORMAT, pragmas)
        self.run = self._db.execute
        rows = self.run("SELECT packet FROM unsent ORDER BY rowid")
        self._send([agent.signed(Packet.from_bytes(data, limits=CEILINGS)) for (data,) in rows])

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
            self._db.rollback()
            raise
        posted, self._posted = self._posted, []
        self._send(posted)

    def post(self, packet: Packet) -> None:
        """Sends the packet once the change is committed. Raises PacketError now if it is past a limit."""
        self.run("INSERT INTO unsent VALUES (?)", (packet.to_bytes(self._limits),))
        self._posted.append(packet)

    def mark(self, name: str) -> Any:
        return json.loads(self.one("SELECT value FROM marks WHERE name = ?", name) or "null")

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
        self._db.close()

    def _send(self, packets: list[Packet]) -> None:
        self._has_sent = bool(packets)
        if len(packets) == 1:
            self._agent.transport.outbox.put(packets[0])
        elif packets:
            self._agent.transport.outbox.put_many(packets)
