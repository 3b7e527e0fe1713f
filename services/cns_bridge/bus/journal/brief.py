"""The brief journal, bus/journal/brief/: the records of topics whose `history` is short.

The journal proper is a chain that can be cut only from its start, so these are kept beside it, in frames of
the same kind that are not chained. A frame has the number of the journal's next batch, under which its
copies were staged. A segment is named after its first frame, and no number is in two segments.
"""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cns_bridge._native.signing import Key
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import frames
from cns_bridge.bus.journal.follower import Follower
from cns_bridge.bus.journal.frames import Batch, Cursor


class BriefJournal:
    def __init__(self, home: Home) -> None:
        self.folder: Path = home.journal / "brief"
        self.key = Key(home.journal_key.secret())

    def segments(self, start: int = 0) -> list[int]:
        """From the one that would hold the number `start`."""
        try:
            present = frames.segments(self.folder)
        except FileNotFoundError:
            return []
        first = max((segment for segment in present if segment <= start), default=0)
        return [segment for segment in present if segment >= first]

    def read(self, segment: int, offset: int = 0) -> Iterator[Batch]:
        """Damage is passed over, and a segment that has gone is empty."""
        with suppress(FileNotFoundError):
            for item in frames.read_segment(self.folder, segment, offset, self.key):
                if isinstance(item, Batch):
                    yield item

    def numbered(self, number: int) -> list[Batch]:
        return [
            one for segment in self.segments(number)[:1] for one in self.read(segment) if one.number == number
        ]


class Bookmark(NamedTuple):
    """A place in both journals. It holds only until a segment of the brief one is next thinned out."""

    segment: int = 0
    offset: int = 0
    number: int = 0
    brief_segment: int = 0
    brief_offset: int = 0


class AllTraffic:
    """Follows both journals, in order of time."""

    def __init__(self, home: Home, start: Bookmark | None = None) -> None:
        start = start or Bookmark()
        self._lasting = Follower(home, Cursor(start.segment, start.offset, start.number))
        self._brief = BriefJournal(home)
        self._segment, self._offset = start.brief_segment, start.brief_offset

    def seek_recent(self, count: int) -> None:
        self._lasting.seek_recent(count)
        self._segment, self._offset = (self._brief.segments()[-count:] or [0])[0], 0

    def read(self) -> Iterator[Batch]:
        return heapq.merge(self._lasting.read(), self._read_brief(), key=lambda batch: batch.time)

    def _read_brief(self) -> Iterator[Batch]:
        for segment in self._brief.segments():
            if segment >= self._segment:
                for batch in self._brief.read(segment, self._offset * (segment == self._segment)):
                    self._segment, self._offset = segment, batch.end.offset
                    yield batch
