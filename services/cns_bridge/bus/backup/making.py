"""Makes a backup. It stops nothing: the order in which it copies is what makes the copy consistent."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cns_bridge.bus.backup import archive
from cns_bridge.bus.backup.cut import Cut, add_journals
from cns_bridge.bus.backup.mailboxes import Mailboxes
from cns_bridge.bus.fs.database import Format, check_not_emptied, connect, remove_database, reporting
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import take_lock
from cns_bridge.bus.fs.watched_database import check_soundness
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.rewriting import backing_up
from cns_bridge.errors import CnsError

Track = Callable[[Iterator[None]], Iterable[None]]  # is handed a step for each file, to show progress

_PATIENCE = 120.0
_ANY_DATABASE = Format([], "see 'cns doctor'. No backup was made")
_IDENTITIES = ("registry", "keys", "links")
_TOPICS = "state/topics"
_COPIED_APART = (*_IDENTITIES, _TOPICS, "bus/agents", "bus/deferred", "bus/later", "bus/journal")
# What belongs to running processes or to this boot, and what is rebuilt from the journal.
_NOT_NEEDED = (
    *(
        "state/run",
        "state/logs",
        "state/metrics",
        "state/monitor",
        "state/presence",
        "state/unread/since.json",
    ),
    *("state/transport/reserve", "state/transport/prune", "state/transport/*.sqlite"),
    *("state/ledger/index.sqlite", "state/*.sqlite-*", "state/*/.*.new*", "*/.*.tmp", "lost+found"),
)


def back_up(home: Home, file: str | os.PathLike[str], track: Track = iter) -> dict[str, Any]:
    """Returns what `cns backup --json` prints. After an error, `file` is as it was."""
    home.require().require_services()
    target = Path(os.path.realpath(os.path.expanduser(file)))
    _check_target(home, target)
    began = time.time()
    try:
        with _replacing(target) as (fd, scratch), backing_up(home, _PATIENCE), archive.writing(fd) as writer:
            writer.add_note(
                archive.OPENING, {"time": began, "host": os.uname().nodename, "home": str(home.path)}
            )
            backup = _Backup(home, writer, scratch)
            for _ in track(backup.run()):
                pass
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise CnsError(f"no backup was made at {target}: {error.strerror or error}{where}") from error
    size = target.stat().st_size
    return {
        "file": str(target),
        "time": began,
        "files": writer.files,
        "bytes": size,
        "left_out": backup.left_out,
    }


def _check_target(home: Home, target: Path) -> None:
    if target.is_relative_to(home.path):
        raise CnsError(f"{target} is inside the home; choose a place outside it, on another disk if you can")
    if not target.parent.is_dir():
        raise CnsError(f"there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise CnsError(f"{target} is not a file; give the name of one, such as {target / 'cns.tar.gz'}")
    if target.exists() and target.stat().st_size and not archive.is_backup(target):
        raise CnsError(f"{target} exists and is not a backup, so it is left alone; choose another name")


@contextmanager
def _replacing(target: Path) -> Iterator[tuple[int, Path]]:
    """A private file that takes the target's place, and a path for a database's copy. Both names are reused."""
    partial = target.with_name(f".{target.name}.partial")
    scratch = partial.with_name(f"{partial.name}.sqlite")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as stream:
        fd = stream.fileno()
        try:
            take_lock(fd, 0)
            is_ours = os.path.samestat(os.fstat(fd), partial.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise CnsError(f"another backup is being written to {target}")
        try:
            stream.truncate()
            yield fd, scratch
            partial.replace(target)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        finally:
            remove_database(scratch)
    with Place(target.parent).open() as folder:
        folder.flush()


def _may_be_a_link(name: str, path: Path) -> bool:
    """Settings and a service's folder may lie elsewhere. Further down, a link may be a sandboxed agent's."""
    parent = name.rpartition("/")[0]
    return parent == "state" or name in ("state", "bus") or (not parent and path.is_file())


class _Backup:
    """`left_out` has the paths that could not be copied, each with the reason."""

    def __init__(self, home: Home, writer: archive.Archive, scratch: Path) -> None:
        self._home, self._archive, self._scratch = home, writer, scratch
        self.left_out: dict[str, str] = {}
        self._mail = Mailboxes(home, writer, self.left_out)
        self._identities: dict[Path, bytes] = {}

    def run(self) -> Iterator[None]:
        """The steps of docs/internals/backups.md."""
        home, mail = self._home, self._mail
        self._add_identities()
        yield from mail.add_inboxes()
        cut = Cut(home)
        yield from mail.add_inboxes()
        yield from self._add_tree(home.path)
        yield from mail.add_outboxes()
        mail.note_what_is_gone()
        yield from mail.add_dead_letters()
        yield from mail.add_outboxes()
        for record in cut.advance():
            mail.note_routed(record)
        ends = cut.ends()
        mail.end_at(cut)
        yield from mail.add_inboxes()
        if (home.path / _TOPICS).is_dir():
            yield from self._add_tree(home.path / _TOPICS)
        self._add_identities()
        yield from add_journals(self._archive, home, ends)
        self._archive.add_note(archive.CLOSING, {"gone": mail.gone, "left_out": self.left_out})

    def _add_identities(self) -> None:
        """Those that are new or changed. A key that was rotated meanwhile is kept as the old one."""
        home, before = self._home, dict(self._identities)
        with home.registry.locked():
            folders = [home.path / name for name in _IDENTITIES if (home.path / name).is_dir()]
            files = [path for folder in folders for path in folder.glob("[!.]*") if path.is_file()]
            for path in files:
                with suppress(FileNotFoundError):
                    self._identities[path] = path.read_bytes()
        for folder in folders:
            self._archive.add_folder(folder.name, folder.stat().st_mode)
        for path, content in self._identities.items():
            if content == before.get(path):
                continue
            name = path.relative_to(home.path).as_posix()
            self._archive.add_bytes(name, content)
            if path in before and path.suffix == ".key":
                if Path(f"{path}.old") in before:
                    raise CnsError(
                        f"the key of {path.stem} was rotated twice during the backup; run it again"
                    )
                self._archive.add_bytes(f"{name}.old", before[path])

    def _add_tree(self, folder: Path) -> Iterator[None]:
        for path in sorted(folder.iterdir()):
            name = path.relative_to(self._home.path).as_posix()
            if name in _COPIED_APART or any(fnmatchcase(name, pattern) for pattern in _NOT_NEEDED):
                continue
            with suppress(FileNotFoundError):
                if path.is_symlink() and not _may_be_a_link(name, path):
                    self.left_out[str(path)] = "it is a symbolic link"
                elif path.is_dir():
                    self._archive.add_folder(name, path.stat().st_mode)
                    yield from self._add_tree(path)
                elif fnmatchcase(name, "state/*.sqlite"):
                    self._add_database(name, path)
                elif path.is_file():
                    with path.open("rb") as stream:
                        self._archive.add_file(name, stream)
            yield

    def _add_database(self, name: str, path: Path) -> None:
        check_not_emptied(path, _ANY_DATABASE)
        remove_database(self._scratch)
        self._scratch.touch(0o600, exist_ok=False)
        with (
            reporting(path, _ANY_DATABASE),
            closing(connect(path, "ro")) as source,
            closing(sqlite3.connect(self._scratch)) as copy,
        ):
            source.execute("SELECT 1 FROM sqlite_master").fetchall()  # `backup` would wait on a lock for ever
            copy.execute("PRAGMA synchronous = OFF")
            try:
                source.backup(copy)
            except sqlite3.OperationalError as error:
                raise OSError(f"{path} cannot be copied there: {error}") from None
            check_soundness(copy)
        with self._scratch.open("rb") as stream:
            self._archive.add_file(name, stream)
