"""What the bus needs of the machine: a recent SQLite, and inotify to spare."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from cns_bridge._native.events import Events, Inotify
from cns_bridge.bus.fs.database import connect
from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.runtime.settings import Settings

_OLDEST_SQLITE = (3, 27, 0)  # for the ledger's `remove_diacritics 2`
_SQLITE_PARTS = {
    "FTS5": "CREATE VIRTUAL TABLE words USING fts5 (text)",
    "JSON": "SELECT * FROM json_each('[]')",
}
_ANOTHER_PYTHON = "install CNS Bridge on a Python with a newer SQLite, such as one from 'uv python install'"
_INOTIFY_LIMITS = {errno.EMFILE: ("instances", 1024), errno.ENOSPC: ("watches", 524_288)}


def check_sqlite(session: Session, settings: Settings) -> Iterator[Finding]:
    found = f"SQLite {'.'.join(map(str, sqlite3.sqlite_version_info))}"
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed = ".".join(map(str, _OLDEST_SQLITE))
        yield Finding("fault", f"{found} is too old, as {needed} is needed; {_ANOTHER_PYTHON}")
    elif lacking := [part for part, statement in _SQLITE_PARTS.items() if not _runs(statement)]:
        yield Finding("fault", f"{found} was built without {' and '.join(lacking)}; {_ANOTHER_PYTHON}")
    else:
        yield Finding("ok", f"{found} has all that the bus uses")


def _runs(statement: str) -> bool:
    with closing(connect(None)) as db:
        try:
            db.execute(statement)
        except sqlite3.OperationalError:
            return False
    return True


def check_inotify(session: Session, settings: Settings) -> Iterator[Finding]:
    """Tries for an instance and a watch, since the kernel does not say how many are taken."""
    if not LINUX:
        return
    try:
        events: Events[None] = Events(Inotify(), -1, -1)
        events.add(os.fsencode(session.home.path), None)
        events.end()
    except OSError as error:
        if error.errno not in _INOTIFY_LIMITS:
            yield Finding("warning", f"it cannot be used ({error.strerror}), so mail is polled for")
            return
        what, ample = _INOTIFY_LIMITS[error.errno]
        with suppress(OSError):
            ample = max(ample, 2 * int(Path(f"/proc/sys/fs/inotify/max_user_{what}").read_text()))
        yield Finding(
            "warning",
            f"this user's inotify {what} are used up, so new readers poll for mail; run "
            f"'sudo sysctl fs.inotify.max_user_{what}={ample}', and keep that in /etc/sysctl.d",
        )
    else:
        yield Finding("ok", "an instance and a watch are to be had")
