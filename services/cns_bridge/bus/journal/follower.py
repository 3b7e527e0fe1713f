"""Reads the journal from a cursor onwards.

A follower asks on a timer instead of waking at each batch: three followers woken for every packet would
take the processor from the packet itself.
"""

import logging
from bisect import bisect_right
from collections.abc import Generator, Iterator

from cns_bridge._native.signing import Key
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.frames import Batch, Cursor, Damage, find, read_segment, segments

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, home: Home, cursor: Cursor | None = None) -> None:
        self._folder = home.journal
        self._key = Key(home.journal_key.secret())
        self.cursor = cursor or Cursor()

    def read(self) -> Iterator[Batch]:
        """The batches written so far, advancing `cursor` over each. Damage is logged and passed over."""
        for item in self.read_with_damage():
            if isinstance(item, Batch):
                yield item
            else:
                log.error(
                    "journal segment %d is damaged from byte %d to %d", item.segment, item.start, item.stop
                )

    def read_with_damage(self) -> Iterator[Batch | Damage]:
        while True:
            present = segments(self._folder)
            try:
                if (yield from self._read(present)):
                    return
            except FileNotFoundError:
                if segments(self._folder) == present:  # else it was pruned after the listing
                    raise

    def _read(self, listed: list[int]) -> Generator[Batch | Damage, None, bool]:
        """Says whether the listing held."""
        # Listed first: a segment that already has a successor is complete when it is read.
        # If the cursor's own has gone, what is left of it may have joined the one before.
        present = listed[max(0, bisect_right(listed, self.cursor.segment) - 1) :]
        for segment in present:
            offset = self.cursor.offset if segment == self.cursor.segment else 0
            for item in read_segment(self._folder, segment, offset, self._key, self.cursor.number):
                if isinstance(item, Batch):
                    # Pruning moves the rest of a segment to a new one, where its batches are met again.
                    if item.number <= self.cursor.number:
                        self.cursor = self.cursor._replace(segment=segment, offset=item.end.offset)
                        continue
                    # On a full disk it does so in pieces, and one may have appeared since the listing.
                    if item.number - item.span > self.cursor.number and segments(self._folder) != listed:
                        return False
                    self.cursor = item.end
                elif item.at_end and segment == present[-1]:
                    return True
                else:
                    self.cursor = self.cursor._replace(segment=segment, offset=item.stop)
                yield item
        return True

    def seek_recent(self, count: int) -> None:
        """Moves to the start of the last `count` segments."""
        self.cursor = Cursor(segment=(segments(self._folder)[-count:] or [0])[0])

    def find(self, number: int) -> Batch | None:
        """One batch. Leaves the cursor alone."""
        while earlier := [segment for segment in segments(self._folder) if segment <= number]:
            try:
                return find(self._folder, earlier[-1], number, self._key)
            except FileNotFoundError:
                if earlier[-1] in segments(self._folder):  # else it was removed after the listing
                    raise
        return None
