"""Kernel locks, which vanish with the process that holds them.

A reader holds shared locks on its inbox, each with a number, for others on its host to see: "this reader
lives", "this agent is reading", "this reply is awaited". A *lock file* keeps out a second copy.
"""

import fcntl
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.bus.mailbox.filenames import tag


def reader_lock(token: str) -> int:
    return 1 << 56 | int(token, 16)


def agent_lock(name: str) -> int:
    return 2 << 56 | int(tag(name), 16)


def reply_lock(reply_tag: str) -> int:
    return 3 << 56 | int(reply_tag, 16)


class RangeLocks:
    """Linux: one byte of the directory itself, locked through its open file description. Leaves no file."""

    _FLOCK = struct.Struct("hhqqi4x")

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def hold(self, lock: int) -> None:
        self._call(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, lock)

    def release(self, lock: int) -> None:
        self._call(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, lock)

    def is_held(self, lock: int) -> bool:
        """By anyone else."""
        kind: int = self._FLOCK.unpack(self._call(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, lock))[0]
        return kind != fcntl.F_UNLCK

    def disown(self) -> None:
        """In a forked child, leaves the locks to the parent. Closing the folder is all that takes."""

    def _call(self, command: int, kind: int, lock: int) -> bytes:
        return fcntl.fcntl(self._folder.fd, command, self._FLOCK.pack(kind, os.SEEK_SET, lock, 1, 0))


class FileLocks:
    """Other POSIX systems: flock on a dot file, removed by the last to let go."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._held: dict[int, int] = {}

    def hold(self, lock: int) -> None:
        while lock not in self._held:
            fd = self._open(lock, os.O_CREAT)
            fcntl.flock(fd, fcntl.LOCK_SH)
            if os.fstat(fd).st_nlink:
                self._held[lock] = fd
            else:
                os.close(fd)  # a prober removed it before it was locked

    def release(self, lock: int) -> None:
        if lock in self._held:
            os.close(self._held.pop(lock))
            self.is_held(lock)

    def is_held(self, lock: int) -> bool:
        try:
            fd = self._open(lock, 0)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(fd).st_nlink:
                self._folder.remove(f".{lock:x}.sign")
        except BlockingIOError:
            return True
        finally:
            os.close(fd)
        return False

    def disown(self) -> None:
        """In a forked child, leaves the locks to the parent."""
        while self._held:
            os.close(self._held.popitem()[1])

    def __del__(self) -> None:
        for lock in list(self._held):
            with suppress(OSError):
                self.release(lock)

    def _open(self, lock: int, create: int) -> int:
        flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK | create
        return os.open(f".{lock:x}.sign", flags, 0o666, dir_fd=self._folder.fd)


FolderLocks = RangeLocks | FileLocks


def locks_on(folder: Folder) -> FolderLocks:
    return RangeLocks(folder) if LINUX else FileLocks(folder)


@contextmanager
def lock_file(path: Path, patience: float) -> Iterator[int]:
    """Holds `path` alone. Raises BlockingIOError if another still has it after `patience` seconds."""
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        take_lock(fd, patience)
        yield fd
    finally:
        os.close(fd)


def take_lock(fd: int, patience: float) -> None:
    """As `lock_file`, for a file or folder that is open. Closing it lets go."""
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.005)


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
