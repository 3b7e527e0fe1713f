"""Places in the journal that are noted outside it.

Each follower notes how far back it still needs the journal, and the transport prunes only behind them
all. The transport notes how far it has written. A journal that ends before any of these has lost its end.
"""

from contextlib import suppress
from pathlib import Path

from cns_bridge.bus.fs.folder import flush_file
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.frames import Cursor, segment_path

_FORMAT = RecordFormat()


def secure(home: Home, cursor: Cursor) -> None:
    """Call it before saving a cursor. A topic's `flush` leaves batches that a power cut could take from behind it."""
    if home.settings.flushes:
        with suppress(FileNotFoundError), segment_path(home.journal, cursor.segment).open("rb") as stream:
            flush_file(stream.fileno())


def publish(home: Home, name: str, cursor: Cursor) -> None:
    """`cursor` is the oldest place that the follower would read again after a restart."""
    _write(home.state_of("followers") / f"{name}.json", cursor)


def published(home: Home) -> dict[str, Cursor]:
    """A position that cannot be read counts as the start of the journal."""
    return {path.stem: _read(path) for path in sorted((home.state / "followers").glob("*.json"))}


def publish_head(home: Home, cursor: Cursor) -> None:
    _write(home.state_of("transport") / "head.json", cursor)


def reached(home: Home) -> list[Cursor]:
    """Batches that the transport is known to have written, or the ledger to have read."""
    return [_read(home.state / "transport" / "head.json"), _read(home.state / "followers" / "ledger.json")]


def _write(path: Path, cursor: Cursor) -> None:
    _FORMAT.write(path, {**cursor._asdict(), "mac": cursor.mac.hex()}, flush=False)


def _read(path: Path) -> Cursor:
    try:
        noted = _FORMAT.read(path)
        mac = bytes.fromhex(noted.get("mac", "")).ljust(32, b"\0")[:32]
        return Cursor(int(noted["segment"]), int(noted.get("offset", 0)), int(noted["number"]), mac)
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return Cursor()
