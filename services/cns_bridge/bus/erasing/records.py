"""Finds records in both journals, and takes their content out.

A segment is replaced whole, so a reader sees the old one or the new. Unless it is compressed it keeps its
length, so every saved cursor holds.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cns_bridge._native.signing import Key
from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Cursor, Record, frames
from cns_bridge.bus.journal.brief import BriefJournal
from cns_bridge.bus.journal.compression import rewritten
from cns_bridge.bus.journal.erased import erased_among


class Found(NamedTuple):
    batch: int
    record: Record


class Records:
    """Look through them while the transport runs, and again, for what is new, once it has paused.

    Hold the journal's lock against `rewriting` from the first look to the last change.
    """

    def __init__(self, home: Home) -> None:
        self._folders = home.journal, BriefJournal(home).folder
        self._key = Key(home.journal_key.secret())
        self._read: dict[Path, Cursor] = {}

    def unread(self) -> Iterator[Found]:
        """The `routed` and `refused` records that this has not given yet. Those of the brief journal come again."""
        for path in self._segments():
            with suppress(FileNotFoundError):  # it was pruned
                read = self._read.get(path, Cursor())
                for item in frames.read_frames(path, self._key, offset=read.offset, after=read.number):
                    if isinstance(item, Batch):
                        if path.parent == self._folders[0]:
                            self._read[path] = item.end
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
        def erased(batches: list[Batch]) -> list[Batch]:
            return [
                replace(one, records=erased_among(one.records, wanted.get(one.number, ()))) for one in batches
            ]

        before = path.read_bytes()
        if frames.is_compressed(path):
            data = bytearray(rewritten(self._key, before, erased))
        else:
            data = bytearray(before)
            for start, stop, (batch, *_) in frames.scan(before, self._key):
                if batch.number in wanted:
                    data[start:stop] = frames.with_erased(self._key, before[start:stop], wanted[batch.number])
        if data != before:
            write_file(path, bytes(data))
