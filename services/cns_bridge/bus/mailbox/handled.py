"""The packets that an agent has already acted on.

Whoever can write to an inbox can put a delivered packet back in it, and its signature still holds. An
agent whose actions must not repeat keeps the ids here, outside the mailbox.
"""

import threading
from hashlib import sha256
from pathlib import Path

from cns_bridge.bus.fs.database import Format, open_database, synchronous
from cns_bridge.protocol.packet import Header

_FORMAT = Format(
    ["CREATE TABLE IF NOT EXISTS handled_v1 (key BLOB PRIMARY KEY) WITHOUT ROWID;"],
    "delete it, which forgets what has been handled",
)


class HandledIds:
    """`shared` allows several processes, at the cost of a slower commit: SQLite's WAL wants one writer."""

    def __init__(self, path: Path, *, flush: bool, shared: bool) -> None:
        self._lock = threading.Lock()
        journal = f"PRAGMA journal_mode = {'TRUNCATE' if shared else 'WAL'};"
        self._db = open_database(path, _FORMAT, journal + synchronous(flush))

    def __contains__(self, header: Header) -> bool:
        with self._lock:
            return bool(
                self._db.execute("SELECT 1 FROM handled_v1 WHERE key = ?", (_key(header),)).fetchall()
            )

    def add(self, header: Header) -> None:
        with self._lock:
            self._db.execute("INSERT OR IGNORE INTO handled_v1 VALUES (?)", (_key(header),))

    def close(self) -> None:
        with self._lock:
            self._db.close()


def _key(header: Header) -> bytes:
    return sha256(f"{header.origin_id} {header.packet_id}".encode("utf-8", "surrogatepass")).digest()[:16]
