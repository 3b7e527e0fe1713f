"""Carries out a batch: stages its copies, commits it to the journal, publishes them and clears the originals.

It also keeps the inboxes: it tries again those that are out of reach, and forwards their deferred mail.
"""

import heapq
import time
from collections.abc import Callable
from functools import partial
from math import inf
from operator import itemgetter

from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Record, Writer
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.errors import HomeError, PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import PacketFile
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.inboxes import Copy, Inbox, Stage
from cns_bridge.transport.routing.routed import Mark, Routed
from cns_bridge.transport.routing.unflushed import Unflushed
from cns_bridge.transport.topics.history import History
from cns_bridge.transport.upkeep.chores import Chore

_FORWARDED_AT_ONCE = 64  # twice a batch, so faster than new mail can join them
_STEM = itemgetter(0)  # of a Copy


class Courier:
    """`inboxes` is the transport's one table of them, which this alone changes."""

    def __init__(
        self,
        home: Home,
        directory: Directory,
        inboxes: dict[str, Inbox],
        journal: Writer,
        history: History,
        routed: Routed,
    ) -> None:
        self._home, self._directory, self._inboxes = home, directory, inboxes
        self._journal, self._history, self._routed = journal, history, routed
        self._stage = Stage(home)
        self._stage.committed = journal.cursor.number
        self._troubled: set[Inbox] = set()  # out of reach, or with deferred mail
        self.on_inbox_back: Callable[[Inbox], None] = lambda inbox: None
        self.chore = Chore(self._tend)
        self.unflushed = Unflushed(journal, history)

    @property
    def deferred(self) -> int:
        return sum(len(inbox.deferred) for inbox in list(self._troubled))

    def follow_registry(self) -> None:
        agents = self._directory.agents
        for name in [name for name, inbox in self._inboxes.items() if agents.get(name) != inbox.record]:
            self._troubled.discard(self._inboxes.pop(name))
        for name in agents.keys() - self._inboxes.keys():
            inbox = self._inboxes[name] = Inbox(self._home, agents[name], self._stage)
            inbox.reach()
            self._note_trouble(inbox)

    def deliver(self, batch: Batch, before_commit: Callable[[], None]) -> None:
        """Steps 3 to 6 of "Disk states" in docs/internals/delivery.md."""
        number = self._journal.next_number
        staged: list[tuple[Inbox, Folder, bool]] = []
        away: list[str] = []
        spare = bool(batch.spared) and self._stage.flushes and self.unflushed.takes(batch)
        for inbox, copies in batch.copies.items():
            # Behind any deferred mail, so that each sender's order holds.
            if not inbox.deferred and (folder := inbox.stage_direct(number, copies, spare=spare)):
                staged.append((inbox, folder, False))
            else:
                staged.append((inbox, inbox.stage_deferred(number, copies), True))
                away.append(inbox.record.name)
        before_commit()
        if batch.brief:
            self._history.append(batch.brief, away, joint=bool(batch.records), spare=spare)
        self._commit(batch.records, away, spare=spare)
        if batch.after_commit:
            batch.after_commit()
        for inbox, folder, deferred in staged:
            inbox.publish(folder, number, list(map(_STEM, batch.copies[inbox])), deferred=deferred)
            self._note_trouble(inbox)
        for inbox, stem in batch.superseded:
            inbox.withdraw(stem)
            self._note_trouble(inbox)
        batch.clear_originals()

    def _commit(self, records: list[Record], deferred: list[str], *, spare: bool = False) -> None:
        if records:
            self._journal.append(records, deferred, time.time(), spare=spare)
            self._stage.committed = self._journal.cursor.number

    def _note_trouble(self, inbox: Inbox) -> None:
        if inbox.deferred or not inbox.reachable:
            self._troubled.add(inbox)
            self.chore.hasten()

    def _tend(self) -> float:
        wait = inf
        for inbox in list(self._troubled):
            if not inbox.reachable and time.monotonic() >= inbox.retry_at:
                inbox.reach()
            if inbox.reachable and inbox.deferred:
                self._forward(inbox)
            if inbox.reachable and not inbox.deferred:
                self._troubled.remove(inbox)
                self.on_inbox_back(inbox)
            else:
                wait = min(wait, 0 if inbox.reachable else inbox.retry_at - time.monotonic())
        return wait

    def _forward(self, inbox: Inbox) -> None:
        """Moves deferred copies to their inbox as a batch of its own."""
        name, number = inbox.record.name, self._journal.next_number
        stems = [heapq.heappop(inbox.deferred) for _ in range(min(_FORWARDED_AT_ONCE, len(inbox.deferred)))]
        with inbox.spool.open() as spool:
            due = [stem for stem in stems if not self._routed.get("", stem) and spool.status(stem.file)]
            copies: list[Copy] = [(stem, partial(self._read_deferred, spool, name, stem)) for stem in due]
            folder = inbox.stage_direct(number, copies)
            if folder is None:
                for stem in stems:
                    heapq.heappush(inbox.deferred, stem)
                return
            records: list[Record] = [
                {"event": "forwarded", "origin": "", "id": stem, "mark": Mark(0, 0), "copies": [(name, stem)]}
                for stem in due
            ]
            self._commit(records, [])
            for record in records:
                self._routed.add_record(record)
            inbox.publish(folder, number, due, deferred=False)
            inbox.count_forwarded(len(due))
            for stem in stems:
                spool.remove(stem.file)

    def _read_deferred(self, spool: Folder, name: str, stem: Stem) -> bytes:
        """Signed afresh, in case the key is being rotated. What cannot be is left for its reader to refuse."""
        data, _ = spool.read(stem.file, CEILINGS)
        key = self._directory.keys[name]
        try:
            file = PacketFile(data, CEILINGS)
            file.verify(key.accepted())
            return file.packet.sign(key.secret(), name).to_bytes(CEILINGS)
        except (PacketError, HomeError):
            return data
