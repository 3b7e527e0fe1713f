"""A connection that knows when its file is no longer the one at its path, and saves what it can at `close`.

the file was deleted          it is put back, whole, from the open connection
another file took its place   that one is left alone, and ours is saved beside it
it was written over in place  the same, though what can be saved may not be whole
its -wal file was deleted     the log is written into the database
"""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from itertools import zip_longest
from pathlib import Path

from cns_bridge.bus.fs import losses
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.losses import identity_of
from cns_bridge.bus.fs.named_errors import NamingConnection

_DELETED, _REPLACED, _WRITTEN_OVER, _LOGLESS = (
    "was deleted",
    "was replaced",
    "was written over",
    "lost its -wal file",
)


def check_soundness(db: sqlite3.Connection) -> None:
    """Reads the whole file, and raises sqlite3.DatabaseError if it is not sound."""
    verdict = db.execute("PRAGMA quick_check(1)").fetchall()[0][0]
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])


class WatchedConnection(NamingConnection):
    path: Path | None = None

    def watch(self, path: Path, *, is_index: bool) -> None:
        """Call it once the file has been read, so that its log exists. An index is not worth saving."""
        self.path, self._is_index = path, is_index
        self._file, self._log = path, path.with_name(f"{path.name}-wal")
        self._identity, self._log_identity = identity_of(path), identity_of(self._log)
        self._marks, self._found = self._fingerprints(), ""
        losses.watch(self)

    def fault(self) -> str | None:
        if self.path and not self._found:
            self._found = self._look()
        return f"{self.path} {self._found} while it was in use" if self.path and self._found else None

    def close(self) -> None:
        try:
            if (fault := self.fault()) and self._file.parent.parent.is_dir():
                self._file.parent.mkdir(exist_ok=True)
                losses.note(self._file, f"{fault}; {self._rescue()}")
        finally:
            self.path = None
            losses.unwatch(self)
            super().close()

    def _look(self) -> str:
        if (identity := identity_of(self._file)) != self._identity:
            return _REPLACED if identity else _DELETED
        if not self._log_identity:
            return ""
        if identity_of(self._log) != self._log_identity:
            return _LOGLESS
        # Only a checkpoint writes to the file, and ours come just after a write to the log.
        (file, log), self._marks = self._marks, self._fingerprints()
        is_suspect = file != self._marks[0] and log == self._marks[1]
        return _WRITTEN_OVER if is_suspect and not self._is_checkpointed() else ""

    def _is_checkpointed(self) -> bool:
        """Whether the file, without its log, holds just what this connection sees."""
        address = f"{self._file.absolute().as_uri()}?immutable=1"
        try:
            with closing(sqlite3.connect(address, uri=True)) as alone:
                return all(ours == its for ours, its in zip_longest(self.iterdump(), alone.iterdump()))
        except sqlite3.Error:
            return False

    def _fingerprints(self) -> tuple[object, object]:
        return _fingerprint(self._file), _fingerprint(self._log)

    def _rescue(self) -> str:
        """Closes the connection, and says what was kept."""
        copy = losses.name_beside(self._file, "rescued")
        try:
            self.rollback()
            if self._found == _LOGLESS:
                self.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                return "what that held was written into the database"
            if self._found == _WRITTEN_OVER:  # or closing would write our log into it
                self._give_a_new_inode()
            if not self._is_index:
                with closing(sqlite3.connect(copy)) as target:
                    self.backup(target)
                    check_soundness(target)
        except (sqlite3.Error, OSError) as error:
            copy.unlink(missing_ok=True)
            return f"what it held could not be saved ({error}); restore it from a backup"
        finally:
            super().close()
            self._remove_our_log()
        if self._is_index:
            self._file.unlink(missing_ok=True)
            return "it is only an index, and is rebuilt"
        return self._put_back(copy)

    def _put_back(self, copy: Path) -> str:
        if self._file.exists():
            doubt = "what could be read of the old one" if self._found == _WRITTEN_OVER else "the old one"
            return f"the new file is in use, and {doubt} is saved as {copy.name}"
        copy.rename(self._file)
        with Place.resolved(self._file.parent).open() as folder:
            folder.flush()
        return "it was put back from the open file, with all that it held"

    def _give_a_new_inode(self) -> None:
        twin = losses.name_beside(self._file, "copy")
        shutil.copy(self._file, twin)
        twin.replace(self._file)

    def _remove_our_log(self) -> None:
        """SQLite leaves the log of a file that has moved, and would apply it to whatever comes to the path."""
        is_ours = self._log_identity and identity_of(self._log) in (self._log_identity, None)
        if is_ours and identity_of(self._file) != self._identity:
            for suffix in ("-wal", "-shm"):
                self._file.with_name(self._file.name + suffix).unlink(missing_ok=True)


def _fingerprint(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None
