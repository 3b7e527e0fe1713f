"""The transport's loop: wait for mail, route one short batch, and do the chores that are due."""

import sqlite3
import time
from contextlib import ExitStack, closing
from functools import partial
from math import inf
from operator import countOf, itemgetter
from typing import Any

from cns_bridge.bus.fs.locks import agent_lock, locks_on
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Writer
from cns_bridge.bus.journal.budget import limit_of
from cns_bridge.bus.journal.reserve import is_short_of_room
from cns_bridge.protocol.names import REFLEX_SERVICES, TRANSPORT
from cns_bridge.runtime.service import Context, Service
from cns_bridge.transport.jobs.index import JobIndex
from cns_bridge.transport.jobs.jobs import Jobs
from cns_bridge.transport.jobs.meters import JobMeters
from cns_bridge.transport.later.judge import Later
from cns_bridge.transport.later.timekeeper import Timekeeper
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.courier import Courier
from cns_bridge.transport.routing.floods import Floods
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.outboxes import Outbox, Outboxes
from cns_bridge.transport.routing.routed import SAVE_EVERY, Routed
from cns_bridge.transport.routing.scheduler import Scheduler
from cns_bridge.transport.routing.sorter import Sorter
from cns_bridge.transport.topics.history import History
from cns_bridge.transport.upkeep.chores import Chore, run_due
from cns_bridge.transport.upkeep.forgetting import Forgetting
from cns_bridge.transport.upkeep.pruning import Pruning, is_asked, prune_alone, requests_folder
from cns_bridge.transport.upkeep.rotation import Rotations

# Short, so that a critical packet never waits more than a few milliseconds behind a batch.
BATCH_PACKETS = 32

_EVENT = itemgetter("event")


class Transport(Service):
    """Building it is recovery, in this order: the journals, the index of routed ids, and then the inboxes."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        home, retention = self.home, self.settings.ledger.retention_days
        # On a full disk, no step would get as far as pruning.
        if is_asked(home) or (retention and is_short_of_room(home)):
            prune_alone(home, retention)
        directory = self._directory = Directory(home.registry)
        inboxes: dict[str, Inbox] = {}
        self._flushes = self.settings.flushes
        self._scheduler = Scheduler(REFLEX_SERVICES)
        with ExitStack() as stack:
            budget = limit_of(home, self.settings.ledger.max_readings_bytes)
            routed = self._routed = stack.enter_context(closing(Routed(home, budget)))
            journal = self._journal = Writer(home, flush=self._flushes, known=routed.cursor, budget=budget)
            stack.callback(journal.close)
            self._history = stack.enter_context(closing(History(home, journal, routed, inboxes)))
            routed.catch_up()
            self._courier = Courier(home, directory, inboxes, journal, self._history, routed)
            self._clock = Timekeeper(home, lambda: journal.next_number)
            path = home.state_of(TRANSPORT) / "jobs.sqlite"
            self._job_index = stack.enter_context(closing(JobIndex(home, path, journal.cursor.number)))
            self._pruning = Pruning(home, journal, inboxes, retention, self._job_index)
            stack.callback(self._pruning.close)

            wake_on = home.registry.folder, home.registry.keys, requests_folder(home)
            inherited: Outboxes | None = context.inherited.pop("outboxes", None)
            self._outboxes = inherited or Outboxes(self.settings.limits, wake_on)
            self._watching = stack.enter_context(ExitStack())
            self._watching.callback(self._outboxes.close)
            self._follow_registry()
            stack.callback(self._courier.unflushed.close)
            if self._flushes and any(table.flush for table in self.settings.topics.values()):
                self._courier.unflushed.recover(inbox.place for inbox in inboxes.values())
                self._courier.unflushed.recover(outbox.place for outbox in self._outboxes.by_path.values())
            self._locks = locks_on(stack.enter_context(inboxes[TRANSPORT].place.open()))
            self._locks.hold(agent_lock(TRANSPORT))

            floods = stack.enter_context(closing(Floods(home, directory, inboxes)))
            self._later = Later(context, directory, routed, self._clock, floods)
            self._sorter = Sorter(
                context,
                directory,
                inboxes,
                routed,
                self._later,
                self._scheduler,
                self._outboxes,
                floods,
                self._history.bookmark,
                partial(
                    Jobs, home, self._job_index, journal, directory, inboxes, routed, self._deliver_answers
                ),
            )
            stack.callback(self._sorter.topics.close)
            self._history.before_thinning = self._pruning.before_removal = self._sorter.topics.save
            self._courier.on_inbox_back = self._sorter.topics.inbox_is_back
            self._resources = stack.pop_all()
        self._rotations = Rotations(home.registry, self._outboxes, inboxes)
        self._thinning = Chore(self._thin_history)
        job_meters = JobMeters(self.metrics, self._sorter.jobs.census, self.wake)
        self._sorter.jobs.keeper.on_end = job_meters.note_end
        self._chores = [
            *self._later.chores,
            self._sorter.long_work.chore,
            *self._sorter.jobs.chores,
            job_meters.chore,
            self._thinning,
            self._sorter.topics.chore,
            self._courier.chore,
            floods.chore,
            self._courier.unflushed.chore,
            Chore(self._rotations.advance),
            Chore(self._pruning.advance),
            Chore(Forgetting(home, journal, routed).advance),
        ]
        self._chores_due = 0.0
        self._make_metrics()

    def step(self) -> None:
        try:
            self._outboxes.wait(self._chores_due, self._scheduler.put_off_until)
            self._follow_changes()
            self._route()
            self._chores_due = run_due(self._chores)
            if self._routed.unsaved >= SAVE_EVERY:
                self._journal.flush()  # or a power cut could leave the index ahead of it
                self._routed.save(self._journal.cursor)
            self._job_index.save_if_due(self._journal.cursor)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            self._routed.destroy()
            self._job_index.destroy()
            raise OSError(f"the index of routed packets is damaged, and will be rebuilt: {error}") from error

    def wake(self) -> None:
        self._outboxes.wake()

    def close(self) -> None:
        self._resources.close()

    def hand_over(self) -> dict[str, Any]:
        """A reload is no outage: what waits in the outboxes keeps its age, so a stimulus can still fire."""
        self._watching.pop_all()
        for outbox in self._scheduler.release(inf):
            self._outboxes.reconsider(outbox)
        return {"outboxes": self._outboxes}

    def _follow_changes(self) -> None:
        """Of the registry, the keys, the requests to prune and the wall clock. Any may bring a chore forward."""
        if changed := self._outboxes.may_have_changed():
            if self._follow_registry():
                self._sorter.follow_registry()
            self._rotations.look()
        if stepped := self._clock.look():
            self._later.follow_the_clock()
        for chore in self._chores if changed or stepped else ():
            chore.hasten()

    def _follow_registry(self) -> bool:
        """Says whether anything changed."""
        changed = False
        # Taking in a change also takes in mail, which may be for an agent that was added meanwhile.
        while self._directory.refresh():
            self._courier.follow_registry()
            self._outboxes.update(self._directory.agents.values())
            changed = True
        return changed

    def _route(self) -> None:
        """Routes one batch, if the scheduler has any mail for it."""
        scheduler, began = self._scheduler, time.monotonic()
        may_gather = self._flushes and not self._sorter.long_work.unfinished
        chosen = scheduler.choose(self._outboxes.busy(), BATCH_PACKETS, began, may_gather=may_gather)
        if chosen:
            batch = Batch(scheduler.shortened)
            self._sorter.sort(batch, scheduler.entries(chosen, began))
            if batch.originals or batch.records or batch.brief:
                self._later.before_commit(batch)
                self._courier.deliver(batch, self._sorter.topics.commit)
                self._note_batch(batch, chosen, began)
            if self._sorter.jobs.has_work:
                self._sorter.jobs.after_batch()
        self._outboxes.end_batch(chosen)

    def _deliver_answers(self, batch: Batch) -> None:
        self._courier.deliver(batch, lambda: None)
        for inbox in batch.copies:
            self._outboxes.expect_mail(inbox.record.name)

    def _note_batch(self, batch: Batch, chosen: list[Outbox], began: float) -> None:
        ended = time.monotonic()
        self._scheduler.note_batch(chosen, batch.direct, began, ended)
        self._count.inc(countOf(map(_EVENT, batch.records + batch.brief), "routed"))
        self._seconds.observe(ended - began)
        for inbox in batch.copies:
            self._outboxes.expect_mail(inbox.record.name)
        if batch.brief:
            self._thinning.hasten()

    def _thin_history(self) -> float | None:
        """Not during long work, which may need a record whose time is up."""
        return None if self._sorter.long_work.unfinished else self._history.advance()

    def _make_metrics(self) -> None:
        metrics = self.metrics
        self._count = metrics.counter("packets_routed_total", "Packets verified, journalled and delivered.")
        self._seconds = metrics.histogram(
            "batch_duration_seconds", "From reading a batch to removing its originals."
        )
        waiting = metrics.gauge("outbox_packets", "Files waiting in all outboxes.")
        waiting.set_function(lambda: self._outboxes.waiting)
        deferred = metrics.gauge("deferred_packets", "Packets held for inboxes that are out of reach.")
        deferred.set_function(lambda: self._courier.deferred)
