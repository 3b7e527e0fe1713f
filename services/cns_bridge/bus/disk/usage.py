"""Measures the room that each part of a home takes. It reads only names and sizes, and follows no link."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from cns_bridge.bus.home import Home

# Each part, with the folders that it is made of. A folder belongs to the part of the one above it, unless it is here.
_FOLDERS = {
    "journal": ("bus/journal",),
    "indexes": ("state/ledger", "state/transport", "state/handled"),
    "inboxes": ("bus/agents/*/inbox", "bus/deferred"),
    "unsent": ("bus/agents/*/outbox", "bus/later"),
    "dead_letters": ("bus/agents/*/cns_dead_letter",),
    "attachments": ("state/attachments",),
    "logs": ("state/logs",),
    "services": ("state",),
    "other": (),
}
PARTS = tuple(_FOLDERS)

# A size costs a system call, and a name a small part of one. So a large folder is estimated from some of its files.
_MEASURED_ALL, _MEASURED_EVERY = 1000, 47
_BLOCK = 512


@dataclass
class Holding:
    """What one part holds. `largest` is the folder with most of it, relative to the home."""

    bytes: int = 0
    files: int = 0
    largest: str | None = None
    largest_bytes: int = 0


class Survey:
    """`holdings` is whole once `steps` has ended."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.holdings = {part: Holding() for part in PARTS}

    def steps(self) -> Iterator[None]:
        """Yields often, so that the caller can do other work in between."""
        pending = [("", "other")]
        while pending:
            folder, part = pending.pop()
            below: list[str] = []
            with suppress(OSError):  # it has gone, or is not ours to read
                yield from self._measure(folder, self.holdings[part], below)
            pending += [(path, _part_of(path) or part) for path in below]
            yield

    def _measure(self, folder: str, holding: Holding, below: list[str]) -> Iterator[None]:
        """Of the files that lie directly in the folder. Its folders are added to `below`."""
        path = self._home.path / folder
        size, files = path.stat().st_blocks * _BLOCK, 0
        sampled = sampled_size = 0
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    below.append(os.path.join(folder, entry.name))
                    continue
                files += 1
                if files <= _MEASURED_ALL:
                    size += _size_of(entry)
                elif (files - _MEASURED_ALL) % _MEASURED_EVERY == 1:
                    sampled += 1
                    sampled_size += _size_of(entry)
                    yield
        if sampled:
            size += sampled_size * (files - _MEASURED_ALL) // sampled
        holding.bytes += size
        holding.files += files
        if files and size > holding.largest_bytes:
            holding.largest, holding.largest_bytes = folder or ".", size


def measure(home: Home) -> dict[str, Holding]:
    survey = Survey(home)
    for _ in survey.steps():
        pass
    return survey.holdings


def _part_of(folder: str) -> str | None:
    for part, patterns in _FOLDERS.items():
        if any(fnmatchcase(folder, pattern) for pattern in patterns):
            return part
    return None


def _size_of(entry: os.DirEntry[str]) -> int:
    try:
        return entry.stat(follow_symlinks=False).st_blocks * _BLOCK
    except FileNotFoundError:
        return 0
