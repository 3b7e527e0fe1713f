"""The place in both journals at which a backup ends, and the batches on either side of it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cns_bridge.bus.backup.archive import Archive
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Follower, Record, frames
from cns_bridge.bus.journal.brief import BriefJournal


class Cut:
    """It starts at the journals' end. Hold the lock against `rewriting`."""

    def __init__(self, home: Home) -> None:
        self._home, self._lasting, self._brief = home, Follower(home), BriefJournal(home)
        self._lasting.seek_recent(1)
        self._brief_end = max(self._brief.segments(), default=0), 0
        for _ in self.advance():
            pass

    def advance(self) -> Iterator[Record]:
        """Moves to the journals' present end, and yields the records that it passes."""
        first, offset = self._brief_end
        brief = [
            batch
            for segment in self._brief.segments(first)
            if segment >= first
            for batch in self._brief.read(segment, offset if segment == first else 0)
        ]
        for batch in self._lasting.read():
            yield from batch.records
        cursor = self._lasting.cursor
        for batch in brief:
            is_joint = batch.records[-1]["event"] == "joint"
            if is_joint and batch.number > max(cursor.number, cursor.segment - 1):  # not committed yet
                break
            self._brief_end = batch.end.segment, batch.end.offset
            yield from batch.records

    def ends(self) -> dict[Path, tuple[int, int]]:
        """For each journal's folder: its last segment, and the bytes of that."""
        cursor = self._lasting.cursor
        return {self._brief.folder: self._brief_end, self._home.journal: (cursor.segment, cursor.offset)}


def add_journals(archive: Archive, home: Home, ends: dict[Path, tuple[int, int]]) -> Iterator[None]:
    """Yields after each file."""
    for folder, (last, size) in ends.items():
        if not folder.is_dir():
            continue
        name = folder.relative_to(home.path).as_posix()
        archive.add_folder(name, folder.stat().st_mode)
        files = sorted(path for path in folder.iterdir() if path.name[0] != "." and path.is_file())
        later = {
            frames.segment_path(folder, segment) for segment in frames.segments(folder) if segment > last
        }
        for path in files:
            if path not in later:
                with suppress(FileNotFoundError), path.open("rb") as stream:  # a brief one's time may be up
                    is_last = path == frames.segment_path(folder, last) and not frames.is_compressed(path)
                    archive.add_file(f"{name}/{path.name}", stream, size if is_last else None)
                yield
