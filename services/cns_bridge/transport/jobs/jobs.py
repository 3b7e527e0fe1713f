"""Answers what agents ask about jobs, and holds the parts that do the rest.

Requests and their answers are not journalled. An asker that gets no answer asks again, and a request to
watch a job is held in memory until there is news.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any, NamedTuple

from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Writer
from cns_bridge.contracts.jobs import MOST_STATES, JobKey
from cns_bridge.contracts.schemas import JOBS_SCHEMA
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN, SERVICES
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.transport.jobs.files import JobFiles
from cns_bridge.transport.jobs.finder import Finder, UnknownJobError, foremost
from cns_bridge.transport.jobs.history import JobHistory, Search
from cns_bridge.transport.jobs.index import Entry, JobIndex
from cns_bridge.transport.jobs.keeper import ESCALATOR, Keeper
from cns_bridge.transport.jobs.meters import Census
from cns_bridge.transport.jobs.repeats import Repeats
from cns_bridge.transport.jobs.reports import Json, Reports
from cns_bridge.transport.jobs.waiters import Waiters
from cns_bridge.transport.jobs.withdrawals import Withdrawals
from cns_bridge.transport.routing.addresser import Addresser
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.long_work import Work
from cns_bridge.transport.routing.mail import Kind, Mail, Terms
from cns_bridge.transport.routing.notices import Notices
from cns_bridge.transport.routing.routed import Mark, Routed
from cns_bridge.transport.upkeep.chores import Chore

MOST_LISTED = 1000
_HELD_FOR = 15.0  # seconds; a watcher asks again sooner than this
_SLICE = 0.005


class _Watch(NamedTuple):
    request: Header
    after: int | None
    until: float
    with_story: bool


class Jobs:
    def __init__(
        self,
        home: Home,
        index: JobIndex,
        journal: Writer,
        directory: Directory,
        inboxes: Mapping[str, Inbox],
        routed: Routed,
        deliver: Callable[[Batch], None],
        addresser: Addresser,
        notices: Notices,
    ) -> None:
        self._index, self._routed, self._deliver = index, routed, deliver
        self._home, self._addresser = home, addresser
        self._files = partial(JobFiles, home, directory, inboxes)
        self._history = JobHistory(home)
        self._waiters = Waiters(inboxes, notices, home.settings.limits)
        self._withdrawals = Withdrawals(index, self._files)
        self.keeper = Keeper(
            index, journal, directory, routed, addresser, notices, self._waiters.is_awaited, self._withdrawals
        )
        self._finder = Finder(index, journal, self.keeper, self._files, self._waiters.is_awaited)
        self._requests: list[tuple[Header, dict[str, Any]]] = []
        self._watches: dict[JobKey, dict[str, _Watch]] = {}
        self._repeats = Repeats(index, self._finder, self._history, self._waiters, deliver)
        self.chores = [self._withdrawals.chore, self._repeats.chore, Chore(self._drop_old_watches)]

    def request(self, mail: Mail) -> Work:
        """The work of a request to the transport, or of a cancellation from anywhere."""
        header, data = mail.header, mail.packet().data
        if job_id := mail.terms.asked.get("cancel"):
            data = {"do": "look", **data, "id": job_id}

        is_first_try = True

        def work(batch: Batch) -> bool:
            nonlocal is_first_try
            if job_id and not self._cancel(batch, mail, data) and is_first_try and batch.records:
                is_first_try = False  # it may be a delayed packet that this batch has yet to put away
                return False
            if mail.terms.kind.schema == JOBS_SCHEMA:
                self._requests.append((header, data))
            return True

        if job_id and header.origin_id not in SERVICES:  # the escalator keeps an open question in no inbox
            return self._after_search(header, job_id, None, work, only_to=ESCALATOR)
        may_search = not job_id and isinstance(data.get("id"), str) and not data.get("with_story")
        return self._after_search(header, data["id"], None, work) if may_search else work

    def may_be_ended_by(self, reply: Header) -> bool:
        return self._index.may_await_a_reply(reply.destination_id, reply.correlation_id or "")

    def knows_step(self, ask: Header) -> bool:
        """A step that was refused has not been routed, but its id is used."""
        name = ask.origin_id, ask.packet_id
        return self._index.may_await_a_reply(*name) or self._routed.get(*name) is not None

    def repeat(self, mail: Mail) -> Work:
        """The work of an ask that has been routed before."""
        work = partial(self._repeats.meet, mail=mail)
        return self._after_search(mail.header, mail.header.packet_id, mail.terms.destination, work)

    def after_batch(self) -> None:
        """Acts on what the batch has committed."""
        changed, self.keeper.changed = self.keeper.changed, set()
        requests, self._requests = self._requests, []
        due = []
        for key in changed:
            if entry := self._index.get(key):
                self._repeats.note_change(entry)
                self._withdrawals.clear_if_answered(entry)
                if key in self._watches:
                    due.append(entry)
        if requests or due:
            batch, reports = Batch(), Reports(self._index, self._history, self._files())
            for entry in due:
                self._tell_watchers(batch, reports, entry)
            for header, data in requests:
                self._answer(batch, reports, header, data)
            self._deliver(batch)

    def census(self) -> Census:
        files = self._files()
        reports = Reports(self._index, self._history, files)
        for entry in self._index.open_jobs():
            yield (
                (reports.state(entry)["state"], entry.since) if self._finder.is_alive(entry, files) else None
            )

    @property
    def has_work(self) -> bool:
        return bool(self.keeper.changed or self._requests)

    def _cancel(self, batch: Batch, mail: Mail, data: dict[str, Any]) -> bool:
        """Says whether there is such a job."""
        header = mail.header
        self._finder.adopt_uncommitted(header.origin_id, data["id"], batch.records)
        try:
            entry = self._find(header.origin_id, data)
        except CnsError:  # the answer says why
            return False
        if not entry.outcome:
            if not self._routed.get(header.origin_id, header.packet_id):
                self._addresser.record(batch, header, mail.payload, Mark(mail.digest(), 0))
                batch.records[-1]["jobs"] = []
            for copy in self._finder.copies_of(entry):
                self.keeper.cancel(batch, copy, header.origin_id, header.packet_id[: envelope.MAX_NAME])
        return True

    def _after_search(
        self, request: Header, job_id: str, worker: str | None, then: Work, only_to: str | None = None
    ) -> Work:
        """`then`, once the index has whatever the journal holds of an ask that was not sent as a job."""
        asker = request.origin_id
        if self._index.of_asker(asker, job_id) or not self._routed.get(asker, job_id):
            return then
        if self._index.was_pruned(asker, job_id):
            return then
        with suppress(CnsError):
            self._finder.find(asker, job_id, asker)
            return then
        search = Search(self._home, self._index, asker, job_id, worker, only_to)
        return lambda batch: search.advance(time.monotonic() + _SLICE, batch.records) and then(batch)

    def _answer(self, batch: Batch, reports: Reports, request: Header, data: dict[str, Any]) -> None:
        try:
            report = self._report(reports, request, data)
        except CnsError as error:
            report = {"error": str(error), "is_unknown": isinstance(error, UnknownJobError)}
        if report is not None:
            self._waiters.answer(batch, request, report)

    def _report(self, reports: Reports, request: Header, data: dict[str, Any]) -> Json | None:
        """None if the request is held."""
        agent, action = request.origin_id, data.get("do")
        if action == "list":
            limit = _given(data, "limit", int)
            limit = MOST_LISTED if limit is None else min(limit, MOST_LISTED)
            before = _given(data, "before", int | float) or inf
            found = self._finder.listed(
                agent, _given(data, "thread", str), bool(data.get("ended")), before, limit
            )
            return {"jobs": list(map(reports.summary, found))}
        if action == "overview":
            return self._overview(reports, agent)
        if action == "oldest":
            return {"jobs": list(map(reports.summary, self._finder.holding_history(agent)))}
        if action == "states":
            asker, worker = (None, agent) if data.get("as_worker") else (agent, _given(data, "to", str))
            thread, only = _given(data, "thread", str), _given(data, "only", str)
            return {
                "jobs": list(
                    map(reports.brief, self._index.between(asker, worker, thread, only, MOST_STATES))
                )
            }
        if action == "used":
            return {"is_used": self._is_used(agent, data)}
        if action in ("record", "answered"):
            if not envelope.is_job_key(data.get("of")):
                raise PacketError("'of' must be a job's asker, id and worker")
            job = JobKey(*data["of"])
            owner = self.keeper.owner(agent, job)
            if action == "answered":
                return {"answered": owner == job.worker and self.keeper.was_answered(job)}
            return reports.record([step for step in self._index.steps_of(job) if step.owner == owner])
        single = {
            "summary": reports.summary,
            "look": reports.with_steps,
            "detail": reports.detail,
            "state": reports.state,
            "packets": reports.packets,
        }
        if action not in (*single, "watch"):
            raise PacketError(
                f"'do' must be list, overview, states, watch or one of {', '.join(single)}, not {action!r:.80}"
            )
        entry = self._find(agent, data)
        if action != "watch":
            return single[str(action)](entry)
        watch = _Watch(
            request, _given(data, "after", int), time.monotonic() + _HELD_FOR, bool(data.get("with_story"))
        )
        if _has_news(entry, watch) or data.get("at_once"):
            return _news(reports, entry, watch, at_once=bool(data.get("at_once")))
        self._watches.setdefault(entry.key, {})[request.packet_id] = watch
        return None

    def _is_used(self, agent: str, data: dict[str, Any]) -> bool:
        """Whether the agent has sent anything under `reply_id` but a reply to that `question`."""
        reply_id, to, question = (_given(data, name, str) or "" for name in ("reply_id", "to", "question"))
        if not (mark := self._routed.get(agent, reply_id)):
            return False
        reply = Packet(Header(agent, intent=Intent.RESPONSE, destination_id=to, correlation_id=question))
        terms = Terms(Kind.of_packet(reply), agent, to, {})
        return not Mail.of_packet(terms, reply, self._home.settings.limits).is_retry_of(mark.digest)

    def _overview(self, reports: Reports, agent: str) -> Json:
        """It lists every inbox, so it says what it `cost`, in processor seconds, for the asker to pace itself."""
        began = time.thread_time()
        newest = self._index.newest(None if agent == HUMAN else agent, None, True, inf, MOST_LISTED)
        report = reports.overview(self._finder.listed(agent, None, False, inf, MOST_LISTED), newest)
        return {**report, "cost": time.thread_time() - began}

    def _find(self, agent: str, data: dict[str, Any]) -> Entry:
        if not (job_id := _given(data, "id", str)):
            raise PacketError("a job's id must be text, and not empty")
        if data.get("with_story") and not self._index.of_asker(agent, job_id):
            # A bridge passes on any id that it is given, so an unknown one must cost no search.
            raise UnknownJobError(f"{agent} has started no job {job_id!r:.80}")
        asker, is_prefix = _given(data, "from", str), bool(data.get("is_prefix"))
        entry = self._finder.find(agent, job_id, asker, is_prefix=is_prefix)
        if entry.outcome and data.get("do") in ("state", "look"):  # the others are asked too often for this
            return foremost(self._finder.copies_of(entry))
        return entry

    def _tell_watchers(self, batch: Batch, reports: Reports, entry: Entry) -> None:
        watches = self._watches[entry.key]
        for watch in [watch for watch in watches.values() if _has_news(entry, watch)]:
            request = watch.request
            del watches[request.packet_id]
            if self._waiters.may_be_awaited(request.origin_id, request.packet_id):
                self._waiters.answer(batch, request, _news(reports, entry, watch))

    def _drop_old_watches(self) -> None:
        now = time.monotonic()
        for key, watches in list(self._watches.items()):
            self._watches[key] = {name: watch for name, watch in watches.items() if watch.until > now}
            if not self._watches[key]:
                del self._watches[key]


def _news(reports: Reports, entry: Entry, watch: _Watch, *, at_once: bool = False) -> Json:
    """The story may be long, so it does not go with every update."""
    news = reports.news(entry, watch.after)
    if watch.with_story and (at_once or "state" in news):
        news["story"] = reports.story(entry)
    return news


def _has_news(entry: Entry, watch: _Watch) -> bool:
    return entry.outcome is not None or (watch.after is not None and entry.updates > watch.after)


def _given(data: dict[str, Any], name: str, kind: Any) -> Any:
    value = data.get(name)
    if value is None or (isinstance(value, kind) and (isinstance(value, str) or 0 <= value < 1 << 62)):
        return value
    raise PacketError(f"{name!r} cannot be {value!r:.80}")
