"""The log of changes to the reflexes, by which one is refused before it destroys anything, or undone afterwards.

Triggers note every taught row that a transaction adds or removes, cascades included. So what a person is told will be
lost is what the change itself did, before it was rolled back. All here runs inside the store's transaction.
"""

import sqlite3
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from cns_bridge.pincher.edits import TAUGHT, Edits, Loss, Unconfirmed, digest, losses, summary
from cns_bridge.pincher.records import ReflexError

MOST_CHANGES, _MOST_EDITS = 200, 100_000
_CELLS = "sign, kind, owner, first, second, third"
_AND_MORE = "; and more"


class Change(NamedTuple):
    """`undoes` and `undone_by` are the ids of other changes."""

    id: int
    time: float
    sender: str
    summary: str
    undoes: int | None
    undone_by: int | None


@dataclass
class Request:
    """Who asks for a change, and on what terms. `change` and `lost` are filled in as it is made.

    `yes` is True for any loss, False for all but surprises, or the digest of the only losses that are agreed to.
    A `change` that is given is continued, so that the parts of an import are undone as one.
    """

    sender: str = ""
    packet_id: str | None = None
    yes: bool | str = True
    change: int | None = None
    lost: list[Loss] = field(default_factory=list)

    def agrees_to(self, lost: list[Loss]) -> bool:
        if isinstance(self.yes, str):
            return not lost or self.yes == digest(lost)
        return self.yes or not any(loss.is_surprise for loss in lost)


def start_noting(db: sqlite3.Connection) -> None:
    db.executescript(f"PRAGMA temp_store = MEMORY; CREATE TEMP TABLE noted ({_CELLS});")
    for table, columns in TAUGHT.items():
        went, came = (
            f"INSERT INTO noted VALUES ({sign}, '{table}', {', '.join(f'{row}.{one}' for one in columns)}"
            f"{', NULL' * (4 - len(columns))});"
            for sign, row in ((-1, "old"), (1, "new"))
        )
        for event, steps in (("INSERT", came), ("DELETE", went), ("UPDATE", went + came)):
            db.execute(f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON {table} BEGIN {steps} END")


def noted(db: sqlite3.Connection) -> Edits:
    """What this transaction has done so far."""
    return Edits(db.execute("SELECT * FROM noted"))


def record(db: sqlite3.Connection, request: Request, named: str | None, undoes: int | None) -> None:
    """Logs what was noted, or raises Unconfirmed."""
    edits = noted(db)
    lost = losses(edits, named)
    if not request.agrees_to(lost):
        raise Unconfirmed(lost)
    if edits or undoes:
        request.lost += lost
        request.change = _continued(db, request) or _begun(db, request, summary(edits), undoes)
        db.execute("INSERT INTO taught_edits SELECT ?, * FROM noted", (request.change,))
        _trim(db, request.change)
    if undoes:
        db.execute("UPDATE changes SET undone_by = NULL WHERE undone_by = ?", (undoes,))
        db.execute("UPDATE changes SET undone_by = ? WHERE id = ?", (request.change, undoes))
    db.execute("DELETE FROM noted")


def edits_of(db: sqlite3.Connection, change: int) -> Edits:
    return Edits(db.execute(f"SELECT {_CELLS} FROM taught_edits WHERE change = ? ORDER BY rowid", (change,)))


def revert(db: sqlite3.Connection, edits: Edits) -> None:
    """Raises IntegrityError where a later change stands in the way. Leaves a reflex that the change made."""
    after = {name: effect for name, *effect in edits.came["reflexes"]}
    for name, *effect in edits.went["reflexes"]:
        unchanged = "name = ? AND action IS ? AND reply IS ?"
        update = f"UPDATE reflexes SET action = ?, reply = ? WHERE {unchanged}"
        if not (name in after and db.execute(update, (*effect, name, *after[name])).rowcount):
            db.execute("INSERT INTO reflexes VALUES (?, ?, ?)", (name, *effect))
    for table in ("entries", "examples", "rejections"):
        columns = TAUGHT[table]
        same = " AND ".join(f"{column} IS ?" for column in columns)
        db.executemany(f"DELETE FROM {table} WHERE {same}", edits.came[table])
        insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        for row in edits.went[table]:
            if not db.execute(f"SELECT 1 FROM {table} WHERE {same}", row).fetchall():
                db.execute(insert, row)


def to_undo(changes: list[Change], wanted: int | None, sender: str) -> Change:
    """Of `changes`, which come newest first: the one that is wanted, or else the sender's last that stands."""
    if wanted is None:
        for change in changes:
            if change.sender == sender and not (change.undoes or change.undone_by):
                return change
        raise ReflexError("there is no change of yours to undo; see 'cns reflex undo --list'")
    for change in changes:
        if change.id == wanted:
            if change.undone_by:
                raise ReflexError(f"change {wanted} was undone already, by change {change.undone_by}")
            return change
    raise ReflexError(f"there is no change {wanted} on record; see 'cns reflex undo --list'")


def _begun(db: sqlite3.Connection, request: Request, said: str, undoes: int | None) -> int:
    row = time.time(), request.sender, said, undoes, request.packet_id
    return db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, NULL, ?)", row).lastrowid or 0


def _continued(db: sqlite3.Connection, request: Request) -> int | None:
    query = (
        "UPDATE changes SET summary = replace(summary, ?1, '') || ?1"
        " WHERE id = ?2 AND sender = ?3 AND undone_by IS NULL"
    )
    return request.change if db.execute(query, (_AND_MORE, request.change, request.sender)).rowcount else None


def _trim(db: sqlite3.Connection, newest: int) -> None:
    """The newest change is kept whole, however large."""
    db.execute(
        "DELETE FROM changes WHERE id < ?1 AND id <= max(?1 - ?2, coalesce((SELECT change FROM taught_edits"
        " WHERE rowid <= (SELECT max(rowid) FROM taught_edits) - ?3 ORDER BY rowid DESC LIMIT 1), 0))",
        (newest, MOST_CHANGES, _MOST_EDITS),
    )
