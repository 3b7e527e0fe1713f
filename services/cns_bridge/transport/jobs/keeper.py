"""Routes the packets that concern a job, and notes in their records what each does to it.

A job ends with the first reply, bounce or cancellation that is routed, so a race has one outcome.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Writer
from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.jobs import (
    ASK,
    END,
    FOLLOW,
    LOCAL,
    NEEDS_INPUT,
    NEWS,
    STEP,
    JobKey,
    State,
    cancellation,
    is_state_notice,
    reply_id,
    state_notice,
)
from cns_bridge.contracts.schemas import PASSED_SCHEMA, QUESTION_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import BOUNCE_SCHEMA, HUMAN, TRANSPORT
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.transport.jobs.history import settles
from cns_bridge.transport.jobs.index import ADOPTED, ASKED, ENDED, PASSED, UPDATED, Entry, Event, JobIndex
from cns_bridge.transport.jobs.questions import DEEPEST, question_of
from cns_bridge.transport.jobs.withdrawals import Withdrawals
from cns_bridge.transport.later.timekeeper import Timing
from cns_bridge.transport.routing.addresser import Addresser, Recipient
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.mail import Mail, Terms
from cns_bridge.transport.routing.notices import Notices
from cns_bridge.transport.routing.routed import Mark, Routed

ESCALATOR = "escalator"
_ITS_JOB = "the end of its own job"  # as what cancelled a step
_ASKER_UNDER = {QUESTION_SCHEMA: "asker", PASSED_SCHEMA: "sender"}  # in what it puts to a person


class Keeper:
    """`changed` gathers the jobs that have news, for whoever tells their followers."""

    def __init__(
        self,
        index: JobIndex,
        journal: Writer,
        directory: Directory,
        routed: Routed,
        addresser: Addresser,
        notices: Notices,
        awaits: Callable[[str, str], bool],
        withdrawals: Withdrawals,
    ) -> None:
        self._index, self._journal, self._directory, self._routed = index, journal, directory, routed
        self._addresser, self._notices, self._awaits = addresser, notices, awaits
        self._withdrawals = withdrawals
        self.changed: set[JobKey] = set()
        self.on_end: Callable[[Entry], None] = lambda entry: None
        notices.on_bounce = self.on_bounce

    def route(self, batch: Batch, mail: Mail, mark: Mark, timing: Timing) -> None:
        """For an ask that is a job, an update, or what may be a job's reply. Raises Refusal."""
        asked = mail.terms.asked
        if "job" in asked:
            self._route_ask(batch, mail, mark, timing)
        elif "update" in asked:
            self._route_update(batch, mail, mark, timing)
        else:
            self._route_reply(batch, mail, mark, timing)

    def note_passed_on(self, batch: Batch, mail: Mail) -> None:
        """For a packet from the escalator to a person, just recorded. A job may be waiting for the answer."""
        if not (asker_key := _ASKER_UNDER.get(mail.terms.kind.schema or "")):
            return
        data = mail.packet().data
        match data.get(asker_key), data.get("caused_by"):
            case str(asker), [str(job_id)]:
                entry = self._index.get(JobKey(asker, job_id, ESCALATOR))
                if entry and not entry.outcome:
                    ((_, stem),) = batch.records[-1]["copies"]
                    self._note(batch, [(PASSED, entry.key, {"stem": stem})])

    def answered_by(self, header: Header) -> Entry | None:
        """The job, still with no reply, that a packet would end."""
        asker, job_id = header.destination_id, header.correlation_id
        if not (job_id and self._index.may_await_a_reply(asker, job_id)):
            return None
        entries = self._index.of_asker(asker, job_id)
        return next((one for one in entries if settles(header, one.key) and not one.has_reply), None)

    def on_bounce(self, batch: Batch, notice: Packet, identity: str, refusal: Refusal) -> bool:
        """Fails the job whose ask or reply was refused. Says whether that took care of the bounce."""
        if refusal.cause == "duplicate_id":  # which says nothing of the first packet under that id
            return False
        self._tell_asker(batch, notice, identity, refusal)
        mail = refusal.mail
        if not (mail and mail.terms.is_of_a_job and "job" in mail.terms.asked):
            return False
        key = _key_of(mail)
        entry = self._index.get(key)
        is_heard = mail.terms.asked["job"] != FOLLOW or self._is_far(key.asker)
        if not (entry and entry.outcome == State.CANCELLED):
            self._fail(
                batch,
                notice,
                identity,
                key,
                is_heard,
                self._events_of_ask(mail.terms, key, None, was_routed=False),
            )
        return True

    def _tell_asker(self, batch: Batch, notice: Packet, identity: str, refusal: Refusal) -> None:
        """If what was refused is a reply that somebody waits for."""
        reply = refusal.header
        if not (reply and reply.correlation_id and (refusal.mail or refusal.cause == "limit")):
            return
        asker, job_id = reply.destination_id.lower(), reply.correlation_id
        if refusal.mail and refusal.mail.terms.asked.get("update") == NEWS:
            return
        about = Header(asker, job_id, priority=reply.priority, destination_id=reply.origin_id)
        reason = f"the reply of {reply.origin_id} was not delivered: {refusal.reason}"
        told = bounce(TRANSPORT, asker, about, reason, notice.body.data["dead_letter"], notice.thread)
        identity = derived_id("unanswered", identity)
        if entry := self.answered_by(reply):
            if not entry.outcome:
                self._fail(batch, told, identity, entry.key, self._is_delivered(entry), [])
        elif self._routed.get(asker, job_id) and self._may_await(asker, job_id):
            self._notices.notify(batch, told, identity)

    def _may_await(self, asker: str, job_id: str) -> bool:
        record = self._directory.agents.get(asker)
        return self._is_far(asker) or bool(record and record.remote) or self._awaits(asker, job_id)

    def _fail(
        self, batch: Batch, notice: Packet, identity: str, key: JobKey, is_heard: bool, events: list[Event]
    ) -> None:
        if self._notify(batch, notice, identity, is_heard):
            self._note(batch, [*events, (ENDED, key, {"state": State.FAILED})])

    def _notify(self, batch: Batch, notice: Packet, identity: str, is_heard: bool) -> bool:
        """Journals the notice that ends a job, even if its asker has no room for it."""
        notify = partial(self._notices.notify, batch, notice, identity)
        return (is_heard and notify()) or notify(is_delivered=False)

    def cancel(self, batch: Batch, entry: Entry, by: str, cause: str | None = None) -> None:
        """Ends an open job, and its open steps with theirs."""
        pending = [entry]
        while pending:
            entry = pending.pop()
            if not entry.outcome:
                self._end_as_cancelled(batch, entry, by, cause)
                pending += self._index.open_steps_of(entry.key)
        # A worker must find its own job cancelled by the time that it hears of its step.
        batch.after_commit = partial(self._withdrawals.begin, self.changed)

    def _cancel_steps_left(self, batch: Batch, job: Entry) -> None:
        """Of a job that has just ended. A handler that replied by hand may still be waiting for them."""
        steps = self._index.open_steps_of(job.key) if job.outcome != State.CANCELLED else []
        if not steps or (job.outcome == State.DONE and not self.was_answered(job.key)):
            return
        if job.outcome == State.FAILED:  # a replay can use what those under way will give
            steps = [step for step in steps if not step.is_active]
            untaken = {step.key for step in self._withdrawals.untaken(steps)}
            steps = [step for step in steps if step.key in untaken or self._is_out_of_sight(step)]
        for step in steps:
            self.cancel(batch, step, _ITS_JOB)

    def _is_out_of_sight(self, step: Entry) -> bool:
        """Whether its inbox cannot show that it waits: it has yet to get there, or is passed on from there."""
        worker = step.key.worker
        return step.first >= self._journal.next_number or worker == ESCALATOR or self._is_far(worker)

    def _end_as_cancelled(self, batch: Batch, entry: Entry, by: str, cause: str | None) -> None:
        key = entry.key
        if entry.stem:
            batch.leave_out(entry.stem)
        about = Header(key.asker, key.id, destination_id=key.worker)
        notice = bounce(TRANSPORT, key.asker, about, f"the job was cancelled by {by}", None, entry.thread)
        notice.body.data = envelope.wrap({**notice.body.data, "cancelled": True}, cause=cause)
        if by == _ITS_JOB:  # or a replay of that job would find the notice, and take it for its own
            is_heard = self._may_await(key.asker, key.id)
        else:
            is_heard = self._is_delivered(entry) and (by != key.asker or self._awaits(key.asker, key.id))
        identity = derived_id("cancelled", *key)
        self._notify(batch, notice, identity, is_heard)
        self._note(batch, [(ENDED, key, {"state": State.CANCELLED})])
        if self._is_far(key.worker):
            self._notices.notify(batch, cancellation(key.asker, key.worker, key.id), "passed on", identity)
        elif key.worker == ESCALATOR:  # which takes a question for good, and passes it on under its own name
            told = cancellation(TRANSPORT, ESCALATOR, key.id, asker=key.asker)
            self._notices.notify(batch, told, "passed on", identity)

    def _route_ask(self, batch: Batch, mail: Mail, mark: Mark, timing: Timing) -> None:
        key, step = _key_of(mail), mail.terms.asked.get("step")
        parent = self._index.get(JobKey(*step["of"])) if step else None
        earlier = None if step else self._index.get(key)
        is_void = any(one and one.outcome == State.CANCELLED for one in (parent, earlier))
        if step and (parent is None or parent.outcome == State.DONE):
            # It may have timed out, and been overtaken by the job's reply, as from a pool's other outbox.
            is_void = self.was_answered(JobKey(*step["of"])) and not self._may_await(key.asker, key.id)
        is_local = step and key.worker == TRANSPORT
        recipient = None if is_void or is_local else self._addresser.reserve(key.worker, mail.header)
        self._record(batch, mail, mark, recipient, timing)
        copies = batch.records[-1]["copies"]
        events = self._events_of_ask(mail.terms, key, copies[0][1] if copies else None)
        if is_local:
            events.append((ENDED, key, {"state": State.DONE, "has_reply": True}))
        self._note(batch, events)
        if is_void and step and (entry := self._index.get(key)):
            self.cancel(batch, entry, _ITS_JOB)

    def _events_of_ask(
        self, terms: Terms, key: JobKey, stem: str | None, *, was_routed: bool = True
    ) -> list[Event]:
        facts: dict[str, Any] = {"kind": terms.asked["job"], "stem": stem}
        if not was_routed:
            facts["refused"] = True
        if thread := terms.asked.get("thread"):
            facts["thread"] = thread
        if not (step := terms.asked.get("step")):
            return [(ASKED, key, facts)]
        parent = JobKey(*step["of"])
        owner = self.owner(key.asker, parent)
        facts["kind"] = LOCAL if key.worker == TRANSPORT else STEP
        facts["step"] = parent, step["name"], owner, step["digest"]
        events: list[Event] = [(ASKED, key, facts)]
        entry = self._index.get(parent)
        is_news = (entry.outcome == State.FAILED or not entry.is_active) if entry else self._may_adopt(parent)
        if is_news:
            events += [(ADOPTED, parent, {"thread": step.get("thread")}), (UPDATED, parent, {})]
        return events

    def owner(self, asker: str, job: JobKey) -> str:
        """Whose are the steps that `asker` takes for a job: any member of a pool may go on with them."""
        return job.worker if job.worker in self._directory.pools.get(asker, ()) else asker

    def _may_adopt(self, key: JobKey) -> bool:
        """A plain ask becomes a job with its worker's first step or update, unless it is over."""
        return bool(self._routed.get(key.asker, key.id)) and not self.was_served(key)

    def was_answered(self, key: JobKey) -> bool:
        """By a handler that returned. One that replied by hand may have had more to do."""
        entry = self._index.get(key)
        return self.was_served(key) or bool(entry and entry.outcome == State.DONE and not entry.has_reply)

    def was_served(self, key: JobKey) -> bool:
        return self._routed.get(key.worker, reply_id(key)) is not None

    def _route_update(self, batch: Batch, mail: Mail, mark: Mark, timing: Timing) -> None:
        """An update that comes too late, or for no job, is dropped."""
        header, asked = mail.header, mail.terms.asked
        key = JobKey(header.destination_id, header.correlation_id or "", header.origin_id)
        entry = self._index.get(key)
        if self._is_far(key.worker) and is_state_notice(notice := mail.packet()):
            if entry and not entry.outcome:
                self._record(batch, mail, mark, None, timing)
                self._note(batch, [(UPDATED, key, {NEEDS_INPUT: notice.data[NEEDS_INPUT] is True})])
            return
        if entry is None and (asked["update"] == END or not self._may_adopt(key)):
            return
        is_failure = mail.terms.kind.schema == BOUNCE_SCHEMA
        if entry and entry.outcome and (entry.outcome != State.FAILED or is_failure):
            return
        is_far = self._is_far(key.asker)
        events: list[Event]
        if asked["update"] == NEWS:
            is_heard = is_far and entry is not None and entry.kind == FOLLOW
            facts = {"has_news": True, "has_progress": bool(mail.packet().text)}
            events = [(ADOPTED, key, {"thread": asked.get("thread")}), (UPDATED, key, facts)]
        else:
            is_heard = entry is not None and entry.is_kept and self._is_delivered(entry)
            events = [(ENDED, key, {"state": State.FAILED if is_failure else State.DONE})]
        recipient = self._addresser.reserve(key.asker, header) if is_heard else None
        self._record(batch, mail, mark, recipient, timing)
        self._note(batch, events)

    def _route_reply(self, batch: Batch, mail: Mail, mark: Mark, timing: Timing) -> None:
        header = mail.header
        entry = self.answered_by(header)
        if entry and entry.outcome == State.CANCELLED:
            self._record(batch, mail, mark, None, timing)
            self._note(batch, [])
            return
        # A reply after the end is mail, since the asker may have stopped looking.
        is_heard = entry is None or entry.outcome is not None or self._is_delivered(entry)
        recipient = self._addresser.reserve(header.destination_id, header) if is_heard else None
        self._record(batch, mail, mark, recipient, timing)
        if entry:
            is_reply = mail.terms.kind.schema != BOUNCE_SCHEMA
            facts = {"state": State.DONE if is_reply else State.FAILED, "has_reply": is_reply}
            self._note(batch, [(ENDED, entry.key, facts)])

    def _is_delivered(self, entry: Entry) -> bool:
        """Whether the outcome goes to the asker's inbox. One who follows a job asks for it instead."""
        return entry.kind in (ASK, STEP) or self._is_far(entry.key.asker) or self._awaits(*entry.key[:2])

    def _is_far(self, agent: str) -> bool:
        return bool(self._directory.reserved.peer_of(agent))

    def _record(
        self, batch: Batch, mail: Mail, mark: Mark, recipient: Recipient | None, timing: Timing
    ) -> None:
        self._addresser.record(batch, mail.header, mail.payload, mark, recipient, timing)
        if recipient:
            batch.direct.add(mail.header.destination_id)

    def _note(self, batch: Batch, events: list[Event]) -> None:
        """Adds events to the batch's last record."""
        record = batch.records[-1]
        record["jobs"] = events
        self._index.apply(record, self._journal.cursor, time.time())
        self.changed.update(key for _, key, _ in events)
        for what, key, _ in events:
            if what == ENDED and (entry := self._index.get(key)):
                self.on_end(entry)
                if entry.is_active:
                    self._cancel_steps_left(batch, entry)
        for _, key, _ in events[:1]:
            if key.worker in (HUMAN, ESCALATOR) or self._is_far(key.worker):  # it may be a question
                self._tell_far_asker(batch, key, record["origin"], record["id"])

    def _tell_far_asker(self, batch: Batch, key: JobKey, *identity: str) -> None:
        """If the job that this is, or is a step of, came over a link and has begun or ceased to need input."""
        job = self._index.get(key)
        for _ in range(DEEPEST):
            if job and job.parent:
                job = self._index.get(job.parent)
        if not job or job.outcome or not self._is_far(job.key.asker):
            return
        needs_input = bool(question_of(job, self._index.open_steps_of, self._directory.reserved))
        if needs_input != ("input" in job.places):
            notice = state_notice(job.key, needs_input=needs_input)
            if self._notices.notify(batch, notice, "state", *identity):
                self._note(batch, [(UPDATED, job.key, {NEEDS_INPUT: needs_input})])


def _key_of(ask: Mail) -> JobKey:
    return JobKey(ask.header.origin_id, ask.header.packet_id, ask.terms.destination)
