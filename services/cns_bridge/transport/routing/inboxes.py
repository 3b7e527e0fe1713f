"""Puts copies into inboxes in two steps, with the journal's commit between them.

A copy is first *staged* under a hidden name that is never reused, and after the commit *published* by a
rename. Whenever a folder comes into reach, each staged name that its batch lists is published and the
rest are deleted. Copies for an inbox that is out of reach go the same way to bus/deferred/NAME, and are
forwarded from there, so that inbox holds up no other.
"""

import heapq
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache

from cns_bridge._native import batches
from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.fs.locks import locks_on, reply_lock
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.journal import Follower
from cns_bridge.bus.journal.brief import BriefJournal
from cns_bridge.bus.mailbox import filenames, unread
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.protocol.packet import Header
from cns_bridge.transport.routing.shares import Band, Shares

log = logging.getLogger(__name__)

_RETRY_REACH = 0.5
_SUFFIX = ".stage"

Copy = tuple[Stem, Callable[[], bytes]]  # the stem, and what makes the file's content


class Stage:
    """The names of staged files on one home, and which of them the journal lists."""

    def __init__(self, home: Home) -> None:
        self._tag = filenames.tag(home.journal_key.secret()[:8])  # two homes may deliver to one inbox
        self._follower, self._brief = Follower(home), BriefJournal(home)
        self.flushes = home.settings.flushes
        self.committed = 0
        self._listed = lru_cache(maxsize=4)(self._read_listed)

    def name(self, number: int, stem: Stem) -> str:
        return self._prefix(number) + stem + _SUFFIX

    def write(self, folder: Folder, number: int, copies: list[Copy], *, spare: bool = False) -> None:
        flush = self.flushes and not spare
        try:
            folder.create_many(batches.contents(copies, self._prefix(number), _SUFFIX), len(copies), flush)
            if flush:
                folder.flush()
        except OSError:
            for stem, _ in copies:
                folder.discard(self.name(number, stem))
            raise

    def publish(self, folder: Folder, number: int, stems: list[Stem]) -> None:
        batches.publish(folder, stems, self._prefix(number), _SUFFIX)

    def recover(self, folder: Folder, *, deferred: bool) -> list[str]:
        """Settles what earlier batches left staged, and returns the names of the packets now there."""
        names = folder.names()
        listed = cache(self._read_listed)  # the next batch's number gains brief frames, so it is read afresh
        found = (filenames.STAGED.fullmatch(name) for name in names if name[0] == ".")
        ours = (match for match in found if match and match[1] == self._tag)
        for stem, number in sorted((stem, int(one[2])) for one in ours if (stem := Stem.parse(one[3]))):
            if (stem, deferred) in (self._listed if number <= self.committed else listed)(number):
                self.publish(folder, number, [stem])
                names.append(stem.file)
            else:
                folder.discard(self.name(number, stem))
        return [name for name in names if name[0] != "."]

    def _prefix(self, number: int) -> str:
        return f".{self._tag}-{number}-"

    def _read_listed(self, number: int) -> frozenset[tuple[str, bool]]:
        lasting = self._follower.find(number) if number <= self.committed else None
        return frozenset(
            (stem, agent in batch.deferred)
            for batch in filter(None, (lasting, *self._brief.numbered(number)))
            for record in batch.records
            for agent, stem in record.get("copies", ())
        )


class Inbox:
    """One agent's inbox, as the transport writes to it."""

    def __init__(self, home: Home, record: AgentRecord, stage: Stage) -> None:
        self.record = record
        self.place, self.spool = Place(record.inbox), Place(home.deferred / record.name)
        self.reachable = False
        self.retry_at = 0.0
        self.deferred: list[Stem] = []  # a heap
        self._home, self._stage = home, stage
        self._at_most = 0  # packets in the inbox: the last count plus everything published since
        self._shares = Shares()
        self._recount_at = 0.0
        self._recovered = (0, 0)
        self._complained = False
        self._staged_from = 0  # the first batch whose copies may be left staged while it is out of reach
        try:
            with self.spool.open() as folder:
                self.deferred = sorted(filter(None, map(Stem.of_file, stage.recover(folder, deferred=True))))
        except FileNotFoundError:
            pass

    def reach(self) -> None:
        """Call it only between batches: it deletes whatever is staged and not committed."""
        try:
            with self.place.open() as folder:
                self._at_most = len(self._stage.recover(folder, deferred=False))
        except OSError as error:
            self.lose(error)
        else:
            self.reachable, self._recovered = True, self.place.identity

    def lose(self, error: OSError) -> None:
        if not self._complained:
            log.warning(
                "the inbox of %s is out of reach, so its mail is deferred: %s", self.record.name, error
            )
        if self.reachable:
            self._staged_from = self._stage.committed
        self.reachable, self._complained = False, True
        self.retry_at = time.monotonic() + _RETRY_REACH

    def may_hold_staged(self, number: int) -> bool:
        return not self.reachable and number >= self._staged_from

    def reserve(self, limit: int, header: Header) -> bool:
        """Makes room for one more packet, unless `limit` wait already."""
        if self._at_most + len(self.deferred) >= limit and (now := time.monotonic()) >= self._recount_at:
            try:
                with self.place.open() as folder:
                    names = [name for name in folder.names() if name[0] != "."]
            except OSError:
                names = []
            self._at_most = len(names) + len(self._shares.reserved)
            self._shares.recount([*filter(None, map(Stem.of_file, names)), *self.deferred])
            self._recount_at = now + 10 * (time.monotonic() - now)
        if self._at_most + len(self.deferred) >= limit:
            return False
        self._at_most += 1
        self._shares.add(header)
        return True

    def reserve_spare(self, limit: int, header: Header, answers: Band | None, replaces: bool) -> bool:
        """After `reserve` has refused: the room that is kept above the limit. A replacement needs none."""
        if not (replaces or self._shares.admit(header, answers, self._at_most + len(self.deferred), limit)):
            return False
        self._at_most += 1
        self._shares.add(header)
        return True

    def awaits(self, packet_id: str) -> bool:
        """Whether a reader may be waiting for the reply to a packet. Another host's locks cannot be seen."""
        with suppress(OSError), self.place.open() as folder:
            return self.record.remote or locks_on(folder).is_held(reply_lock(filenames.tag(packet_id)))
        return False

    def holds(self, stem: Stem) -> bool:
        """Whether that copy is still unread."""
        with suppress(OSError), self.place.open() as folder:
            if folder.status(stem.file):
                return True
        return stem in self.deferred

    def withdraw(self, stem: Stem) -> None:
        """Removes a copy, unless a reader has taken it."""
        is_deferred = stem in self.deferred
        try:
            with (self.spool if is_deferred else self.place).open() as folder:
                if not folder.status(name := stem.file):
                    return
                with unread.replacing(self._home, self.record.name, stem):
                    os.unlink(name, dir_fd=folder.fd)
        except FileNotFoundError:
            return
        except OSError as error:
            self.lose(error)  # it is thinned out afresh when it is back
            return
        if is_deferred:
            self.deferred.remove(stem)
            heapq.heapify(self.deferred)
        else:
            self._at_most -= 1

    def stage_direct(self, number: int, copies: list[Copy], *, spare: bool = False) -> Folder | None:
        """Stages in the inbox itself, and returns its open folder, or None if it is out of reach."""
        if not self.reachable:
            return None
        try:
            folder = self.place.open()
            if self.place.identity != self._recovered:
                raise OSError("it was replaced or remounted")
            self._stage.write(folder, number, copies, spare=spare)
        except OSError as error:
            self.lose(error)
            return None
        if self._complained:
            log.info("the inbox of %s is back", self.record.name)
            self._complained = False
        return folder

    def stage_deferred(self, number: int, copies: list[Copy]) -> Folder:
        folder = self.spool.open_or_make()
        self._stage.write(folder, number, copies)
        self._at_most -= len(self._shares.reserved)
        return folder

    def publish(self, folder: Folder, number: int, stems: list[Stem], *, deferred: bool) -> None:
        self._shares.reserved.clear()
        try:
            self._stage.publish(folder, number, stems)
        except OSError as error:
            if deferred:
                raise
            self.lose(error)  # the rest stays staged, in order, until the inbox is in reach again
        for stem in stems if deferred else ():
            heapq.heappush(self.deferred, stem)

    def count_forwarded(self, count: int) -> None:
        self._at_most += count
