"""A backup's file: a tar archive under gzip, whose checksum covers every byte. Both sides stream it.

Its first member is OPENING and its last is CLOSING. The others have their paths within the home.
"""

import gzip
import io
import os
import tarfile
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from cns_bridge.bus.fs.folder import flush_file
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.errors import CnsError

OPENING, CLOSING = "cns-backup.json", "cns-backup-end.json"
NOTES = RecordFormat()

_CHUNK = 1 << 20
_FLUSH_EVERY = 2 << 20  # bytes; a reflex's own flush waits for whatever the disk has been given
_UNREADABLE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


class _Steady(io.BufferedWriter):
    """Flushes as it goes."""

    _unflushed = 0

    def write(self, data: Any) -> int:
        self._unflushed += (size := super().write(data))
        if self._unflushed >= _FLUSH_EVERY:
            self.settle()
        return size

    def settle(self) -> None:
        self.flush()
        flush_file(self.fileno())
        self._unflushed = 0


class Archive:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self.files = 0

    def add_bytes(self, name: str, data: bytes, mode: int = 0o600, changed: float | None = None) -> None:
        self._add(name, io.BytesIO(data), len(data), mode, changed or time.time())

    def add_note(self, name: str, note: Mapping[str, Any]) -> None:
        self.add_bytes(name, NOTES.dumps(note))

    def add_file(self, name: str, stream: IO[bytes], most: int | None = None) -> None:
        """As long as it is now, or its first `most` bytes."""
        status = os.fstat(stream.fileno())
        size = status.st_size if most is None else min(most, status.st_size)
        if size <= _CHUNK:  # at once, since its owner may be cutting it short
            self.add_bytes(name, stream.read(size), status.st_mode, status.st_mtime)
        else:
            self._add(name, stream, size, status.st_mode, status.st_mtime)

    def add_folder(self, name: str, mode: int) -> None:
        member = tarfile.TarInfo(name)
        member.type, member.mode, member.mtime = tarfile.DIRTYPE, mode & 0o777, int(time.time())
        self._tar.addfile(member)

    def _add(self, name: str, stream: IO[bytes], size: int, mode: int, changed: float) -> None:
        member = tarfile.TarInfo(name)
        member.size, member.mode, member.mtime = size, mode & 0o777, changed
        self._tar.addfile(member, stream)
        _forget_members(self._tar)
        self.files += 1


@contextmanager
def writing(fd: int) -> Iterator[Archive]:
    """Unless there was an error, the file is whole and flushed afterwards."""
    with _Steady(io.FileIO(fd, "w", closefd=False)) as stream:
        with (
            gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream) as packed,
            tarfile.TarFile(mode="w", fileobj=packed, copybufsize=_CHUNK) as tar,
        ):
            yield Archive(tar)
        stream.settle()


@contextmanager
def reading(file: Path) -> Iterator[Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]]:
    """Each member, with its content unless it is a folder. Raises CnsError for damage, at the latest on leaving."""
    if not is_backup(file):
        raise CnsError(f"{file} was not made by 'cns backup', or its start is damaged")
    try:
        with gzip.open(file) as packed, tarfile.open(mode="r|", fileobj=packed) as tar:
            yield _members(tar)
            while packed.read(_CHUNK):  # the checksum comes last
                pass
    except EOFError:
        raise CnsError(f"{file} is cut short; copy it again, or use another backup") from None
    except _UNREADABLE as error:
        raise CnsError(f"{file} is damaged ({error}); copy it again, or use another backup") from None


def is_backup(file: Path) -> bool:
    """By its start alone."""
    with suppress(*_UNREADABLE), gzip.open(file) as packed, tarfile.TarFile(fileobj=packed) as tar:
        return bool((first := tar.next()) and first.name == OPENING)
    return False


def _members(tar: tarfile.TarFile) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    while member := tar.next():
        _forget_members(tar)
        is_plain = member.isreg() or member.isdir()
        if not is_plain or not {"", ".", ".."}.isdisjoint(member.name.split("/")) or "\0" in member.name:
            raise tarfile.ReadError(f"{member.name!r:.80} is no file or folder of a home")
        yield member, tar.extractfile(member)


def _forget_members(tar: tarfile.TarFile) -> None:
    """It lists them all, and a home may have a million."""
    vars(tar)["members"].clear()
