"""File operations in a directory that someone else can write to.

A mailbox is shared with whoever runs its agent, so nothing here follows a link or reads anything but a
regular file, and every operation is relative to an open directory.
"""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Self

from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import Limits

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_ANCESTOR = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_EXISTING = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_OPEN_AT_ONCE = 128
_NOT_REGULAR = "it is a link, a directory or a special file; only regular files are read"

Fingerprint = tuple[int, int, int]


def fingerprint(status: os.stat_result) -> Fingerprint:
    """Changes when the file is written or replaced, but not when it is renamed."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def write_all(fd: int, data: bytes) -> None:
    written = os.write(fd, data)
    while written < len(data):
        written += os.write(fd, memoryview(data)[written:])


class Folder:
    """An open directory."""

    __slots__ = ("fd", "path")

    def __init__(self, fd: int, path: str) -> None:
        self.fd, self.path = fd, path

    def close(self) -> None:
        fd, self.fd = self.fd, -1
        if fd >= 0:
            os.close(fd)

    def __del__(self) -> None:
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def names(self) -> list[str]:
        return os.listdir(self.fd)

    def status(self, name: str) -> os.stat_result | None:
        try:
            return os.stat(name, dir_fd=self.fd, follow_symlinks=False)
        except FileNotFoundError:
            return None

    def open(self, name: str, access: int = os.O_RDONLY) -> tuple[int, os.stat_result]:
        """Opens an existing regular file. Raises PacketError for any other kind."""
        try:
            fd = os.open(name, access | _EXISTING, dir_fd=self.fd)
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENXIO, errno.EISDIR):
                raise PacketError(_NOT_REGULAR) from None
            raise
        try:
            status = os.fstat(fd)
            if not stat.S_ISREG(status.st_mode):
                raise PacketError(_NOT_REGULAR)
        except BaseException:
            os.close(fd)
            raise
        return fd, status

    def read(self, name: str, limits: Limits) -> tuple[bytes, os.stat_result]:
        """Raises PacketError for what will never be a packet, and OSError for what may pass."""
        fd, status = self.open(name)
        try:
            limits.check_size(status.st_size)
            data = os.read(fd, status.st_size)
            while len(data) < status.st_size and (more := os.read(fd, status.st_size - len(data))):
                data += more
            return data, status
        finally:
            os.close(fd)

    def create(self, name: str, data: bytes, *, flush: bool = False, mode: int = 0o666) -> None:
        """Writes a new file, or leaves none."""
        fd = os.open(name, _CREATE, mode, dir_fd=self.fd)
        try:
            try:
                write_all(fd, data)
                if flush:
                    os.fsync(fd)
            finally:
                os.close(fd)
        except BaseException:
            self.discard(name)
            raise

    def create_flushed(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Writes new files and flushes them together, which costs under half of flushing each in turn."""
        pending = iter(files)
        while True:
            opened = []
            try:
                for name, data in islice(pending, _OPEN_AT_ONCE):
                    opened.append(os.open(name, _CREATE, 0o666, dir_fd=self.fd))
                    write_all(opened[-1], data)
                if len(opened) > 1 and hasattr(os, "posix_fadvise"):
                    for fd in opened:
                        os.posix_fadvise(
                            fd, 0, 0, os.POSIX_FADV_DONTNEED
                        )  # starts the write, without waiting
                for fd in opened:
                    os.fsync(fd)
            finally:
                for fd in opened:
                    os.close(fd)
            if len(opened) < _OPEN_AT_ONCE:
                return

    def replace(self, name: str, data: bytes, *, flush: bool = True, mode: int = 0o666) -> None:
        """Gives `name` new content, atomically."""
        temporary = f".{os.urandom(8).hex()}.tmp"
        self.create(temporary, data, flush=flush, mode=mode)
        try:
            self.rename(temporary, name)
        except BaseException:
            self.discard(temporary)
            raise
        if flush:
            self.flush()

    def rename(self, old: str, new: str, into: "Folder | None" = None) -> None:
        """Raises only if the file did not move: on NFS a rename that reports failure may have happened."""
        target = into or self
        try:
            os.rename(old, new, src_dir_fd=self.fd, dst_dir_fd=target.fd)
        except OSError as error:
            # The new name may be gone already, taken by whoever was waiting for it.
            if self.status(old) or not (error.errno != errno.ENOENT or target.status(new)):
                raise

    def remove(self, name: str) -> None:
        try:
            os.unlink(name, dir_fd=self.fd)
        except FileNotFoundError:
            return

    def discard(self, name: str) -> None:
        """Removes a file of our own if it can. For use while another error is being reported."""
        with suppress(OSError):
            self.remove(name)

    def flush(self) -> None:
        """Makes the directory's entries durable, where the filesystem has such a thing."""
        try:
            os.fsync(self.fd)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise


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
        folder = Folder(os.open(self.path, _DIRECTORY), self.path)
        status = os.fstat(folder.fd)
        if (status.st_dev, status.st_ino) != self.identity:
            folder.close()
            folder = self._walk()
            status = os.fstat(folder.fd)
            self.identity = status.st_dev, status.st_ino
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
        steps = [step for step in self.path.split("/") if step]
        folder = Folder(os.open("/", _DIRECTORY), self.path)
        for number, step in enumerate(steps, 1):
            with folder as parent:
                flags = _DIRECTORY if number == len(steps) else _ANCESTOR
                folder = Folder(os.open(step, flags, dir_fd=parent.fd), self.path)
        return folder


def write_file(path: str | os.PathLike[str], data: bytes, *, flush: bool = True) -> None:
    """Replaces a private file of the home, atomically."""
    parent, name = os.path.split(path)
    with Place.resolved(parent).open() as folder:
        folder.replace(name, data, flush=flush, mode=0o600)
