"""A connection whose errors name its file, which SQLite's own do not.

An error keeps its class and its code, so callers tell damage from a full disk as they would without this.
It gains `cause`, which is SQLite's own words, and `is_damaged_file`.
"""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any


def is_corruption(error: BaseException) -> bool:
    """Whether an error from any statement is the file's fault, and not that of the statement's values."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:  # Python raises this one itself, for text that is not UTF-8
        return isinstance(error, sqlite3.OperationalError) and "Could not decode" in str(error)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _naming(method: Callable[..., Any]) -> Any:
    def call(cursor: sqlite3.Cursor, *arguments: object) -> Any:
        try:
            return method(cursor, *arguments)
        except sqlite3.DatabaseError as error:
            assert isinstance(cursor.connection, NamingConnection)
            cursor.connection.name_file_in(error)
            raise

    return call


class _Cursor(sqlite3.Cursor):
    """Rows are read as they are fetched, so any of these may meet damage."""

    execute = _naming(sqlite3.Cursor.execute)
    executemany = _naming(sqlite3.Cursor.executemany)
    fetchone = _naming(sqlite3.Cursor.fetchone)
    fetchmany = _naming(sqlite3.Cursor.fetchmany)
    fetchall = _naming(sqlite3.Cursor.fetchall)
    __next__ = _naming(sqlite3.Cursor.__next__)


class NamingConnection(sqlite3.Connection):
    _name: Path | None = None

    def name_errors(self, path: Path | None, remedy: str) -> None:
        self._name, self._remedy = path, remedy

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = self.cursor(_Cursor).execute(sql, parameters)
        return cursor

    def executemany(self, sql: str, parameters: Any, /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = self.cursor(_Cursor).executemany(sql, parameters)
        return cursor

    def name_file_in(self, error: sqlite3.DatabaseError) -> None:
        if self._name is None or hasattr(error, "cause"):
            return
        cause, is_damaged = str(error), is_corruption(error)
        vars(error).update(cause=cause, is_damaged_file=is_damaged)
        if is_damaged:
            error.args = (f"{self._name} is damaged ({cause}); {self._remedy}",)
        else:
            error.args = (f"{self._name} cannot be used: {cause}",)
