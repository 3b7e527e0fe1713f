"""What triggers must remember, in state/pincher/triggers.sqlite.

    a crossing, not sent   committed with its trigger's new state; its command may or may not have left
    a crossing, sent       kept for a while, in case its command bounces

A command's id is in its row, so one that is sent again after a crash is routed once.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cns_bridge.bus.fs.database import Format, open_database, reporting, synchronous

Command = dict[str, Any]  # the keywords of Agent.send

_SENT_KEPT = 1000
_PRAGMAS = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 1024; PRAGMA journal_mode = WAL;"
_SCHEMA = """
    CREATE TABLE triggers (name TEXT PRIMARY KEY, state TEXT);
    CREATE TABLE crossings (number INTEGER PRIMARY KEY, id TEXT UNIQUE, command TEXT, sent INTEGER);
"""
_FORMAT = Format([_SCHEMA], "delete it, which arms every trigger")


class TriggerStore:
    def __init__(self, path: Path, *, flush: bool) -> None:
        self._path, self._flush = path, flush
        self._db = open_database(path, _FORMAT, _PRAGMAS + synchronous(False))

    def load(self, names: Iterable[str]) -> tuple[dict[str, dict[str, Any]], list[Command]]:
        """The states of these triggers, and the commands that are not sent. Other states are forgotten."""
        with reporting(self._path, _FORMAT), self._change(flush=False):
            states = dict(self._db.execute("SELECT name, state FROM triggers"))
            for name in states.keys() - set(names):
                self._db.execute("DELETE FROM triggers WHERE name = ?", (name,))
                del states[name]
            unsent = self._db.execute(
                "SELECT command FROM crossings WHERE NOT sent ORDER BY number"
            ).fetchall()
        return {name: json.loads(state) for name, state in states.items()}, [json.loads(c) for (c,) in unsent]

    def save(self, states: Mapping[str, dict[str, Any]], commands: Iterable[Command], *, flush: bool) -> None:
        with self._change(flush=flush):
            rows = [(name, json.dumps(state)) for name, state in states.items()]
            self._db.executemany("REPLACE INTO triggers VALUES (?, ?)", rows)
            rows = [(command["packet_id"], json.dumps(command)) for command in commands]
            self._db.executemany("REPLACE INTO crossings VALUES (NULL, ?, ?, 0)", rows)

    def sent(self, command: Command) -> None:
        """The flush comes only here, so that the action does not wait for it."""
        with self._change(flush=True):
            self._db.execute("UPDATE crossings SET sent = 1 WHERE id = ?", (command["packet_id"],))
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
