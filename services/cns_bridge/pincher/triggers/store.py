"""What triggers must remember, in state/pincher/triggers.sqlite.

    a crossing, not sent   committed with its trigger's new state; its command or report may or may not have left
    a crossing, sent       kept for a while, in case its command bounces

A command's id is in its row, so one that is sent again after a crash is routed once.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cns_bridge.bus.fs.database import Format, open_database, reporting, synchronous, transaction
from cns_bridge.bus.fs.set_aside import load_rows, require

Command = dict[str, Any]  # the keywords of Agent.send

WHOLE_RULE = ""  # in place of a topic, for what all of a trigger's topics share

_SENT_KEPT = 1000
_PRAGMAS = "PRAGMA page_size = 1024; PRAGMA journal_mode = WAL;"
_SCHEMA = """
    CREATE TABLE triggers (name TEXT PRIMARY KEY, state TEXT);
    CREATE TABLE crossings (number INTEGER PRIMARY KEY, id TEXT UNIQUE, command TEXT, sent INTEGER);
"""
_BY_TOPIC = """
    ALTER TABLE crossings ADD COLUMN reason TEXT NOT NULL DEFAULT '""';
    CREATE TABLE states (name TEXT, topic TEXT, state TEXT, PRIMARY KEY (name, topic));
    INSERT INTO states SELECT name, json_extract(state, '$.watches[0]'), json_insert(
        state, '$.doubt', '', '$.reported', 0, '$.retained', NULL, '$.boot', NULL,
        '$.timer', NULL, '$.fired_at', NULL, '$.why', ''
    ) FROM triggers WHERE json_valid(state);
    INSERT INTO states SELECT name, '', json_object(
        'watches', json_extract(state, '$.watches'),
        'hearing', json_object('allow', NULL, 'has_worked', json_type(state, '$.last') = 'array')
    ) FROM triggers WHERE json_valid(state);
    DROP TABLE triggers;
"""
_FORMAT = Format([_SCHEMA, _BY_TOPIC], "restore it from a backup, or move it away, which arms every trigger")


class Outcome(NamedTuple):
    """What is to become of a crossing: its command goes to nmi, or is reported with the `reason` why not."""

    command: Command
    reason: str


class TriggerStore:
    def __init__(self, path: Path, *, flush: bool) -> None:
        self.path, self._flush = path, flush
        self._db = open_database(path, _FORMAT, _PRAGMAS + synchronous(False))

    def states(self) -> Iterator[tuple[str, str, str]]:
        """Each with its trigger's name and its topic, as JSON."""
        with reporting(self.path, _FORMAT):
            yield from self._db.execute("SELECT name, topic, state FROM states")

    def unsent(self) -> list[Outcome]:
        def load(number: int, packet_id: str, command: str, sent: int, reason: str) -> Outcome:
            outcome = Outcome(json.loads(command), json.loads(reason))
            require(str, outcome.command["packet_id"], outcome.command["data"]["reflex"], outcome.reason)
            return outcome

        with reporting(self.path, _FORMAT):
            return load_rows(self._db, "crossings", load, "WHERE NOT sent ORDER BY number")

    def forget(self, keys: Iterable[tuple[str, str]]) -> None:
        with reporting(self.path, _FORMAT), transaction(self._db, flush=False):
            self._db.executemany("DELETE FROM states WHERE name IS ? AND topic IS ?", keys)

    def save(
        self, states: Iterable[tuple[str, str, dict[str, Any]]], crossings: Iterable[Outcome], *, flush: bool
    ) -> None:
        with transaction(self._db, flush=flush and self._flush):
            self._db.executemany(
                "REPLACE INTO states VALUES (?, ?, ?)",
                ((name, topic, json.dumps(state)) for name, topic, state in states),
            )
            self._db.executemany(
                "REPLACE INTO crossings VALUES (NULL, ?, ?, 0, ?)",
                [(one.command["packet_id"], *map(json.dumps, one)) for one in crossings],
            )

    def sent(self, commands: Iterable[Command]) -> None:
        """The flush comes only here, so that the action does not wait for it."""
        with transaction(self._db, flush=self._flush):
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
