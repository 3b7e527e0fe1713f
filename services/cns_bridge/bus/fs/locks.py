"""Kernel locks, which vanish with the process that holds them.

A *sign* is a shared lock that a reader holds on an inbox for others on its host to see: "this reader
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


def reader_sign(token: str) -> int:
    return 1 << 56 | int(token, 16)


def agent_sign(name: str) -> int:
    return 2 << 56 | int(tag(name), 16)


def reply_sign(reply_tag: str) -> int:
    return 3 << 56 | int(reply_tag, 16)


class RangeSigns:
    """Linux: one byte of the directory itself, locked through its open file description. Leaves no file."""

    _FLOCK = struct.Struct("hhqqi4x")

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def show(self, sign: int) -> None:
        self._call(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, sign)

    def hide(self, sign: int) -> None:
        self._call(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, sign)

    def is_shown(self, sign: int) -> bool:
        """By anyone else."""
        kind: int = self._FLOCK.unpack(self._call(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, sign))[0]
        return kind != fcntl.F_UNLCK

    def disown(self) -> None:
        """In a forked child, leaves the signs to the parent. Closing the folder is all that takes."""

    def _call(self, command: int, kind: int, sign: int) -> bytes:
        return fcntl.fcntl(self._folder.fd, command, self._FLOCK.pack(kind, os.SEEK_SET, sign, 1, 0))


class FileSigns:
    """Other POSIX systems: flock on a dot file, removed by the last to let go."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._held: dict[int, int] = {}

    def show(self, sign: int) -> None:
        while sign not in self._held:
            fd = self._open(sign, os.O_CREAT)
            fcntl.flock(fd, fcntl.LOCK_SH)
            if os.fstat(fd).st_nlink:
                self._held[sign] = fd
            else:
                os.close(fd)  # a prober removed it before it was locked

    def hide(self, sign: int) -> None:
        if sign in self._held:
            os.close(self._held.pop(sign))
            self.is_shown(sign)

    def is_shown(self, sign: int) -> bool:
        try:
            fd = self._open(sign, 0)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(fd).st_nlink:
                self._folder.remove(f".{sign:x}.sign")
        except BlockingIOError:
            return True
        finally:
            os.close(fd)
        return False

    def disown(self) -> None:
        """In a forked child, leaves the signs to the parent."""
        while self._held:
            os.close(self._held.popitem()[1])

    def __del__(self) -> None:
        for sign in list(self._held):
            with suppress(OSError):
                self.hide(sign)

    def _open(self, sign: int, create: int) -> int:
        flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK | create
        return os.open(f".{sign:x}.sign", flags, 0o666, dir_fd=self._folder.fd)


Signs = RangeSigns | FileSigns


def signs_on(folder: Folder) -> Signs:
    return RangeSigns(folder) if LINUX else FileSigns(folder)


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
