"""Answers what agents ask about jobs, gives a repeated ask its stored reply, and withdraws what is cancelled.

Requests and their answers are not journalled. An asker that gets no answer asks again, and a request to
watch a job is held in memory until there is news.
"""

import json
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any, NamedTuple

from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Writer
from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.jobs import JobKey, State
from cns_bridge.contracts.schemas import JOBS_SCHEMA
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.transport.jobs.files import JobFiles
from cns_bridge.transport.jobs.finder import Finder, UnknownJobError
from cns_bridge.transport.jobs.history import JobHistory, Search
from cns_bridge.transport.jobs.index import Entry, JobIndex
from cns_bridge.transport.jobs.keeper import Keeper
from cns_bridge.transport.jobs.reports import Json, Reports
from cns_bridge.transport.routing.addresser import Addresser
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.long_work import Work
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.notices import Notices
from cns_bridge.transport.routing.routed import Mark, Routed
from cns_bridge.transport.upkeep.chores import Chore

log = logging.getLogger(__name__)

MOST_LISTED, MOST_STATES = 1000, 10_000
_HELD_FOR = 15.0  # seconds; a watcher asks again sooner than this
_SLICE = 0.005
_AGAIN = 0.2
_LOOKS = 3  # for a file that a listing may have missed while it was being renamed
_PRUNED = "that id was asked before, and its reply has been pruned or erased"
_ROOM = 900  # bytes of an answer's packet that are not its text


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
        self._index, self._routed, self._notices, self._deliver = index, routed, notices, deliver
        self._home, self._addresser, self._inboxes = home, addresser, inboxes
        self._files = partial(JobFiles, home, directory, inboxes)
        self._history = JobHistory(home)
        self.keeper = Keeper(index, journal, directory, routed, addresser, notices, self._is_awaited)
        self._finder = Finder(index, journal, self.keeper, self._files, self._is_awaited)
        self._part = max(100, (home.settings.limits.max_packet_bytes - _ROOM) // 2)  # escapes may double it
        self._requests: list[tuple[Header, dict[str, Any]]] = []
        self._watches: dict[JobKey, dict[str, _Watch]] = {}
        self._repeated: dict[JobKey, int] = {}  # open jobs that several calls may be waiting for
        self._to_repeat: dict[JobKey, int] = {}
        self._to_withdraw = {entry.key: 1 for entry in index.unsettled() if entry.must_withdraw}
        self.chore = Chore(self._tend)
        self._withdraw()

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

        may_search = not job_id and isinstance(data.get("id"), str)
        return self._after_search(header, data["id"], None, work) if may_search else work

    def may_be_ended_by(self, reply: Header) -> bool:
        return self._index.may_await_a_reply(reply.destination_id, reply.correlation_id or "")

    def knows_step(self, ask: Header) -> bool:
        """A step that was refused has not been routed, but its id is used."""
        return bool(self._index.of_asker(ask.origin_id, ask.packet_id))

    def repeat(self, mail: Mail) -> Work:
        """The work of an ask that has been routed before."""
        header = mail.header

        def work(batch: Batch) -> bool:
            entries = self._index.of_asker(header.origin_id, header.packet_id)
            step = mail.terms.asked.get("step")
            if not entries:
                self._refuse_repeat(batch, header, _PRUNED)
            elif step and step["digest"] != entries[0].digest:
                self._refuse_repeat(
                    batch, header, f"the step {step['name']!r} was taken with other arguments"
                )
            elif _is_settled(entries[0]):
                self._give_stored(batch, entries[0])
            else:
                self._repeated[entries[0].key] = min(self._repeated.get(entries[0].key, 0) + 1, 100)
            batch.records.append({"event": "repeated", "origin": header.origin_id, "id": header.packet_id})
            return True

        return self._after_search(header, header.packet_id, mail.terms.destination, work)

    def after_batch(self) -> None:
        """Acts on what the batch has committed."""
        changed, self.keeper.changed = self.keeper.changed, set()
        requests, self._requests = self._requests, []
        due = []
        for key in changed:
            if entry := self._index.get(key):
                if entry.outcome and key in self._repeated:
                    self._to_repeat[key] = self._repeated.pop(key)
                    self.chore.hasten(_AGAIN)
                if key in self._watches:
                    due.append(entry)
        if requests or due:
            batch, reports = Batch(), Reports(self._index, self._history, self._files())
            for entry in due:
                self._tell_watchers(batch, reports, entry)
            for header, data in requests:
                self._answer(batch, reports, header, data)
            self._deliver(batch)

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
            for copy in self._index.of_asker(*entry.key[:2]):  # a broadcast has several
                self.keeper.cancel(batch, copy, header.origin_id, header.packet_id[: envelope.MAX_NAME])
            # A worker must find its own job cancelled by the time that it hears of its step.
            batch.after_commit = self._withdraw_cancelled
        return True

    def _after_search(self, request: Header, job_id: str, worker: str | None, then: Work) -> Work:
        """`then`, once the index has whatever the journal holds of an ask that was not sent as a job."""
        asker = request.origin_id
        if self._index.of_asker(asker, job_id) or not self._routed.get(asker, job_id):
            return then
        if self._index.was_pruned(asker, job_id):
            return then
        with suppress(CnsError):
            self._finder.find(asker, job_id, asker)
            return then
        search = Search(self._home, self._index, asker, job_id, worker)
        return lambda batch: search.advance(time.monotonic() + _SLICE, batch.records) and then(batch)

    def _give_stored(self, batch: Batch, entry: Entry) -> None:
        key = entry.key
        if payload := self._history.payload(entry.places["outcome"], batch.records):
            if self._may_be_awaited(key.asker, key.id):
                self._send(batch, Packet.from_bytes(payload, limits=CEILINGS))
        else:
            about = Header(key.asker, key.id, destination_id=key.worker)
            self._refuse_repeat(batch, about, _PRUNED)

    def _refuse_repeat(self, batch: Batch, ask: Header, reason: str) -> None:
        if self._may_be_awaited(ask.origin_id, ask.packet_id):
            notice = bounce(TRANSPORT, ask.origin_id, ask, reason, None)
            notice.body.data["pruned"] = reason == _PRUNED
            self._send(batch, notice)

    def _answer(self, batch: Batch, reports: Reports, request: Header, data: dict[str, Any]) -> None:
        try:
            report = self._report(reports, request, data)
        except CnsError as error:
            report = {"error": str(error), "is_unknown": isinstance(error, UnknownJobError)}
        if report is not None:
            self._send_report(batch, request, report)

    def _report(self, reports: Reports, request: Header, data: dict[str, Any]) -> Json | None:
        """None if the request is held."""
        agent, action = request.origin_id, data.get("do")
        if action == "list":
            limit = min(_given(data, "limit", int) or MOST_LISTED, MOST_LISTED)
            before = _given(data, "before", int | float) or inf
            found = self._finder.listed(
                agent, _given(data, "thread", str), bool(data.get("ended")), before, limit
            )
            return {"jobs": list(map(reports.summary, found))}
        if action == "states":
            asker, worker = (None, agent) if data.get("as_worker") else (agent, _given(data, "to", str))
            thread, only = _given(data, "thread", str), _given(data, "only", str)
            return {
                "jobs": list(
                    map(reports.brief, self._index.between(asker, worker, thread, only, MOST_STATES))
                )
            }
        if action == "record":
            if not envelope.is_job_key(data.get("of")):
                raise PacketError("'of' must be a job's asker, id and worker")
            job = JobKey(*data["of"])
            owner = self.keeper.owner(agent, job)
            return reports.record([step for step in self._index.steps_of(job) if step.owner == owner])
        single = {
            "summary": reports.summary,
            "look": reports.with_steps,
            "state": reports.state,
            "packets": reports.packets,
        }
        if action not in (*single, "watch"):
            raise PacketError(
                f"'do' must be list, states, watch or one of {', '.join(single)}, not {action!r:.80}"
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

    def _find(self, agent: str, data: dict[str, Any]) -> Entry:
        if not (job_id := _given(data, "id", str)):
            raise PacketError("a job's id must be text, and not empty")
        return self._finder.find(
            agent, job_id, _given(data, "from", str), is_prefix=bool(data.get("is_prefix"))
        )

    def _tell_watchers(self, batch: Batch, reports: Reports, entry: Entry) -> None:
        watches = self._watches[entry.key]
        for watch in [watch for watch in watches.values() if _has_news(entry, watch)]:
            request = watch.request
            del watches[request.packet_id]
            if self._may_be_awaited(request.origin_id, request.packet_id):
                self._send_report(batch, request, _news(reports, entry, watch))

    def _send_report(self, batch: Batch, request: Header, report: Json) -> None:
        """As JSON text, in as many packets as it takes."""
        text, token = json.dumps(report), new_id()
        starts = range(0, len(text), self._part)
        for number, start in enumerate(starts):
            data = {"answer": token, "part": number, "parts": len(starts)}
            body = Body(data, text[start : start + self._part], schema=JOBS_SCHEMA)
            self._send(batch, self._notices.answer_to(request, body))

    def _send(self, batch: Batch, packet: Packet) -> None:
        packet.body.data = envelope.wrap(packet.body.data, stored=True)
        self._notices.send_unrecorded(batch, packet)

    def _is_awaited(self, agent: str, packet_id: str) -> bool:
        inbox = self._inboxes.get(agent)
        return inbox is not None and not inbox.record.remote and inbox.awaits(packet_id)

    def _may_be_awaited(self, agent: str, packet_id: str) -> bool:
        """A reader on another host shows no sign here."""
        inbox = self._inboxes.get(agent)
        return inbox is not None and (inbox.record.adopted or inbox.awaits(packet_id) or not inbox.reachable)

    def _withdraw_cancelled(self) -> None:
        for key in self.keeper.changed:
            if (entry := self._index.get(key)) and entry.must_withdraw:
                self._to_withdraw[key] = _LOOKS
        self._withdraw()

    def _withdraw(self) -> None:
        files = self._files()
        for key, looks in list(self._to_withdraw.items()):
            entry = self._index.get(key)
            try:
                # The second try is for a reader that has taken the file since it was listed.
                is_done = not entry or files.withdraw(entry) or self._files().withdraw(entry) or looks <= 1
            except OSError as error:
                log.debug("cannot withdraw %r from %s yet: %s", key.id, key.worker, error)
                continue
            self._to_withdraw[key] = looks - 1
            if is_done:
                del self._to_withdraw[key]
            if is_done and entry:
                entry.must_withdraw = False
                self._index.put(entry)
        if self._to_withdraw:
            self.chore.hasten(_AGAIN)

    def _tend(self) -> float | None:
        if self._to_withdraw:
            self._withdraw()
        now = time.monotonic()
        for key, watches in list(self._watches.items()):
            self._watches[key] = {name: watch for name, watch in watches.items() if watch.until > now}
            if not self._watches[key]:
                del self._watches[key]
        batch = Batch()
        for key, count in list(self._to_repeat.items()):
            del self._to_repeat[key]
            if (entry := self._index.get(key)) and _is_settled(entry) and self._is_awaited(key.asker, key.id):
                self._give_stored(batch, entry)
                if count > 1:
                    self._to_repeat[key] = count - 1
        if batch.copies:
            self._deliver(batch)
        return _AGAIN if self._to_repeat else None


def _is_settled(entry: Entry) -> bool:
    """A plain ask whose handler returned nothing may yet be answered by hand."""
    return entry.outcome is not None and (entry.has_reply or entry.is_kept or entry.outcome != State.DONE)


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
