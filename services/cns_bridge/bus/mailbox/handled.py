"""The packets that an agent has already acted on.

Whoever can write to an inbox can put a delivered packet back in it, and its signature still holds. An
agent whose actions must not repeat keeps the ids here, outside the mailbox.
"""

import threading
from hashlib import sha256
from pathlib import Path

from cns_bridge.bus.fs.database import DamagedError, Format, open_database, reporting, synchronous
from cns_bridge.protocol.packet import Header

_FORMAT = Format(
    ["CREATE TABLE IF NOT EXISTS handled_v1 (key BLOB PRIMARY KEY) WITHOUT ROWID;"],
    "restore it from a backup, or move it aside, after which a packet that comes twice may be handled twice",
)


class HandledIds:
    """`shared` allows several processes, at the cost of a slower commit: SQLite's WAL wants one writer."""

    def __init__(self, path: Path, *, flush: bool, shared: bool) -> None:
        self._path, self._shared, self._lock = path, shared, threading.Lock()
        journal = f"PRAGMA journal_mode = {'TRUNCATE' if shared else 'WAL'};"
        self._pragmas = journal + synchronous(flush)
        self._db = open_database(path, _FORMAT, self._pragmas)
        self._damage: DamagedError | None = None

    def __contains__(self, header: Header) -> bool:
        return bool(self._execute("SELECT 1 FROM handled_v1 WHERE key = ?", header))

    def add(self, header: Header) -> None:
        self._execute("INSERT OR IGNORE INTO handled_v1 VALUES (?)", header)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _execute(self, statement: str, header: Header) -> list[tuple[int]]:
        """Damage that a write met fails the reads too, or a job would be run again and again, unrecorded."""
        with self._lock:
            # A shared one may be outside any service, where nothing else looks.
            if self._shared and (self._db.fault() or not self._db.path):
                self._db.close()
                self._db, self._damage = open_database(self._path, _FORMAT, self._pragmas), None
            if self._damage:
                raise DamagedError(*self._damage.args)
            try:
                with reporting(self._path, _FORMAT):
                    return self._db.execute(statement, (_key(header),)).fetchall()
            except DamagedError as error:
                self._damage = error
                raise


def _key(header: Header) -> bytes:
    return sha256(f"{header.origin_id} {header.packet_id}".encode("utf-8", "surrogatepass")).digest()[:16]
