"""Appends to the journal. An append that returns is the commit of its batch."""

import logging
import os
from typing import Any

from cns_bridge._native.signing import Key
from cns_bridge.bus.fs import losses
from cns_bridge.bus.fs.folder import Place, write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import positions
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.bus.journal.frames import (
    Batch,
    Cursor,
    Record,
    encode,
    is_compressed,
    is_under_another_key,
    read_segment,
    segment_path,
    segments,
)
from cns_bridge.bus.journal.live_segment import LiveSegment
from cns_bridge.bus.journal.pace import Pace
from cns_bridge.bus.journal.reserve import Reserve
from cns_bridge.bus.journal.rewriting import rewriting
from cns_bridge.errors import HomeError

log = logging.getLogger(__name__)

SEGMENT_BYTES = 4 << 20
_LEAST_SEGMENT_BYTES = 64 << 10
_SEGMENTS_IN_A_BUDGET = 10
_PATIENCE = 5.0


def segment_bytes(budget: int) -> int:
    """Readings are dropped a segment at a time, so a small budget for them has small segments."""
    if not budget:
        return SEGMENT_BYTES
    return min(SEGMENT_BYTES, max(_LEAST_SEGMENT_BYTES, budget // _SEGMENTS_IN_A_BUDGET))


def _number(cursor: Cursor) -> int:
    return cursor.number


class Writer:
    """Opening is recovery: a torn last frame is moved to a `.torn` file. After any error, open a new one.

    `known` is a place that the journal is known to have reached; positions.py has others. If it now ends
    earlier, numbering goes on from there in a new segment, so the loss stays visible as a gap.
    """

    def __init__(self, home: Home, *, flush: bool, known: Cursor | None = None, budget: int = 0) -> None:
        self._budget = budget
        self._folder, self._flush = home.journal, flush
        self._key = Key(home.journal_key.secret())
        self._live: LiveSegment | None = None
        self.head_pace = Pace(0.0)  # for whoever notes how far it has come
        known = known or Cursor()
        if is_under_another_key(self._folder, self._key):
            raise HomeError(f"no batch in {self._folder} verifies; is {home.journal_key.path} the right key?")
        pruned = Pruned(home)
        if pruned.is_unfinished():
            with rewriting(home, _PATIENCE):
                Reserve(home).backing(pruned.finish)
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
            self._live = LiveSegment(segment_path(self._folder, self.cursor.segment))
            self.flush()

    @property
    def closes_at(self) -> int:
        """The size of a whole segment."""
        return segment_bytes(self._budget)

    @property
    def next_number(self) -> int:
        return self.cursor.number + 1

    def append(self, records: list[Record], deferred: list[str], now: float, *, spare: bool = False) -> None:
        """With `spare`, the flush is left to the caller, or to the next append."""
        has_room = self.cursor.offset < self.closes_at
        live = self._live if self._live and has_room else self._roll()
        content: dict[str, Any] = (
            {"records": records, "deferred": deferred} if deferred else {"records": records}
        )
        segment, offset, number, previous = self.cursor
        frame = encode(self._key, number + 1, now, previous, content)
        live.append(frame)
        if not spare:
            self.flush()
        self.head_pace.observe(records)
        self.cursor = Cursor(segment, offset + len(frame), number + 1, frame[-len(previous) :])

    def leave(self, segment: int) -> None:
        """Makes sure that nothing more is appended to `segment`."""
        if self.cursor.segment <= segment:
            self.flush()
            self.close()

    def flush(self) -> None:
        if self._live and self._flush:
            self._live.flush()

    def close(self) -> None:
        live, self._live = self._live, None
        if live:
            live.close()

    def _roll(self) -> LiveSegment:
        self.flush()
        self.close()
        path = segment_path(self._folder, self.next_number)
        live = self._live = LiveSegment(path, os.O_CREAT | os.O_EXCL)
        self.cursor = self.cursor._replace(segment=self.next_number, offset=0)
        if self._flush:
            with Place.resolved(self._folder).open() as folder:
                folder.flush()
        return live

    def _recover(self, known: Cursor) -> Cursor:
        for segment in reversed(segments(self._folder)):
            path = segment_path(self._folder, segment)
            if is_compressed(path):  # those after it are lost, and nothing may be appended to it
                found = read_segment(self._folder, segment, 0, self._key)
                ends = (item.end for item in found if isinstance(item, Batch))
                return max(ends, key=_number, default=Cursor(number=segment))._replace(segment=0)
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
