"""Routes in short batches: stage the copies, commit to the journal, publish, remove the originals."""

import heapq
import logging
import sqlite3
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.locks import agent_sign, signs_on
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Record, Writer
from cns_bridge.bus.journal.reserve import is_short_of_room
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.errors import HomeError, PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import PacketFile
from cns_bridge.runtime.service import LONGEST_STEP, Context, Service
from cns_bridge.transport.later.judge import Later
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.gathering import Gathering
from cns_bridge.transport.routing.inboxes import Copy, Inbox, Stage
from cns_bridge.transport.routing.notices import NAME
from cns_bridge.transport.routing.outboxes import Outboxes
from cns_bridge.transport.routing.routed import SAVE_EVERY, Mark, Routed
from cns_bridge.transport.routing.sorter import Sorter
from cns_bridge.transport.routing.steps import RETRY_STALLED
from cns_bridge.transport.topics.history import History
from cns_bridge.transport.upkeep.pruning import Pruning, is_asked, prune_alone, requests_folder
from cns_bridge.transport.upkeep.rotation import Rotations
from cns_bridge.transport.upkeep.timekeeper import Timekeeper

log = logging.getLogger(__name__)

# Short, so that a critical packet never waits more than a few milliseconds behind a batch.
BATCH_PACKETS = 32


class Transport(Service):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        home, metrics = self.home, self.metrics
        self._directory = Directory(home.registry)
        self._inboxes: dict[str, Inbox] = {}
        self._troubled: set[Inbox] = set()  # out of reach, or with deferred mail
        self._pause = self._upkeep_at = 0.0
        self._was_ordinary = False  # whether the last step routed packets, and all of them natively
        self._gathering, self._is_gathering = Gathering(), False
        retention = self.settings.ledger.retention_days
        # On a full disk, no step would get as far as pruning.
        if is_asked(home) or (retention and is_short_of_room(home)):
            prune_alone(home, retention)
        with ExitStack() as stack:
            self._routed = stack.enter_context(closing(Routed(home)))
            self._journal = stack.enter_context(
                closing(Writer(home, flush=self.settings.flushes, known=self._routed.cursor))
            )
            self._history = stack.enter_context(
                closing(History(home, self._journal, self._routed, self._inboxes))
            )
            self._routed.catch_up()
            self._stage = Stage(home)
            self._stage.committed = self._journal.cursor.number
            clock = Timekeeper(home, lambda: self._journal.next_number)
            self._pruning = Pruning(home, self._journal, self._inboxes, retention)
            stack.callback(self._pruning.note_head)
            wake_on = home.registry.folder, home.registry.keys, requests_folder(home)
            self._outboxes: Outboxes = context.inherited.pop("outboxes", None) or Outboxes(
                self.settings.limits, wake_on
            )
            self._watching = stack.enter_context(ExitStack())
            self._watching.callback(self._outboxes.close)
            self._follow_registry()
            self._signs = signs_on(stack.enter_context(self._inboxes[NAME].place.open()))
            self._signs.show(agent_sign(NAME))
            self._later = Later(context, self._directory, self._routed, clock)
            self._sorter = Sorter(context, self._directory, self._inboxes, self._routed, self._later)
            stack.callback(self._sorter.topics.close)
            self._resources = stack.pop_all()
        self._troubled.update(inbox for inbox in self._inboxes.values() if not inbox.reachable)
        self._rotations = Rotations(home.registry, self._outboxes, self._inboxes)
        self._count = metrics.counter("packets_routed_total", "Packets verified, journalled and delivered.")
        self._seconds = metrics.histogram(
            "batch_duration_seconds", "From reading a batch to removing its originals."
        )
        metrics.gauge("outbox_packets", "Files waiting in all outboxes.").set_function(
            lambda: self._outboxes.waiting
        )
        metrics.gauge("deferred_packets", "Packets held for inboxes that are out of reach.").set_function(
            lambda: sum(len(inbox.deferred) for inbox in list(self._troubled))
        )

    def step(self) -> None:
        try:
            self._outboxes.wait(self._pause, gathering=self._is_gathering)
            if self._outboxes.stirred():
                if self._follow_registry():
                    self._sorter.follow_registry()
                self._rotations.look()
                self._upkeep_at = 0.0
            if self._later.look_at_the_clock():
                self._upkeep_at = 0.0
            self._pause = self._gather_or_route()
            self._keep_up()
            if self._routed.unsaved >= SAVE_EVERY:
                self._routed.save(self._journal.cursor)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            self._routed.destroy()
            raise OSError(f"the index of routed packets is damaged, and will be rebuilt: {error}") from error

    def wake(self) -> None:
        self._outboxes.wake()

    def close(self) -> None:
        self._resources.close()

    def hand_over(self) -> dict[str, Any]:
        """A reload is no outage: what waits in the outboxes keeps its age, so a stimulus can still fire."""
        self._watching.pop_all()
        return {"outboxes": self._outboxes}

    def _keep_up(self) -> None:
        """Whatever is due between batches. One of ordinary packets brings none of it forward."""
        began, gathers_for, self._pause = time.monotonic(), self._pause, self._later.advance()
        if self._sorter.steps.jobs:
            self._tend_steps()
        elif (pause := self._history.advance()) is not None:
            self._pause = min(self._pause, pause)
        if (pause := self._sorter.topics.tend()) is not None:
            self._pause = min(self._pause, pause)
        if self._troubled:
            self._tend_inboxes()
        if (pause := self._rotations.advance()) is not None:
            self._pause = min(self._pause, pause)
        if (pause := self._pruning.advance()) is not None:
            self._pause = min(self._pause, pause)
        self._upkeep_at, self._pause = began + self._pause, min(self._pause, gathers_for)

    def _follow_registry(self) -> bool:
        """Says whether anything changed."""
        changed = False
        # Taking in a change also takes in mail, which may be for an agent that was added meanwhile.
        while self._directory.refresh():
            self._take_in_agents()
            changed = True
        return changed

    def _take_in_agents(self) -> None:
        agents = self._directory.agents
        for name in [name for name, inbox in self._inboxes.items() if agents.get(name) != inbox.record]:
            self._troubled.discard(self._inboxes.pop(name))
        for name in agents.keys() - self._inboxes.keys():
            inbox = self._inboxes[name] = Inbox(self.home, agents[name], self._stage)
            inbox.reach()
            if inbox.deferred or not inbox.reachable:
                self._troubled.add(inbox)
        self._outboxes.update(agents.values())

    def _gather_or_route(self) -> float:
        """Returns the seconds until the next step is due."""
        began, pause = time.monotonic(), 0.0
        may_gather = self._stage.flushes and not self._sorter.steps.jobs
        lone = self._outboxes.lone_trickle(BATCH_PACKETS) if may_gather else None
        if lone:
            pause = self._gathering.pause(lone, lone.backlog.queue.urgency(), began)
        self._is_gathering = pause > 0
        if not pause and self._route(began):
            self._gathering.note_batch(lone, began, time.monotonic())
        return pause or LONGEST_STEP

    def _route(self, began: float) -> bool:
        """Says whether there was a batch."""
        batch = Batch()
        taken = self._outboxes.take(BATCH_PACKETS, batch)
        self._sorter.sort(batch, taken)
        if has_work := bool(batch.originals or batch.records or batch.brief):
            self._deliver(batch)
            self._count.inc(sum(record["event"] == "routed" for record in batch.records + batch.brief))
            self._seconds.observe((ended := time.monotonic()) - began)
            self._outboxes.arcs.end_batch(batch.direct, ended)
        self._outboxes.end_batch()
        for inbox in batch.copies:
            self._outboxes.expect_mail(inbox.record.outbox)
            if not inbox.reachable:
                self._troubled.add(inbox)
        return has_work

    def _commit(self, records: list[Record], deferred: list[str]) -> None:
        if records:
            self._journal.append(records, deferred, time.time())
            self._stage.committed = self._journal.cursor.number

    def _deliver(self, batch: Batch) -> None:
        self._later.before_commit(batch)
        number = self._journal.next_number
        staged: list[tuple[Inbox, Folder, bool]] = []
        for inbox, copies in batch.copies.items():
            # Behind any deferred mail, so that each sender's order holds.
            folder = None if inbox.deferred else inbox.stage_direct(number, copies)
            staged.append((inbox, folder or inbox.stage_deferred(number, copies), folder is None))
        self._sorter.topics.commit()
        away = [inbox.record.name for inbox, _, deferred in staged if deferred]
        if batch.brief:
            self._history.append(batch.brief, away, joint=bool(batch.records))
        self._commit(batch.records, away)
        for inbox, folder, deferred in staged:
            inbox.publish(folder, number, [stem for stem, _ in batch.copies[inbox]], deferred=deferred)
            if deferred:
                self._troubled.add(inbox)
        for inbox, stem in batch.superseded:
            inbox.withdraw(stem)
            if not inbox.reachable:
                self._troubled.add(inbox)
        for original in batch.originals:
            original.clear()

    def _tend_steps(self) -> None:
        for outbox in self._sorter.steps.tend():
            self._outboxes.reconsider(outbox)
        self._pause = min(self._pause, RETRY_STALLED)

    def _tend_inboxes(self) -> None:
        for inbox in list(self._troubled):
            if not inbox.reachable and time.monotonic() >= inbox.retry_at:
                inbox.reach()
            if inbox.reachable and inbox.deferred:
                self._forward(inbox)
            if inbox.reachable and not inbox.deferred:
                self._troubled.remove(inbox)
                self._sorter.topics.inbox_is_back(inbox)
            else:
                self._pause = min(self._pause, 0 if inbox.reachable else inbox.retry_at - time.monotonic())

    def _forward(self, inbox: Inbox) -> None:
        """Moves deferred copies to their inbox as a batch of its own, faster than new mail can join them."""
        name, number = inbox.record.name, self._journal.next_number
        stems = [heapq.heappop(inbox.deferred) for _ in range(min(2 * BATCH_PACKETS, len(inbox.deferred)))]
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
