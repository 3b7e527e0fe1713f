"""Who sent what to a peer, so that its answers are let in and bear the name that was asked."""

from collections.abc import Iterable

from cns_bridge.bus.fs.database import Format, open_database, synchronous
from cns_bridge.bus.home import Home

ANSWERED_WITHIN = 30 * 86400

FORMAT = Format(
    [
        """CREATE TABLE asked (
            peer TEXT, id BLOB, asker TEXT, name TEXT NOT NULL, time REAL NOT NULL, PRIMARY KEY (peer, id, asker)
        ) WITHOUT ROWID;"""
    ],
    "move it away; answers to earlier questions then reach only agents that are exported",
)


class Asked:
    def __init__(self, home: Home) -> None:
        pragmas = f"PRAGMA journal_mode = WAL; {synchronous(home.settings.flushes)}"
        self._db = open_database(home.state_of("link") / "asked.sqlite", FORMAT, pragmas)

    def note(self, peer: str, sent: Iterable[tuple[str, str, str]], now: float) -> None:
        """`sent` has each packet's id, its sender, and the far agent that it is for."""
        rows = [(peer, _key(packet_id), asker, name, now) for packet_id, asker, name in sent]
        with self._db:
            self._db.execute("BEGIN")
            self._db.executemany("INSERT OR REPLACE INTO asked VALUES (?, ?, ?, ?, ?)", rows)

    def name(self, peer: str, packet_id: str, asker: str) -> str | None:
        query = "SELECT name FROM asked WHERE peer = ? AND id = ? AND asker = ?"
        found = self._db.execute(query, (peer, _key(packet_id), asker)).fetchone()
        return str(found[0]) if found else None

    def prune(self, now: float) -> None:
        self._db.execute("DELETE FROM asked WHERE time < ?", (now - ANSWERED_WITHIN,))

    def close(self) -> None:
        self._db.close()


def _key(packet_id: str) -> bytes:
    return packet_id.encode("utf-8", "surrogatepass")
