"""Many small dead letters in one compressed file: cns_dead_letter/.bundles/NUMBER.jsonl.gz.

The first line gives the format's version and the number of letters, and each further line is one letter. Every
change replaces the whole file, under a lock on the folder, so a crash leaves a bundle as it was or as it became.
"""

import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.fs.locks import take_lock
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.mailbox.filenames import is_our_temporary
from cns_bridge.errors import PacketError, VersionError
from cns_bridge.protocol.limits import Limits

FOLDER = ".bundles"
UNREADABLE = (ValueError, LookupError, TypeError, PacketError, VersionError, zlib.error)

_FORMAT = RecordFormat()
_NAME = re.compile(r"[0-9]{9}\.jsonl\.gz")
# Before compression. Adding to a bundle of this size takes the transport about as long as routing a batch.
_FULL_AT = 256 << 10
_LIMITS = Limits(max_packet_bytes=16 << 20)  # the agent can write there, so a file may be anything
_GZIP = 16 + zlib.MAX_WBITS
_HEAD_BYTES = 1024

Entry = dict[str, Any]  # a letter's fields, beginning with `file`, which tells it from the others


class Bundles:
    """`patience` is how long a change waits for another process's, before it raises BlockingIOError."""

    def __init__(self, dead_letters: Place, *, flush: bool, patience: float) -> None:
        self.place = Place(os.path.join(dead_letters.path, FOLDER))
        self._flush, self._patience = flush, patience

    def names(self) -> list[str]:
        """Oldest first."""
        try:
            with self.place.open() as folder:
                return _names_in(folder)
        except OSError:
            return []

    def count(self) -> int:
        """Of the letters, from the first line of each bundle. One that is damaged counts as one."""
        with suppress(OSError), self.place.open() as folder:
            return sum(_count_in(folder, name) for name in _names_in(folder))
        return 0

    def entries(self, name: str) -> list[Entry]:
        """Raises one of UNREADABLE if the bundle is damaged. One that has gone has none."""
        with suppress(FileNotFoundError), self.place.open() as folder:
            return [json.loads(line) for line in _read(folder, name).values()]
        return []

    def entry(self, name: str, file: str) -> Entry:
        with self.place.open() as folder:
            line = _read(folder, name).get(_key(file))
        if line is None:
            raise FileNotFoundError(f"{file} is no longer in {self.place.path}/{name}")
        entry: Entry = json.loads(line)
        return entry

    def add(self, entries: list[Entry]) -> None:
        """All go into one bundle. Those that the newest holds already, as after a crash, are passed over."""
        self.place.open_or_make().close()
        with self._locked() as folder:
            names = _names_in(folder)
            number = int(names[-1].partition(".")[0]) if names else 0
            try:
                lines = _read(folder, names[-1]) if names else {}
            except UNREADABLE:
                lines = {}
            new = {key: _line(entry) for entry in entries if (key := _key(entry["file"])) not in lines}
            if new and (not lines or sum(map(len, lines.values())) >= _FULL_AT):
                number, lines = number + 1, {}
            self._write(folder, f"{number:09}.jsonl.gz", lines | new)

    def change(self, name: str, changes: Mapping[str, Entry | None]) -> None:
        """Replaces the letters that have those files, or with None removes them. Emptying a bundle takes no room."""
        with suppress(FileNotFoundError), self._locked() as folder:
            lines = _read(folder, name)
            for file, entry in changes.items():
                if entry is None:
                    lines.pop(_key(file), None)
                elif _key(file) in lines:
                    lines[_key(file)] = _line(entry)
            self._write(folder, name, lines)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._locked() as folder:
            self._write(folder, name, {})

    def tidy(self) -> None:
        """Removes what a crash left of a bundle that was being replaced."""
        with suppress(FileNotFoundError), self._locked():
            pass

    @contextmanager
    def _locked(self) -> Iterator[Folder]:
        with self.place.open() as folder:
            take_lock(folder.fd, self._patience)
            for name in filter(is_our_temporary, folder.names()):
                folder.remove(name)
            yield folder

    def _write(self, folder: Folder, name: str, lines: dict[bytes, bytes]) -> None:
        if lines:
            text = _FORMAT.dumps({"letters": len(lines)}) + b"".join(lines.values())
            folder.replace(name, zlib.compress(text, level=1, wbits=_GZIP), flush=self._flush)
            return
        folder.remove(name)
        if self._flush:
            folder.flush()
        with suppress(OSError):  # it holds others
            os.rmdir(self.place.path)


def _names_in(folder: Folder) -> list[str]:
    return sorted(filter(_NAME.fullmatch, folder.names()))


def _line(entry: Entry) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def _key(file: str) -> bytes:
    """How that letter's line begins, so that a bundle can be changed without parsing it."""
    return _line({"file": file}).removesuffix(b"}\n")


def _read(folder: Folder, name: str) -> dict[bytes, bytes]:
    """The lines, by their keys."""
    unpacker = zlib.decompressobj(_GZIP)
    text = unpacker.decompress(folder.read(name, _LIMITS)[0], _LIMITS.max_packet_bytes)
    if not unpacker.eof:
        raise ValueError("it is cut short, or too large")
    head, *lines = text.splitlines(keepends=True)
    _FORMAT.loads(head, f"{folder.path}/{name}")
    return {line.partition(b",")[0]: line for line in lines}


def _count_in(folder: Folder, name: str) -> int:
    try:
        fd, _ = folder.open(name)
        with open(fd, "rb", buffering=0) as file:
            start = zlib.decompressobj(_GZIP).decompress(file.read(_HEAD_BYTES), _HEAD_BYTES)
        return int(_FORMAT.loads(start.partition(b"\n")[0], name)["letters"])
    except FileNotFoundError:
        return 0
    except UNREADABLE:
        return 1
