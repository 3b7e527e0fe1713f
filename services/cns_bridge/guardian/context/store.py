"""Every agent's memory, in state/guardian/memory.sqlite. The guardian is its only writer.

All that one packet changes is one transaction, which also records the outcome: a packet that comes again
changes nothing and gets the same answer. A note is `reported` until a capture makes it `captured`;
`remembered` ones never give way; a `forgotten` one keeps only its id, so that no capture brings it back.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from cns_bridge.bus.erasing import stores
from cns_bridge.bus.fs.database import Format, open_database, open_snapshot, reporting, synchronous
from cns_bridge.bus.fs.set_aside import NUMBER, check_rows, require
from cns_bridge.bus.home import Home
from cns_bridge.context.lasting import is_lasting
from cns_bridge.context.notes import RULES, Note, identity
from cns_bridge.guardian.context.reach import USER, source_of
from cns_bridge.protocol.ids import derived_id

_MOST_OUTCOMES = 10_000
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS notes_v1 (
        serial INTEGER PRIMARY KEY, agent TEXT, id TEXT, state TEXT, kind TEXT, text TEXT, weight INTEGER,
        pinned INTEGER, time REAL, UNIQUE (agent, id));
    CREATE TABLE IF NOT EXISTS pressed_v1 (agent TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS logs_v1 (serial INTEGER PRIMARY KEY, agent TEXT, path TEXT);
    CREATE TABLE IF NOT EXISTS outcomes_v1 (serial INTEGER PRIMARY KEY, packet TEXT UNIQUE, outcome TEXT);
"""
# Format 1 did not say who had a note remembered, so only what it extracted as a rule is known to be the user's.
_WITH_ORIGINS = """
    ALTER TABLE notes_v1 ADD COLUMN source TEXT DEFAULT '';
    ALTER TABLE notes_v1 ADD COLUMN conversation TEXT DEFAULT '';
    UPDATE notes_v1 SET source = 'user'
        WHERE agent = 'human' OR (state != 'remembered' AND kind IN ('prohibition', 'instruction'));
    UPDATE notes_v1 SET source = 'peer' WHERE state != 'remembered' AND kind = 'peer';
    UPDATE notes_v1 SET source = 'agent' WHERE state != 'remembered' AND kind = 'resolution';
"""
_FORMAT = Format([_SCHEMA, _WITH_ORIGINS], "restore it, or move it aside to begin with an empty memory")
_PUT = "INSERT OR REPLACE INTO notes_v1 VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_VISIBLE = "state IN ('captured', 'remembered')"


def id_of(agent: str, text: str) -> str:
    return derived_id(agent, identity(text)).replace("-", "")[:12]


def pinned_notes(home: Home, agent: str) -> list[str]:
    """Newest first, for a reader in another process."""
    path = home.state / "guardian" / "memory.sqlite"
    query = f"SELECT text FROM notes_v1 WHERE agent = ? AND pinned AND {_VISIBLE} ORDER BY serial DESC"
    with closing(open_snapshot(path, _FORMAT)) as db, reporting(path, _FORMAT):
        return [text for (text,) in db.execute(query, (agent,))]


def _check_note(_serial: int, *row: Any) -> None:
    *texts, weight, pinned, time, source, conversation = row
    require(str, *texts, source, conversation)
    require(NUMBER, weight, pinned, time)
    datetime.fromtimestamp(time, UTC)


class Origin(NamedTuple):
    """When a note was given, and in which conversation. An agent that has no conversations gives ""."""

    time: float
    conversation: str


class Store:
    """`most` bounds each agent's notes in each state."""

    def __init__(self, path: Path, most: int, *, flush: bool) -> None:
        self._most = most
        pragmas = f"PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; {synchronous(flush)}"
        self._db = open_database(path, _FORMAT, pragmas)
        check_rows(self._db, "notes_v1", _check_note)
        self._db.row_factory = sqlite3.Row
        self._db.isolation_level = "DEFERRED"  # a write begins a transaction

    def once(self, packet: str, change: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Commits `change` with its outcome, or gives the earlier outcome. If it raises, nothing changes."""
        row = self._db.execute("SELECT outcome FROM outcomes_v1 WHERE packet = ?", (packet,)).fetchone()
        if row:
            return dict(json.loads(row[0]))
        with self._db as db:
            outcome = change()
            added = db.execute("INSERT INTO outcomes_v1 VALUES (NULL, ?, ?)", (packet, json.dumps(outcome)))
            db.execute("DELETE FROM outcomes_v1 WHERE serial <= ? - ?", (added.lastrowid, _MOST_OUTCOMES))
        return outcome

    def notes(self, agent: str) -> list[dict[str, Any]]:
        """Oldest first."""
        rows = self._db.execute(
            "SELECT id, kind, text, weight, pinned, time, source, conversation, state = 'remembered' AS remembered "
            f"FROM notes_v1 WHERE agent = ? AND {_VISIBLE} ORDER BY serial",
            (agent,),
        )
        return [{**row, "pinned": bool(row["pinned"]), "remembered": bool(row["remembered"])} for row in rows]

    def total(self) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM notes_v1 WHERE {_VISIBLE}").fetchone()[0])

    def remember(self, agent: str, note: Note, pin: bool, source: str, origin: Origin) -> dict[str, Any]:
        """Saying a note again renews it, and never unpins it. The user's rule stays the user's, and keeps its date."""
        note_id = id_of(agent, note.text)
        query = "SELECT id, pinned FROM notes_v1 WHERE agent = ? AND state = 'remembered'"
        pins = dict(map(tuple, self._db.execute(query, (agent,))))
        if note_id not in pins and len(pins) >= self._most:
            raise ValueError(
                f"{agent} has all the notes it may (guardian.max_notes = {self._most}); forget some"
            )
        pin = pin or bool(pins.get(note_id))
        query = "SELECT kind, text, weight, time, conversation FROM notes_v1 WHERE agent = ? AND id = ? AND source = ?"
        if source != USER and (users := self._db.execute(query, (agent, note_id, USER)).fetchone()):
            note, origin = Note(*users[:3]), Origin(*users[3:])
            # An order that the agent pins is the agent's note, or it could make any order last.
            source = USER if pins.get(note_id) or not pin or is_lasting(note.text) else source
        self._put(agent, "remembered", note, pin, source, origin)
        return {"id": note_id, "kind": note.kind, "pinned": pin}

    def forget(self, agent: str, note_id: str) -> None:
        self._db.execute(_PUT, (agent, note_id, "forgotten", "", "", 0, False, 0, "", ""))
        self._trim(agent, "forgotten")

    def is_forgotten(self, agent: str, text: str) -> bool:
        query = "SELECT 1 FROM notes_v1 WHERE agent = ? AND id = ? AND state = 'forgotten'"
        return bool(self._db.execute(query, (agent, id_of(agent, text))).fetchall())

    def report(self, agent: str, notes: Iterable[Note], origin: Origin) -> None:
        """Adds to what the next capture will keep. A note that is known already is renewed at most."""
        rows = self._db.execute("SELECT id, state, kind FROM notes_v1 WHERE agent = ?", (agent,))
        known = {note_id: (state, kind) for note_id, state, kind in rows}
        for note in notes:
            note_id = id_of(agent, note.text)
            state, kind = known.get(note_id, ("reported", None))
            if note.kind not in RULES and kind in RULES:
                continue  # the agent has only repeated its user's words
            if state in ("reported", "captured"):
                self._put(agent, state, note, False, source_of(note.kind), origin)
            elif state == "remembered" and note.kind in RULES:  # the agent had noted what its user said
                claim = "UPDATE notes_v1 SET source = ?, kind = ? WHERE agent = ? AND id = ? AND (? OR NOT pinned)"
                self._db.execute(claim, (USER, note.kind, agent, note_id, is_lasting(note.text)))
        self._trim(agent, "reported")

    def capture(self, agent: str) -> None:
        self._db.execute(
            "UPDATE notes_v1 SET state = 'captured' WHERE agent = ? AND state = 'reported'", (agent,)
        )
        self._trim(agent, "captured")

    def press(self, agent: str, over: bool) -> bool:
        """Records which side of the threshold the agent is on, and says whether it has just crossed upwards."""
        change = (
            "INSERT OR IGNORE INTO pressed_v1 VALUES (?)"
            if over
            else "DELETE FROM pressed_v1 WHERE agent = ?"
        )
        return self._db.execute(change, (agent,)).rowcount > 0 and over

    def add_log(self, agent: str, path: Path, most: int) -> list[Path]:
        """Returns the agent's logs that are now beyond the newest `most`, and drops them from the list."""
        self._db.execute("INSERT INTO logs_v1 VALUES (NULL, ?, ?)", (agent, str(path)))
        query = "SELECT serial, path FROM logs_v1 WHERE agent = ? ORDER BY serial DESC LIMIT -1 OFFSET ?"
        rows = self._db.execute(query, (agent, most)).fetchall()
        self._db.executemany("DELETE FROM logs_v1 WHERE serial = ?", [(row["serial"],) for row in rows])
        return [Path(row["path"]) for row in rows]

    def logs(self, agent: str) -> list[Path]:
        return [
            Path(path) for (path,) in self._db.execute("SELECT path FROM logs_v1 WHERE agent = ?", (agent,))
        ]

    def compact(self) -> None:
        if not stores.compact(self._db):
            raise OSError("a reader is holding on to the log of memory.sqlite")

    def close(self) -> None:
        self._db.close()

    def _put(self, agent: str, state: str, note: Note, pin: bool, source: str, origin: Origin) -> None:
        content = note.kind, note.text, note.weight, pin
        self._db.execute(
            _PUT, (agent, id_of(agent, note.text), state, *content, origin.time, source, origin.conversation)
        )

    def _trim(self, agent: str, state: str) -> None:
        self._db.execute(
            "DELETE FROM notes_v1 WHERE serial IN (SELECT serial FROM notes_v1 WHERE agent = ? AND state = ? "
            "ORDER BY weight DESC, serial DESC LIMIT -1 OFFSET ?)",
            (agent, state, self._most),
        )
