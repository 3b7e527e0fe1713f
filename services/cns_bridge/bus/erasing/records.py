"""Finds records in both journals, and takes their content out.

A segment is replaced whole, by one of the same length, so a reader sees the old one or the new, and every
saved cursor holds.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cns_bridge._native.signing import Key
from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Record, frames
from cns_bridge.bus.journal.brief import BriefJournal


class Found(NamedTuple):
    batch: int
    record: Record


class Records:
    """Look through them while the transport runs, and again, for what is new, once it has paused."""

    def __init__(self, home: Home) -> None:
        self._folders = home.journal, BriefJournal(home).folder
        self._key = Key(home.journal_key.secret())
        self._read: dict[Path, int] = {}

    def unread(self) -> Iterator[Found]:
        """The `routed` and `refused` records that this has not given yet. Those of the brief journal come again."""
        for path in self._segments():
            with suppress(FileNotFoundError):  # it was pruned
                for item in frames.read_frames(path, self._key, offset=self._read.get(path, 0)):
                    if isinstance(item, Batch):
                        if path.parent == self._folders[0]:
                            self._read[path] = item.end.offset
                        for record in item.records:
                            if record["event"] in ("routed", "refused"):
                                yield Found(item.number, record)

    def erase(self, chosen: Iterable[Found]) -> None:
        """The transport must not be at work. The oldest go last, since a second try starts from them."""
        wanted: dict[int, set[tuple[str, str]]] = defaultdict(set)
        for number, record in chosen:
            wanted[number].add((record["origin"], record["id"]))
        holding: set[tuple[int, Path]] = set()
        for folder in filter(Path.is_dir, self._folders):
            present = frames.segments(folder)
            for number in wanted:
                # A prune that was interrupted leaves the same batches in two segments.
                holding.update((one, folder) for one in [one for one in present if one <= number][-2:])
        for segment, folder in sorted(holding, reverse=True):
            self._rewrite(frames.segment_path(folder, segment), wanted)

    def _segments(self) -> list[Path]:
        folders = filter(Path.is_dir, self._folders)
        return [frames.segment_path(folder, one) for folder in folders for one in frames.segments(folder)]

    def _rewrite(self, path: Path, wanted: dict[int, set[tuple[str, str]]]) -> None:
        before = path.read_bytes()
        data = bytearray(before)
        for number, start, stop in frames.spans(before, self._key):
            if number in wanted:
                data[start:stop] = frames.with_erased(self._key, before[start:stop], wanted[number])
        if data != before:
            write_file(path, bytes(data))
