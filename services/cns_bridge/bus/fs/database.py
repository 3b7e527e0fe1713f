"""Opens SQLite files: brings each to its present format, and names the file when it cannot be used.

A file's format is its `user_version`. A fault of the machine, such as a full disk, is an OSError and may
pass. Damage is a DamagedError, which says the way out; the file is left as it was found. Every file that
`open_database` opens is watched for being deleted or replaced; see watched_database.py. An error from
any later query names the file too; see named_errors.py.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import take_lock
from cns_bridge.bus.fs.watched_database import WatchedConnection
from cns_bridge.errors import HomeError

EMPTIED = "it has been cut to no length"

_PATIENCE = 30.0
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)

# For a file that is saved now and then for as long as readings flow. By default its log would creep up to 4 MB.
SHORT_LOG = "PRAGMA wal_autocheckpoint = 50;"


class DamagedError(HomeError):
    """The file is not a sound database."""


class Format(NamedTuple):
    """`steps[n]`, a script or a function, turns format n into n + 1. A new file has format 0.

    `remedy` tells the owner of a damaged file what to do. An index can be rebuilt from elsewhere.
    """

    steps: Sequence[str | Callable[[sqlite3.Connection], None]]
    remedy: str
    is_index: bool = False


def is_damage(error: sqlite3.DatabaseError) -> bool:
    """As against a fault of the machine, such as a full disk, which a rebuild would not mend."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:  # raised by Python itself, as for text that is not UTF-8
        return not isinstance(error, sqlite3.ProgrammingError)
    return code & 0xFF in _DAMAGE


def synchronous(flush: bool) -> str:
    return f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'};"


@contextmanager
def transaction(db: sqlite3.Connection, *, flush: bool) -> Iterator[None]:
    """For a file that is opened with `synchronous(False)`, and flushes only some of its commits."""
    if flush:
        db.execute(synchronous(True))
    with db:
        db.execute("BEGIN")
        yield
    if flush:
        db.execute(synchronous(False))


def connect(
    path: Path | None, mode: Literal["ro", "rw", "rwc"] = "rwc", patience: float = _PATIENCE
) -> WatchedConnection:
    """In memory if there is no `path`. Transactions are begun by hand, and the caller keeps threads apart."""
    address = f"{path.absolute().as_uri()}?mode={mode}" if path else ":memory:"
    db = sqlite3.connect(
        address,
        timeout=patience,
        isolation_level=None,
        check_same_thread=False,
        factory=WatchedConnection,
        uri=True,
    )
    db.execute("PRAGMA fullfsync = ON")  # for macOS, at commits and checkpoints alike
    return db


def open_database(path: Path | None, form: Format, pragmas: str = "") -> WatchedConnection:
    """Makes or migrates the file. `pragmas` run first, so they can set the size of a new file's pages."""
    with reporting(path, form):
        if path:
            _make_if_missing(path, pragmas)
            check_not_emptied(path, form)
        db = connect(path)
        db.name_errors(path, form.remedy)
        try:
            db.executescript(pragmas)
            migrate(db, path, form)
            if path:
                db.watch(path, is_index=form.is_index)
        except BaseException:
            db.close()  # or its lock would shut out the next start, until the collector came
            raise
    return db


def _make_if_missing(path: Path, pragmas: str) -> None:
    """It gets its name only once it has a header, so a file of no length is always damage."""
    if path.exists():
        return
    with Place.resolved(path.parent).open() as folder:
        take_lock(folder.fd, _PATIENCE)
        if not path.exists():
            remove_database(new := path.with_name(f".{path.name}.new"))
            with closing(connect(new)) as db:
                db.executescript(f"PRAGMA synchronous = OFF; {pragmas} PRAGMA user_version = 0;")
            folder.flush_files([new.name])
            remove_database(path)  # or a log that an earlier file left would be applied to this one
            folder.rename(new.name, path.name)
            folder.flush()


def check_not_emptied(path: Path, form: Format) -> None:
    """SQLite would take it for a new database, and delete its log."""
    if not path.stat().st_size:
        raise DamagedError(f"{path} is damaged ({EMPTIED}); {form.remedy}")


def open_snapshot(path: Path, form: Format) -> sqlite3.Connection:
    """The file as it is now, for reading. One that is missing, or of an older format, is migrated in memory."""
    if not path.exists():
        return open_database(None, form)
    check_not_emptied(path, form)
    with reporting(path, form):
        db = connect(path, "ro")
        db.name_errors(path, form.remedy)
        db.execute("BEGIN")
        if version_of(db) == len(form.steps):
            return db
        with closing(db):
            db.backup(copy := connect(None))
        migrate(copy, path, form)
        return copy


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchall()[0][0])


def migrate(db: sqlite3.Connection, path: Path | None, form: Format) -> None:
    """Each step is one transaction, so a crash leaves a whole format."""
    found = version_of(db)
    if not 0 <= found <= len(form.steps):
        raise HomeError(
            f"{path} has format {found}, and this release reads format {len(form.steps)}; upgrade"
        )
    for version, step in enumerate(form.steps[found:], found + 1):
        with db:
            db.executescript(f"BEGIN IMMEDIATE; {step if isinstance(step, str) else ''}")
            if callable(step):
                step(db)
            db.execute(f"PRAGMA user_version = {version}")


@contextmanager
def reporting(path: Path | None, form: Format) -> Iterator[None]:
    """Turns SQLite's errors into a DamagedError or an OSError."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        cause = getattr(error, "cause", error)
        if is_damage(error):
            raise DamagedError(f"{path} is damaged ({cause}); {form.remedy}") from None
        raise OSError(f"{path} cannot be used: {cause}") from None


def files_of(path: Path) -> list[Path]:
    """The database first: once it is gone, no reader can make a new log for it."""
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]


def remove_database(path: Path) -> None:
    for file in files_of(path):
        file.unlink(missing_ok=True)
