"""What triggers must remember, in state/pincher/triggers.sqlite.

    a crossing, not sent   committed with its trigger's new state; its command or report may or may not have left
    a crossing, sent       kept for a while, in case its command bounces

A command's id is in its row, so one that is sent again after a crash is routed once.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cns_bridge.bus.fs.database import Format, open_database, reporting, synchronous

Command = dict[str, Any]  # the keywords of Agent.send

_SENT_KEPT = 1000
_PRAGMAS = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 1024; PRAGMA journal_mode = WAL;"
_SCHEMA = """
    CREATE TABLE triggers (name TEXT PRIMARY KEY, state TEXT);
    CREATE TABLE crossings (number INTEGER PRIMARY KEY, id TEXT UNIQUE, command TEXT, sent INTEGER);
"""
_DOUBTS = """
    ALTER TABLE crossings ADD COLUMN reason TEXT NOT NULL DEFAULT '""';
    UPDATE triggers SET state = json_insert(
        state, '$.doubt', '', '$.reported', 0, '$.retained', NULL, '$.boot', NULL,
        '$.hearing', json_object('has_worked', json_type(state, '$.last') = 'array')
    ) WHERE json_valid(state);
"""
_FORMAT = Format([_SCHEMA, _DOUBTS], "restore it from a back-up, or move it away, which arms every trigger")


class Outcome(NamedTuple):
    """What is to become of a crossing: its command goes to nmi, or is reported with the `reason` why not."""

    command: Command
    reason: str


class TriggerStore:
    def __init__(self, path: Path, *, flush: bool) -> None:
        self.path, self._flush = path, flush
        self._db = open_database(path, _FORMAT, _PRAGMAS + synchronous(False))

    def load(self, names: Iterable[str]) -> tuple[dict[str, str], list[Outcome]]:
        """The states of these triggers as JSON, and the crossings that are not sent. Other states are forgotten."""
        with reporting(self.path, _FORMAT), self._change(flush=False):
            states = dict(self._db.execute("SELECT name, state FROM triggers"))
            for name in states.keys() - set(names):
                self._db.execute("DELETE FROM triggers WHERE name = ?", (name,))
                del states[name]
            unsent = self._db.execute(
                "SELECT command, reason FROM crossings WHERE NOT sent ORDER BY number"
            ).fetchall()
        return states, [Outcome(*map(json.loads, row)) for row in unsent]

    def save(
        self, states: Mapping[str, dict[str, Any]], crossings: Iterable[Outcome], *, flush: bool
    ) -> None:
        with self._change(flush=flush):
            self._db.executemany(
                "REPLACE INTO triggers VALUES (?, ?)",
                [(name, json.dumps(state)) for name, state in states.items()],
            )
            self._db.executemany(
                "REPLACE INTO crossings VALUES (NULL, ?, ?, 0, ?)",
                [(one.command["packet_id"], *map(json.dumps, one)) for one in crossings],
            )

    def sent(self, commands: Iterable[Command]) -> None:
        """The flush comes only here, so that the action does not wait for it."""
        with self._change(flush=True):
            ids = [(command["packet_id"],) for command in commands]
            self._db.executemany("UPDATE crossings SET sent = 1 WHERE id = ?", ids)
            self._db.execute(
                "DELETE FROM crossings WHERE sent AND number <= (SELECT max(number) FROM crossings) - ?",
                (_SENT_KEPT,),
            )

    def command(self, packet_id: str) -> Command | None:
        key = packet_id.encode(errors="replace").decode()
        rows = self._db.execute("SELECT command FROM crossings WHERE id = ?", (key,)).fetchall()
        return json.loads(rows[0][0]) if rows else None

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _change(self, *, flush: bool) -> Iterator[None]:
        if flush := flush and self._flush:
            self._db.execute(synchronous(True))
        with self._db:
            self._db.execute("BEGIN")
            yield
        if flush:
            self._db.execute(synchronous(False))
