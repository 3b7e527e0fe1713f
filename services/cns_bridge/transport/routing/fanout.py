"""One packet for many recipients: a broadcast or a publication. `long_work.py` runs it.

The first step journals the packet. If there are more, each journals its copies and how far it has come, as
a mark. Recipients are served in the order of a hash of their names, so that this is one number.
"""

import os
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cns_bridge._native.ids import digest_of
from cns_bridge.bus.journal import Record
from cns_bridge.bus.journal.brief import Bookmark
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.errors import HomeError
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Header
from cns_bridge.transport.later.timekeeper import Timekeeper, Timing
from cns_bridge.transport.routing.addresser import Addresser
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import BLOCK, FANNED_INBOXES, Batch
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.long_work import Stalled
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.notices import Notices
from cns_bridge.transport.routing.routed import Mark, Routed

# Bytes of the disk that copies leave to other mail. Less than this in all is written without asking.
SPARE_BYTES = 1 << 20
# An audience too large for one batch cannot share its flushes with the next packet, so long steps gain nothing.
SLICE = 4
_FINISHED = Mark(0, 0)


@lru_cache(maxsize=1 << 16)
def _place(name: str) -> int:
    """A person is served first, so followers of the journal find that copy beside the packet."""
    return 0 if name == HUMAN else digest_of(name.encode()) + 1


class Audience:
    def __init__(self, names: Iterable[str]) -> None:
        placed = sorted((_place(name), name) for name in names)
        self.places, self.names = [place for place, _ in placed], [name for _, name in placed]


@dataclass(frozen=True)
class Tools:
    """What every fan-out works with. `disk` is a folder on the disk that takes the copies."""

    clock: Timekeeper
    addresser: Addresser
    notices: Notices
    routed: Routed
    inboxes: Mapping[str, Inbox]
    disk: Path
    now: Callable[[float], Timing]  # for a copy with that long to live
    bookmark: Callable[[], Bookmark]  # the journals' end

    def copies_that_fit(self, batch: Batch, size: int, wanted: int) -> int:
        """Of `size` bytes each, beside what the batch has already."""
        if size * wanted < SPARE_BYTES:
            return wanted
        found = os.statvfs(self.disk)
        free = found.f_bavail * found.f_frsize - SPARE_BYTES - batch.weight
        # One is the journal's. A filesystem that gives no figures is believed to have room.
        return min(wanted, free // size - 1) if found.f_blocks else wanted


def progress_id(header: Header) -> str:
    return derived_id("fan-out", header.origin_id, header.packet_id)


def is_unfinished(routed: Routed, header: Header) -> bool:
    return (routed.get("", progress_id(header)) or _FINISHED) != _FINISHED


class Fanout(ABC):
    """`mark` is None if an earlier run has journalled the packet."""

    def __init__(
        self, tools: Tools, mail: Mail, mark: Mark | None, audience: Audience, timing: Timing
    ) -> None:
        self.tools, self.mail, self.timing = tools, mail, timing
        self.mark, self._audience = mark, audience

    @abstractmethod
    def serve(self, batch: Batch, name: str) -> tuple[str, Stem] | None:
        """Adds the agent's copy to the batch and returns its name and stem, or deals with its missing out."""

    def begin(self, batch: Batch) -> None:
        """Called before the first step's copies are made."""
        return

    def owed(self, names: list[str]) -> list[str]:
        """Those of the audience who are to have a copy."""
        return names

    def journal(self, batch: Batch, record: Record) -> None:
        batch.records.append(record)

    def step(self, batch: Batch) -> bool:
        names, size = self._audience.names, len(self.mail.payload) + BLOCK
        total = len(names)
        start = 0 if self.mark else self._reached()
        if start is None:
            return True
        end = (
            total if total <= FANNED_INBOXES and size * total < SPARE_BYTES else self._end(batch, start, size)
        )
        if self.mark:
            self.begin(batch)
        copies, stop = [], start
        try:
            while stop < end and (stop == start or batch.has_room_for(names[stop])):
                name = names[stop]
                if name in self.tools.inboxes and (copy := self.serve(batch, name)):
                    copies.append(copy)
                batch.fanned_to.add(name)
                batch.fanned_weight += size
                stop += 1
        except (OSError, HomeError) as error:
            if stop == start:
                raise Stalled(f"it reached {start} of {total} agents: {error}") from None
        self._record(batch, copies, stop)
        batch.close_unless_room_for(size * total)
        return stop == total

    def _reached(self) -> int | None:
        """How many of the audience the earlier steps served. None if they finished."""
        reached = self.tools.routed.get("", progress_id(self.mail.header)) or _FINISHED
        return None if reached == _FINISHED else bisect_right(self._audience.places, reached.digest)

    def _end(self, batch: Batch, start: int, size: int) -> int:
        """How far into a large audience, or with large copies, this step may go."""
        total = len(self._audience.names)
        fitting = self.tools.copies_that_fit(batch, size, total - start)
        if fitting <= 0 and start < total:
            raise Stalled(f"it reached {start} of {total} agents, and the disk has no room for more copies")
        if total > FANNED_INBOXES:
            fitting = min(fitting, SLICE if batch.shortened == 1 else SLICE // 2)
        return start + fitting

    def _record(self, batch: Batch, copies: list[tuple[str, Stem]], stop: int) -> None:
        header, rest = self.mail.header, len(self._audience.names) - stop
        if mark := self.mark:
            record = self.tools.addresser.routed_record(header, self.mail.payload, mark, copies)
            if rest:
                record["rest"] = self.owed(self._audience.names[stop:])
            self.journal(batch, record)
            self.mark, copies = None, []
            if not rest:
                return
        record = {
            "event": "forwarded",
            "origin": "",
            "id": progress_id(header),
            "mark": Mark(self._audience.places[stop - 1], 1) if rest else _FINISHED,
            "of": (header.origin_id, header.packet_id),
            "copies": copies,
        }
        self.tools.routed.add_record(record)
        self.journal(batch, record)


class Broadcast(Fanout):
    """The copy that an agent misses becomes a dead letter of the sender's."""

    def owed(self, names: list[str]) -> list[str]:
        return [name for name in names if name != self.mail.header.origin_id]

    def serve(self, batch: Batch, name: str) -> tuple[str, Stem] | None:
        header, addresser = self.mail.header, self.tools.addresser
        if name == header.origin_id:
            return None
        try:
            return addresser.copy(
                batch, header, self.mail.payload, addresser.reserve(name, header), self.timing
            )
        except Refusal as refusal:
            self.tools.notices.refuse_copy(batch, self.mail.packet(), name, refusal)
            return None
