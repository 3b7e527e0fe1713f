"""File operations in a directory that someone else can write to.

A mailbox is shared with whoever runs its agent, so nothing here follows a link or reads anything but a
regular file, and every operation is relative to an open directory.
"""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Self

from cns_bridge._native.files import Directory, Status, fingerprint, fingerprint_of, flush_file, write_all
from cns_bridge._native.stamps import temporary_name
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import CEILINGS

__all__ = [
    "Fingerprint",
    "Folder",
    "Place",
    "Status",
    "fingerprint",
    "fingerprint_of",
    "flush_file",
    "make_folder",
    "write_all",
    "write_file",
]

_ANCESTOR = os.O_PATH if LINUX else os.O_RDONLY
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_OPEN_AT_ONCE = 128

Fingerprint = tuple[int, int, int]


class Folder(Directory):
    """An open directory. Reading, creating, renaming and removing are in cext/files.pyx."""

    __slots__ = ()

    def names(self) -> list[str]:
        return os.listdir(self.fd)

    def create_many(self, files: Iterable[tuple[str, bytes]], count: int, flush: bool) -> None:
        """Writes `count` new files. Flushing them together costs under half of flushing each in turn."""
        if flush and not filesystems.flushes_at_once(self.path, count):
            self.create_flushed(files)
            return
        for name, data in files:
            self.create(name, data)
        if flush:
            filesystems.flush_filesystem(self.fd)

    def create_flushed(self, files: Iterable[tuple[str, bytes]]) -> None:
        pending = iter(files)
        while True:
            opened = []
            try:
                for name, data in islice(pending, _OPEN_AT_ONCE):
                    opened.append(os.open(name, _CREATE, 0o666, dir_fd=self.fd))
                    write_all(opened[-1], data)
                _flush_together(opened)
            finally:
                for fd in opened:
                    os.close(fd)
            if len(opened) < _OPEN_AT_ONCE:
                return

    def flush_files(self, names: Iterable[str]) -> list[str]:
        """Flushes files that were written earlier, and returns the names of those that are gone."""
        gone, opened = [], []
        try:
            for name in names:
                try:
                    opened.append(self.open(name)[0])
                except (FileNotFoundError, PacketError):
                    gone.append(name)
            _flush_together(opened)
        finally:
            for fd in opened:
                os.close(fd)
        return gone

    def replace(self, name: str, data: bytes, *, flush: bool = True, mode: int = 0o666) -> None:
        """Gives `name` new content, atomically."""
        temporary = temporary_name()
        self.create(temporary, data, flush=flush, mode=mode)
        try:
            self.rename(temporary, name)
        except BaseException:
            self.discard(temporary)
            raise
        if flush:
            self.flush()

    def now(self) -> float:
        """The time on the clock that dates its files, which may be another host's."""
        name = temporary_name()
        self.create(name, b"")
        try:
            return self.read(name, CEILINGS)[1].st_mtime_ns / 1e9
        finally:
            self.discard(name)

    def flush(self) -> None:
        """Makes the directory's entries durable, where the filesystem has such a thing."""
        try:
            flush_file(self.fd)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise


def _flush_together(opened: list[int]) -> None:
    if len(opened) > 1 and LINUX:
        for fd in opened:  # starts each write, without waiting
            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    for fd in opened[:-1]:
        os.fsync(fd)
    if opened:
        flush_file(opened[-1])  # on macOS, this empties the drive's cache for them all


class Place:
    """The path of a directory, which must hold no link.

    It is opened for each piece of work and not kept open, so that a mount can go away and come back.
    """

    __slots__ = ("identity", "path")

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self.identity = (0, 0)

    @classmethod
    def resolved(cls, path: str | os.PathLike[str]) -> Self:
        """For a path that the user chose, whose links are theirs to follow."""
        return cls(os.path.realpath(path))

    def open(self) -> Folder:
        folder = Folder(self.path)
        if folder.identity != self.identity:
            folder = self._walk()
            self.identity = folder.identity
        return folder

    def open_or_make(self) -> Folder:
        """Makes the directory on first use. Its parent must exist."""
        try:
            return self.open()
        except FileNotFoundError:
            parent, name = os.path.split(self.path)
            with Place(parent).open() as folder, suppress(FileExistsError):
                os.mkdir(name, dir_fd=folder.fd)
                folder.flush()
            return self.open()

    def _walk(self) -> Folder:
        """O_NOFOLLOW guards only the last step of a path, so a new directory is reached one step at a time."""
        folder, path = Folder("/"), ""
        for step in filter(None, self.path.split("/")):
            path += f"/{step}"
            folder = Folder(path, folder.fd, os.O_RDONLY if path == self.path else _ANCESTOR)
        return folder


def writing_of(status: Status) -> str:
    """Identifies this writing of a file, whatever it is renamed to."""
    return f"{status.st_ino} {status.st_mtime_ns}"


def make_folder(path: str | os.PathLike[str]) -> None:
    """Makes a directory and its parents, flushed: a power cut would take a new one with all that it holds."""
    if not os.path.isdir(path):
        place = Place.resolved(path)
        make_folder(os.path.dirname(place.path))
        place.open_or_make().close()


def write_file(path: str | os.PathLike[str], data: bytes, *, flush: bool = True) -> None:
    """Replaces a private file of the home, atomically."""
    parent, name = os.path.split(path)
    with Place.resolved(parent).open() as folder:
        folder.replace(name, data, flush=flush, mode=0o600)


def remove_file(path: str | os.PathLike[str]) -> None:
    """Removes a private file of the home, if it is there, so that a power cut does not bring it back."""
    with suppress(FileNotFoundError):
        os.unlink(path)
    with Place.resolved(os.path.dirname(path)).open() as folder:
        folder.flush()
