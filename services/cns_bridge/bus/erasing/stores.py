"""Takes quotes out of what services keep under state/: rows of SQLite files, logs, and files that were set aside."""

import json
import sqlite3
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from cns_bridge.bus.erasing.quotes import Quotes, may_have_attachments, with_texts
from cns_bridge.bus.fs.database import connect
from cns_bridge.bus.fs.folder import flush_file, write_file
from cns_bridge.bus.fs.set_aside import UNLOADABLE
from cns_bridge.bus.home import Home

_KEPT_ASIDE = ("set-aside", "loss", "failure", "rescued-*", "stranger-*", "copy-*")


class Table(NamedTuple):
    """`columns` may hold a packet's words. Work in hand is changed only where it names an erased packet.

    A row that `is_dropped` would be acted on, learnt from or served with words missing.
    """

    columns: tuple[str, ...]
    is_in_hand: bool = False
    is_dropped: bool = False


# What was taught, such as a reflex's examples, is its teacher's to remove.
_TABLES = {
    "notes_v1": Table(("text",)),
    "turns": Table(("asked", "answered")),
    "watched": Table(("facts",)),
    "fires": Table(("text", "slots"), is_dropped=True),
    "escalations": Table(("stimulus",), is_dropped=True),
    "reviews": Table(("text", "reply", "slots"), is_dropped=True),
    "taught_edits": Table(("first", "second", "third"), is_dropped=True),
    "questions": Table(("state",), is_in_hand=True),
    "unsent": Table(("packet",), is_in_hand=True),
    "open": Table(("command", "reply"), is_in_hand=True),
    "held": Table(("command",), is_in_hand=True, is_dropped=True),
    "crossings": Table(("command",), is_in_hand=True, is_dropped=True),
    "activity": Table(("packet",), is_in_hand=True, is_dropped=True),
    "retained": Table(("packet",), is_in_hand=True, is_dropped=True),
}
_TAUGHT = {"examples": ("text",), "rejections": ("text",), "reflexes": ("reply",), "entries": ("value",)}


class Unwanted(NamedTuple):
    """`chosen` has the ids of the packets to erase, and `family` also those of what they caused.

    With `notes_of`, other agents' notes are spared, except their notes of mail.
    """

    quotes: Quotes
    credentials: Quotes
    chosen: Quotes
    family: Quotes
    notes_of: str | None


def clean_database(path: Path, unwanted: Unwanted) -> bool:
    """Says whether it is clean."""
    with closing(connect(path, "rw")) as db:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        with db:
            db.execute("BEGIN IMMEDIATE")
            for name in tables & _TABLES.keys():
                _clean_table(db, name, unwanted)
        is_taught = any(
            unwanted.quotes.are_in(list(row))
            for name in tables & _TAUGHT.keys()
            for row in db.execute(f"SELECT {', '.join(_TAUGHT[name])} FROM {name}").fetchall()
        )
        return compact(db) and not is_taught


def compact(db: sqlite3.Connection) -> bool:
    """Leaves nothing of deleted rows in free pages or in the log. False if a reader held on to the log."""
    db.execute("VACUUM")
    return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]


def drop_requests(path: Path, ids: Container[str]) -> None:
    """From the open requests of the guardian, which is paused. By id, since their text is masked and cut short."""
    try:
        saved = json.loads(path.read_bytes())
        kept = [row for row in saved["requests"] if row[1] not in ids]
    except FileNotFoundError:
        return
    except UNLOADABLE:
        path.unlink()  # the guardian rebuilds it from the journal
        return
    if kept != saved["requests"]:
        write_file(path, json.dumps({**saved, "requests": kept}).encode())


def leftovers(home: Home) -> Iterator[Path]:
    """Logs, and what was kept of damaged files. Nothing reads these for its work."""
    yield from home.logs.glob("*")
    yield from home.journal.rglob("*.torn")
    for ending in _KEPT_ASIDE:
        yield from home.state.glob(f"*/*.{ending}")
        yield from home.journal.rglob(f"*.{ending}")


def remove_temporaries(*folders: Path) -> None:
    """What a crash left of a file that was being replaced. Whoever writes in these folders must be paused."""
    for folder in folders:
        for path in folder.rglob(".*.tmp"):
            path.unlink(missing_ok=True)


def strike_out(paths: Iterable[Path], quotes: Quotes) -> None:
    """In place, since a process may have the file open to append to it."""
    for path in paths:
        with suppress(FileNotFoundError, IsADirectoryError), path.open("r+b") as stream:
            data = stream.read()
            if (struck := quotes.struck_out(data)) != data:
                stream.seek(0)
                stream.write(struck)
                stream.flush()
                flush_file(stream.fileno())


def _clean_table(db: sqlite3.Connection, name: str, unwanted: Unwanted) -> None:
    table = _TABLES[name]
    query, values = f'SELECT rowid AS row_number, * FROM "{name}"', []
    if name == "notes_v1" and unwanted.notes_of:
        query, values = f"{query} WHERE agent = ? OR kind = 'peer'", [unwanted.notes_of]
    cursor = db.execute(query, values)
    columns = [column[0] for column in cursor.description]
    changes = []
    for row in (dict(zip(columns, fields, strict=True)) for fields in cursor):
        is_related = not table.is_in_hand or unwanted.family.may_be_in(
            b" ".join(map(_as_bytes, row.values()))
        )
        quotes = unwanted.quotes if is_related else unwanted.credentials
        cleaned = {column: _cleaned(row[column], quotes) for column in table.columns if column in row}
        is_chosen = name in ("retained", "activity") and unwanted.chosen.are_in(_id_in(row["packet"]))
        if is_chosen or not cleaned.items() <= row.items():
            changes.append((row["row_number"], cleaned))
    for number, cleaned in changes:
        if table.is_dropped:
            db.execute(f'DELETE FROM "{name}" WHERE rowid = ?', (number,))
        else:
            columns_set = ", ".join(f"{column} = ?" for column in cleaned)
            db.execute(f'UPDATE "{name}" SET {columns_set} WHERE rowid = ?', (*cleaned.values(), number))


def _id_in(packet: bytes) -> object:
    with suppress(*UNLOADABLE):
        return json.loads(packet)["header"]["packet_id"]
    return None


def _as_bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


def _cleaned(value: Any, quotes: Quotes) -> Any:
    """A value is plain text, JSON, or a packet's bytes."""
    if not isinstance(value, str | bytes):
        return value
    if not (quotes.may_be_in(data := _as_bytes(value)) or may_have_attachments(data)):
        return value
    try:
        document = json.loads(value)
    except ValueError:
        return quotes.without(value) if isinstance(value, str) else quotes.struck_out(value)
    if not quotes.are_in(document):
        return value
    text = json.dumps(with_texts(document, quotes.without))
    return text if isinstance(value, str) else text.encode()
