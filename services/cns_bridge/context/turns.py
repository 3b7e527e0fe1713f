"""Conversations: the latest turns of each asker's threads, as a table in their keeper's database."""

import json
import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from cns_bridge.context.tokens import cut_to, most_tokens
from cns_bridge.protocol.ids import derived_id

TABLE = """
    CREATE TABLE turns (
        serial INTEGER PRIMARY KEY, thread TEXT, id TEXT UNIQUE, time REAL, asked TEXT, answered TEXT,
        tokens INTEGER
    );
    CREATE INDEX turns_by_thread ON turns (thread, serial);
    CREATE INDEX turns_by_age ON turns (time);
"""
DEFAULT_TURNS, MOST_TURNS = 20, 1000
_LONGEST_SIDE = 4000  # tokens
_MOST_KEPT = 100_000


class Turn(NamedTuple):
    asked: str
    answered: str
    tokens: int

    @classmethod
    def of(cls, asked: str, answered: str, most: int = 2 * _LONGEST_SIDE) -> Self:
        """Cut to `most` tokens, where neither side gives way to the other below its half."""
        answered = cut_to(answered, max(most // 2, most - most_tokens(asked[: 4 * most])))
        asked = cut_to(asked, most - most_tokens(answered))
        return cls(asked, answered, most_tokens(asked) + most_tokens(answered))


def check_row(
    _serial: int, _thread: str, _id: str, time: float, asked: str, answered: str, tokens: int
) -> None:
    """Raises TypeError for a row of the table that could not be recalled."""
    if list(map(type, (time, asked, answered, tokens))) != [float, str, str, int]:
        raise TypeError("a turn is a time, two texts and a count of tokens")


class Conversations:
    """A thread's name is its asker's own. The caller commits, and lets in one call at a time."""

    def __init__(self, db: sqlite3.Connection, keep_turns: int, keep_seconds: float) -> None:
        self._run, self._keep_turns, self._keep_seconds = db.execute, keep_turns, keep_seconds

    def add(self, asker: str, thread: str, packet_id: str, turn: Turn, now: float) -> None:
        """A packet that is answered again replaces its turn."""
        sides = (side.encode(errors="replace").decode() for side in turn[:2])
        row = derived_id(asker, thread), derived_id(asker, packet_id), now, *sides, turn.tokens
        serial = self._run("REPLACE INTO turns VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
        self._run("DELETE FROM turns WHERE serial <= ? - ?", (serial, _MOST_KEPT))
        self._run(
            "DELETE FROM turns WHERE serial IN "
            "(SELECT serial FROM turns WHERE thread = ? ORDER BY serial DESC LIMIT -1 OFFSET ?)",
            (row[0], self._keep_turns + 1),
        )
        self.tidy(now)

    def latest(self, asker: str, thread: str, before: str, count: int, now: float) -> list[Turn]:
        """Newest first. `before` is the id of the packet in hand, whose own turn a crash may have left."""
        rows = self._run(
            "SELECT asked, answered, tokens FROM turns WHERE thread = ? AND id != ? AND time > ? "
            "ORDER BY serial DESC LIMIT ?",
            (derived_id(asker, thread), derived_id(asker, before), now - self._keep_seconds, count),
        )
        return list(map(Turn._make, rows.fetchall()))

    def tidy(self, now: float) -> None:
        self._run("DELETE FROM turns WHERE time <= ?", (now - self._keep_seconds,))


def as_asked(text: str, data: Mapping[str, Any]) -> str:
    """A question with its data, as later turns recall it."""
    return f"{text}\n{as_data([as_line('data', data)])}" if data else text


def as_line(kind: str, value: object) -> str:
    """One line with no `<` in it, so that no text can end its block or pass for another line."""
    line = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    for mark in "<\x85\u2028\u2029":
        line = line.replace(mark, f"\\u{ord(mark):04x}")
    return f"{kind}: {line}"


def as_data(lines: list[str]) -> str:
    return "\n".join(["<data>", *lines, "</data>"])
