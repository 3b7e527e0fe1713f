"""Keeps one stored row that cannot be loaded from stopping the service that holds it.

Such a row is added to NAME.set-aside beside its database, as a line of JSON, and only then deleted. It is
named in the log and in NAME.loss, which `cns doctor` reports. A store also loads what it is about to write,
with the same function, so that the sender of an odd packet is told instead.
"""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from cns_bridge.bus.fs import losses
from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.errors import CnsError

_FORMAT = RecordFormat()
T = TypeVar("T")

SUFFIX = ".set-aside"
NUMBER = (int, float)
# What odd content makes a loader raise, as against a fault of the machine or of the whole file.
UNLOADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, CnsError)


def load_rows(
    db: sqlite3.Connection,
    table: str,
    load: Callable[..., T],
    clause: str = "",
    values: Sequence[object] = (),
) -> list[T]:
    """`load(*row)` for each row that it takes. The others are set aside, or passed over in a snapshot."""
    cursor = db.execute(f"SELECT * FROM {table} {clause}", values)
    columns = [column[0] for column in cursor.description]
    loaded, refused = [], []
    for row in cursor:
        try:
            loaded.append(load(*row))
        except UNLOADABLE as error:
            refused.append((dict(zip(columns, row, strict=True)), f"{type(error).__name__}: {error!s:.200}"))
    if refused and (path := getattr(db, "path", None)):
        _keep(path, table, refused)
        same_row = " AND ".join(f'"{column}" IS ?' for column in columns)
        db.executemany(f"DELETE FROM {table} WHERE {same_row}", [list(row.values()) for row, _ in refused])
    return loaded


def check_rows(db: sqlite3.Connection, table: str, check: Callable[..., object]) -> None:
    """Sets aside the rows for which `check(*row)` raises, and holds none in memory."""

    def load(*row: object) -> None:
        check(*row)

    load_rows(db, table, load)


def require(kind: type | tuple[type, ...], *values: object) -> None:
    """For a loader: SQLite and JSON take a value of any type in any place."""
    for value in values:
        if not isinstance(value, kind):
            raise TypeError(f"{value!r:.60} is of the wrong type")


def with_declared_types(record: T) -> T:
    """The dataclass, or TypeError if a field is not of its declared type. It does not look inside containers."""
    kind: type = type(record)
    for name, allowed in _declared_types(kind).items():
        if not isinstance(value := getattr(record, name), allowed):
            raise TypeError(f"{name} cannot be {value!r:.60}")
    return record


@cache
def _declared_types(kind: type) -> dict[str, tuple[type, ...]]:
    declared = {}
    for field in fields(kind):
        choices = get_args(field.type) if isinstance(field.type, UnionType) else (field.type,)
        types: list[Any] = [get_origin(choice) or choice for choice in choices]
        declared[field.name] = (*types, int) if float in types else tuple(types)
    return declared


def _keep(database: Path, table: str, refused: list[tuple[dict[str, object], str]]) -> None:
    """A row is kept once, though a crash or a rollback may bring it here again."""
    path = database.with_name(database.name + SUFFIX)
    lines = dict.fromkeys(path.read_bytes().splitlines() if path.exists() else ())
    for row, why in refused:
        entry = _FORMAT.versioned({"table": table, "why": why, "row": row})
        lines[json.dumps(entry, default=lambda blob: {"hex": blob.hex()}).encode()] = None
    write_file(path, b"".join(line + b"\n" for line in lines))
    row, why = refused[0]
    name = " ".join(f"{value!r:.60}" for value in list(row.values())[:2])
    more = f", and {len(refused) - 1} more," if len(refused) > 1 else ""
    what = f"the row {name} of {table}{more} cannot be loaded ({why})"
    losses.note(database, f"{database}: {what}; it is set aside in {path.name}")
