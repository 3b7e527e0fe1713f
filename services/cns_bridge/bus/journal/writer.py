"""Appends to the journal. An append that returns is the commit of its batch."""

import logging
import os
from typing import Any

from cns_bridge._native.signing import Key
from cns_bridge.bus.fs import losses
from cns_bridge.bus.fs.folder import Place, flush_file, make_folder, write_all, write_file
from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import positions
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.bus.journal.frames import (
    Batch,
    Cursor,
    Record,
    encode,
    is_under_another_key,
    read_segment,
    segment_path,
    segments,
)
from cns_bridge.errors import HomeError

log = logging.getLogger(__name__)

SEGMENT_BYTES = 16 << 20


def _number(cursor: Cursor) -> int:
    return cursor.number


class Writer:
    """Opening is recovery: a torn last frame is moved to a `.torn` file. After any error, open a new one.

    `known` is a place that the journal is known to have reached; positions.py has others. If it now ends
    earlier, numbering goes on from there in a new segment, so the loss stays visible as a gap. A live segment
    that is deleted or replaced is put back from the open file at `close`.
    """

    def __init__(self, home: Home, *, flush: bool, known: Cursor | None = None) -> None:
        self._folder, self._flush = home.journal, flush
        self._key = Key(home.journal_key.secret())
        self._fd = -1
        known = known or Cursor()
        if is_under_another_key(self._folder, self._key):
            raise HomeError(f"no batch in {self._folder} verifies; is {home.journal_key.path} the right key?")
        pruned = Pruned(home)
        pruned.finish()
        self.cursor = max(self._recover(known), pruned.end()._replace(segment=0), key=_number)
        known = max(known, *positions.reached(home), key=_number)
        if self.cursor.number < known.number:
            lost = f"{self._folder} has lost batches {self.cursor.number + 1} to {known.number}"
            losses.note(
                segment_path(self._folder, self.cursor.number + 1),
                f"{lost}; their mail was delivered, but its history is gone",
            )
            self.cursor = known._replace(segment=0)
        elif self.cursor.segment:
            self._fd = os.open(segment_path(self._folder, self.cursor.segment), os.O_RDWR | os.O_APPEND)
            self.flush()
        losses.watch(self)

    @property
    def next_number(self) -> int:
        return self.cursor.number + 1

    def append(self, records: list[Record], deferred: list[str], now: float) -> None:
        if self._fd < 0 or self.cursor.offset >= SEGMENT_BYTES:
            self._roll()
        content: dict[str, Any] = (
            {"records": records, "deferred": deferred} if deferred else {"records": records}
        )
        segment, offset, number, previous = self.cursor
        frame = encode(self._key, number + 1, now, previous, content)
        write_all(self._fd, frame)
        if self._flush:
            self.flush()
        self.cursor = Cursor(segment, offset + len(frame), number + 1, frame[-len(previous) :])

    def leave(self, segment: int) -> None:
        """Makes sure that nothing more is appended to `segment`."""
        if self.cursor.segment <= segment:
            self.close()

    def flush(self) -> None:
        if self._fd >= 0:
            (os.fdatasync if LINUX else flush_file)(self._fd)

    def mishap(self) -> str | None:
        if self._fd < 0:
            return None
        path, ours = segment_path(self._folder, self.cursor.segment), os.fstat(self._fd)
        if (found := losses.identity_of(path)) != (ours.st_dev, ours.st_ino):
            return f"the journal's live segment {path} was {'replaced' if found else 'deleted'}"
        return (
            f"the journal's live segment {path} was cut short" if ours.st_size < self.cursor.offset else None
        )

    def close(self) -> None:
        if self._fd < 0:
            return
        try:
            if (mishap := self.mishap()) and self._folder.parent.is_dir():
                self._rescue(mishap)
        finally:
            os.close(self._fd)
            self._fd = -1

    def _rescue(self, mishap: str) -> None:
        path, ours = segment_path(self._folder, self.cursor.segment), os.fstat(self._fd)
        kept = "what was cut off is lost"
        if losses.identity_of(path) != (ours.st_dev, ours.st_ino):
            make_folder(self._folder)
            kept = "it was put back from the open file, with all that it held"
            if path.exists():
                kept += f", and the other is kept as {path.rename(losses.name_beside(path, 'stranger')).name}"
            write_file(path, os.pread(self._fd, ours.st_size, 0))
        losses.note(path, f"{mishap}; {kept}. 'cns ledger verify' checks the rest")

    def _roll(self) -> None:
        self.close()
        path = segment_path(self._folder, self.next_number)
        self._fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        self.cursor = self.cursor._replace(segment=self.next_number, offset=0)
        if self._flush:
            with Place.resolved(self._folder).open() as folder:
                folder.flush()

    def _recover(self, known: Cursor) -> Cursor:
        for segment in reversed(segments(self._folder)):
            path = segment_path(self._folder, segment)
            size = path.stat().st_size
            end = known if segment == known.segment and known.offset <= size else Cursor(segment)
            for item in read_segment(self._folder, segment, end.offset, self._key):
                if isinstance(item, Batch):
                    end = item.end
            if end.offset < size:
                log.warning(
                    "setting aside %d bytes after batch %d of the journal", size - end.offset, end.number
                )
                write_file(f"{path}.{end.offset}.torn", path.read_bytes()[end.offset :])
                os.truncate(path, end.offset)
            if end.offset:
                return end
            path.unlink()
        return Cursor()
