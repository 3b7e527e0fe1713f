"""Writes the brief journal, and removes each record from it when its time is up.

An append here commits a batch that has only brief records. One that has both kinds is marked `joint` here
and then committed by the journal proper, so it is committed whole or not at all. A packet's mark leaves
the index of routed packets with its record, so nothing about it is kept for good.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from math import inf

from cns_bridge.bus.fs.folder import Place, flush_file, make_folder, write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Record, Writer, frames
from cns_bridge.bus.journal.brief import Bookmark, BriefJournal
from cns_bridge.bus.journal.live_segment import LiveSegment
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.routed import SAVE_EVERY, Routed

log = logging.getLogger(__name__)

SEGMENT_BYTES = 1 << 20
# Seconds. A segment is open for a quarter of its shortest history, but at least this. Nothing is removed
# this soon after a start either, since originals that a crash left must first be recognised.
LEAST_SPAN = 10.0
_SLICE = 0.002
_JOINT: Record = {"event": "joint", "origin": "", "id": ""}


class History:
    """Opening is recovery: do it before `routed` catches up, and before any inbox is reached."""

    def __init__(self, home: Home, journal: Writer, routed: Routed, inboxes: Mapping[str, Inbox]) -> None:
        self._brief, self._journal, self._routed, self._inboxes = BriefJournal(home), journal, routed, inboxes
        self._clock, self._flushes = home.clock, home.settings.flushes
        self._live: LiveSegment | None = None
        self._segment = self._size = self._number = 0
        self._close_at = inf
        self._ends: dict[float, float] = {}  # of the open segment: each history -> when its last record ends
        self._due = dict.fromkeys(self._brief.segments(), 0.0)  # closed segments, and when to read them again
        self._look_at = time.monotonic() + LEAST_SPAN if self._due else inf
        self._running: Iterator[None] | None = None
        self.before_thinning: Callable[[], None] = lambda: None
        if self._due:
            self._recover(max(self._due))

    def append(self, records: list[Record], deferred: list[str], *, joint: bool, spare: bool = False) -> None:
        """Each record has `history`, in seconds, and gains `until`, on the bus's clock."""
        now, self._number = self._clock.now(), self._journal.next_number
        live = self._live or self._open()
        for record in records:
            kept_for = record["history"]
            if kept_for not in self._ends:
                self._close_at = min(self._close_at, time.monotonic() + max(LEAST_SPAN, kept_for / 4))
            record["until"] = self._ends[kept_for] = now + kept_for
        frame = self._frame(self._number, time.time(), [*records, _JOINT] if joint else records, deferred)
        live.append(frame)
        if not spare:
            self.flush()
        self._size += len(frame)

    def flush(self) -> None:
        if self._live and self._flushes:
            self._live.flush()

    def bookmark(self) -> Bookmark:
        """After every batch that is committed."""
        brief = (self._segment, self._size) if self._live else (self._journal.next_number, 0)
        return Bookmark(*self._journal.cursor[:3], *brief)

    def advance(self) -> float | None:
        """Between batches: does a slice of the work, and returns the seconds until the next."""
        if not (self._live or self._due):
            return None
        now = time.monotonic()
        if self._live and (self._size >= SEGMENT_BYTES or now >= self._close_at):
            self._end_segment()
            self._due[self._segment] = min(self._ends.values())
            self._look_at = min(self._look_at, now + LEAST_SPAN / 10)
        if self._running is None:
            if now < self._look_at:
                return min(self._look_at, self._close_at if self._live else inf) - now
            self._look_at, self._running = now + LEAST_SPAN / 10, self._thin_what_is_due()
        for _ in self._running:
            if time.monotonic() >= now + _SLICE:
                return 0.0
        self._running = None
        return self._look_at - now

    def close(self) -> None:
        live, self._live = self._live, None
        if live:
            live.close()

    def _open(self) -> LiveSegment:
        make_folder(self._brief.folder)
        self._segment, self._size, self._ends, self._close_at = self._number, 0, {}, inf
        path = frames.segment_path(self._brief.folder, self._segment)
        live = self._live = LiveSegment(path, os.O_CREAT)
        self._due.pop(self._segment, None)
        if self._flushes:
            with Place.resolved(self._brief.folder).open() as folder:
                folder.flush()
        return live

    def _end_segment(self) -> None:
        """An empty batch moves the journal proper on, so that the next segment has numbers of its own."""
        self.flush()
        self.close()
        while self._number >= self._journal.next_number:  # by many, if a power cut took unflushed batches
            self._journal.append([], [], time.time())

    def _recover(self, last: int) -> None:
        sound = 0
        for batch in self._brief.read(last):
            if not (_JOINT in batch.records and batch.number >= self._journal.next_number):
                sound, self._number = batch.end.offset, batch.number
        with frames.segment_path(self._brief.folder, last).open("r+b") as stream:
            stream.truncate(sound)
            flush_file(stream.fileno())
        self._end_segment()
        for segment in self._brief.segments(self._routed.cursor.number):
            for batch in self._brief.read(segment):
                for record in batch.records:
                    self._routed.add_record(record)
            if self._routed.unsaved >= 20 * SAVE_EVERY:
                self._routed.save(self._routed.cursor)

    def _thin_what_is_due(self) -> Iterator[None]:
        now = self._clock.now()
        for segment in [segment for segment, due in self._due.items() if due <= now]:
            self.before_thinning()
            try:
                yield from self._thin(segment, now)
            except OSError as error:
                log.warning("cannot thin out segment %d of the brief journal yet: %s", segment, error)
                self._due[segment] = now + LEAST_SPAN

    def _thin(self, segment: int, now: float) -> Iterator[None]:
        kept: list[bytes] = []
        ends: dict[float, float] = {}
        changed = False
        for batch in self._brief.read(segment):
            staying, leaving = [], []
            for record in (record for record in batch.records if record != _JOINT):
                if record["until"] > now or self._may_be_staged(record, batch):
                    staying.append(record)
                    ends[record["history"]] = max(record["until"], now + LEAST_SPAN)
                else:
                    leaving.append(record)
            self._routed.forget(leaving)
            changed |= bool(leaving)
            if staying:
                kept.append(self._frame(batch.number, batch.time, staying, batch.deferred))
            yield
        self._routed.save_forgotten()
        path = frames.segment_path(self._brief.folder, segment)
        if segment == self._segment and self._live:  # a crash left it empty, and it was opened again
            return
        if not kept:
            path.unlink(missing_ok=True)
            del self._due[segment]
            return
        if changed:
            write_file(path, b"".join(kept), flush=self._flushes)
        self._due[segment] = min(ends.values())

    def _may_be_staged(self, record: Record, batch: Batch) -> bool:
        inboxes = (self._inboxes.get(name) for name, _ in record["copies"] if name not in batch.deferred)
        return any(inbox and inbox.may_hold_staged(batch.number) for inbox in inboxes)

    def _frame(self, number: int, moment: float, records: list[Record], deferred: list[str]) -> bytes:
        content = {"records": records, "deferred": deferred} if deferred else {"records": records}
        return frames.encode(self._brief.key, number, moment, frames.FIRST_MAC, content)
