"""Turns each file in an outbox into its part of a batch: copies, a bounce, or nothing if it is a repeat."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from cns_bridge._native import batches
from cns_bridge._native.fairqueue import Entry
from cns_bridge._native.plain import MOST_BYTES, Text
from cns_bridge.bus.dead.letters import ID_REUSED
from cns_bridge.bus.fs.folder import writing_of
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal.brief import Bookmark
from cns_bridge.bus.presence import online as presence
from cns_bridge.bus.presence import reader_hosts
from cns_bridge.bus.topics import requests
from cns_bridge.contracts.jobs import FOLLOW
from cns_bridge.contracts.schemas import SIGHTING_SCHEMA
from cns_bridge.errors import HomeError, LimitError, PacketError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import A2A, BOUNCE_SCHEMA, EVERYONE, HERMES, HUMAN, SERVICES
from cns_bridge.runtime.service import Context
from cns_bridge.transport.jobs.jobs import Jobs
from cns_bridge.transport.jobs.keeper import ESCALATOR
from cns_bridge.transport.later.judge import Later
from cns_bridge.transport.later.timekeeper import Timing
from cns_bridge.transport.routing import fanout
from cns_bridge.transport.routing.addresser import Addresser
from cns_bridge.transport.routing.admission import Admission, Refusal, Unsettled
from cns_bridge.transport.routing.batch import BATCH_WEIGHT, BLOCK, RETRY_FILE, Batch, Original
from cns_bridge.transport.routing.floods import Floods
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.long_work import LongWork
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.notices import NAME, Notices
from cns_bridge.transport.routing.outboxes import Outbox, Outboxes
from cns_bridge.transport.routing.routed import Mark, Routed
from cns_bridge.transport.routing.scheduler import Scheduler
from cns_bridge.transport.topics.topics import Topics

log = logging.getLogger(__name__)

_SIGNS_OF_LIFE = frozenset((Intent.HEARTBEAT, Intent.REGISTER))
_PRESENCE_ONLY = frozenset((HERMES, EVERYONE, *SERVICES))


class Sorter:
    def __init__(
        self,
        context: Context,
        directory: Directory,
        inboxes: Mapping[str, Inbox],
        routed: Routed,
        later: Later,
        scheduler: Scheduler,
        outboxes: Outboxes,
        floods: Floods,
        bookmark: Callable[[], Bookmark],
        make_jobs: Callable[[Addresser, Notices], Jobs],
    ) -> None:
        self._later = later
        home, metrics = context.home, context.metrics
        self._home, self._directory, self._inboxes, self._routed = home, directory, inboxes, routed
        self._limits = limits = home.settings.limits
        self._small = replace(limits, max_packet_bytes=min(MOST_BYTES, limits.max_packet_bytes))
        self._read_ahead = sys.maxsize
        self._admission = Admission(directory, limits, home.settings.hermes)
        self._addresser = Addresser(directory, inboxes, routed, limits, later.now)
        self._notices = Notices(home, directory, self._addresser, routed, floods, metrics)
        self._tools = fanout.Tools(
            later.clock, self._addresser, self._notices, routed, inboxes, home.journal, later.now, bookmark
        )
        self.long_work = LongWork(self._notices, scheduler, outboxes)
        self.jobs = make_jobs(self._addresser, self._notices)
        self.topics = Topics(home, context.settings, self._tools, metrics)
        self.follow_registry()
        self._repeats = metrics.counter(
            "packets_repeated_total", "Packets dropped because they were routed before."
        )
        self._heartbeats = metrics.counter("heartbeats_total", "Heartbeat packets received.")
        self._retried = metrics.counter(
            "outbox_read_errors_total", "Reads of an outbox file that will be retried."
        )

    def follow_registry(self) -> None:
        self._admission.forget()
        local = filter(self._directory.reserved.hears_broadcasts, self._inboxes.keys() - set(SERVICES))
        self._everyone = fanout.Audience(local)
        self.topics.follow_registry()

    def sort(self, batch: Batch, taken: Iterator[tuple[Outbox, Entry]]) -> None:
        """Adds files to the batch until it is full. Those that were taken and not added go back."""
        count = 0
        while files := batches.read(taken, self._read_ahead, self._small):
            for place, (outbox, entry, text, status) in enumerate(files, 1):
                self._sort_file(batch, Original(outbox, entry, status), text)
                if batch.is_closed or batch.weight >= BATCH_WEIGHT:
                    for outbox, entry, _, _ in files[place:]:
                        outbox.backlog.restore(entry)
                    self._read_ahead = count + place  # the next batch is likely to hold as few
                    return
            count += len(files)
        self._read_ahead = max(self._read_ahead, count)

    def _sort_file(self, batch: Batch, original: Original, text: Text | None) -> None:
        outbox, entry, mail = original.outbox, original.entry, None
        batch.weight += BLOCK
        try:
            if self.long_work.unfinished and self.long_work.resume(batch, entry):
                return
            try:
                if mail := (text and self._admission.admit_plain(outbox, text)) or self._admit(original):
                    self._route(batch, original, mail)
            except Refusal as refusal:
                refusal.mail = mail
                self._notices.refuse(batch, original, refusal, mail.packet() if mail else None)
        except FileNotFoundError:
            outbox.backlog.forget(entry.name)
        except (OSError, HomeError) as error:
            log.warning("cannot route %r from %s yet: %s", entry.name, outbox.place.path, error)
            self._retried.inc()
            outbox.backlog.retry(entry, RETRY_FILE)

    def _admit(self, original: Original) -> Mail | None:
        """Reads and parses the file. None while it may still be being written."""
        outbox, entry = original.outbox, original.entry
        try:
            data, status = outbox.folder().read(entry.name, self._limits)
        except PacketError as error:
            original.status = outbox.folder().status(entry.name)
            raise Refusal.of(error) from None
        original.status = status
        written = writing_of(status)
        try:
            return self._admission.admit(outbox.owners, data, entry.name, written, settled=False)
        except Unsettled:
            if not outbox.backlog.has_settled(entry, status):
                return None
            return self._admission.admit(outbox.owners, data, entry.name, written, settled=True)

    def _route(self, batch: Batch, original: Original, mail: Mail) -> None:
        header, terms = mail.header, mail.terms
        if header.intent in _SIGNS_OF_LIFE and self._is_only_presence(mail):
            batch.originals.append(original)
            return
        if len(mail.payload) > self._addresser.most_bytes:
            self._addresser.check_size(header, mail.payload)
        if terms.is_job_request:
            self.long_work.step(batch, original, mail, self.jobs.request(mail))
            return
        if terms.is_of_a_job and "step" in terms.asked and self.jobs.knows_step(header):
            self._repeat_ask(batch, original, mail)
            return
        if earlier := self._routed.get(header.origin_id, header.packet_id):
            self._meet_again(batch, original, mail, earlier)
            return
        depth = self._routed.depth_after(header.correlation_id) if header.correlation_id else 0
        if depth > (most := self._limits.max_reply_depth):
            raise Refusal.of(LimitError("max_reply_depth", most, "the chain of replies is too long"), header)
        mark = tuple.__new__(Mark, (mail.digest(), depth))  # its own constructor is a Python call
        if not (timing := self._later.judge(batch, original, mail, mark)):
            return
        if terms.topic or terms.destination == EVERYONE:
            self._fan_out(batch, original, mail, mark, timing)
        elif terms.is_of_a_job or (header.correlation_id and self.jobs.may_be_ended_by(header)):
            self.jobs.keeper.route(batch, mail, mark, timing)
            batch.originals.append(original)
        elif terms.destination == NAME:
            self._answer(batch, original, mail, mark)
        else:
            is_our_bounce = header.origin_id == NAME and terms.kind.schema == BOUNCE_SCHEMA
            limit = self._notices.inbox_limit if is_our_bounce else 0
            recipient = self._addresser.reserve(terms.destination, header, limit)
            self._addresser.record(batch, header, mail.payload, mark, recipient, timing)
            if header.origin_id == ESCALATOR and terms.destination == HUMAN:
                self.jobs.keeper.note_passed_on(batch, mail)
            batch.direct.add(terms.destination)
            batch.originals.append(original)

    def _is_only_presence(self, mail: Mail) -> bool:
        """Notes a sign of life, and says whether that is all that the packet is for."""
        kind = mail.terms.kind
        presence.touch(self._home, kind.origin)
        if kind.intent != Intent.HEARTBEAT:
            return False
        self._heartbeats.inc()
        if kind.schema == SIGHTING_SCHEMA:
            reader_hosts.note(self._home, kind.origin, mail.packet().body.data, time.time())
        return kind.destination in _PRESENCE_ONLY and not mail.terms.topic

    def _meet_again(self, batch: Batch, original: Original, mail: Mail, earlier: Mark) -> None:
        """A packet whose id has been routed: a repeat, the rest of a fan-out, or another under a used id."""
        header, terms = mail.header, mail.terms
        # A service derives an id from the work, which it may do differently after a crash.
        # In A2A, a message's id alone makes it a repeat.
        goes_by_id = header.origin_id in SERVICES or (
            header.origin_id == A2A and terms.is_of_a_job and terms.asked.get("job") == FOLLOW
        )
        if not (goes_by_id or mail.is_retry_of(earlier.digest)):
            raise Refusal("duplicate_id", ID_REUSED, header)
        if (terms.topic or terms.destination == EVERYONE) and fanout.is_unfinished(self._routed, header):
            if timing := self._later.judge(batch, original, mail, earlier):
                self._fan_out(batch, original, mail, None, timing)
            return
        if terms.is_of_a_job and "job" in terms.asked:
            self._repeat_ask(batch, original, mail)
            return
        self._repeats.inc()
        record = {"event": "repeated", "origin": header.origin_id, "id": header.packet_id}
        batch.records.append({**record, "reading": True} if terms.topic else record)
        batch.originals.append(original)

    def _repeat_ask(self, batch: Batch, original: Original, mail: Mail) -> None:
        self._repeats.inc()
        self.long_work.step(batch, original, mail, self.jobs.repeat(mail))

    def _fan_out(
        self, batch: Batch, original: Original, mail: Mail, mark: Mark | None, timing: Timing
    ) -> None:
        """`mark` is None for a packet whose first steps an earlier run made."""
        if topic := mail.terms.topic:
            work = self.topics.publication(topic, mail, mark, timing)
        else:
            work = fanout.Broadcast(self._tools, mail, mark, self._everyone, timing).step
        self.long_work.step(batch, original, mail, work)

    def _answer(self, batch: Batch, original: Original, mail: Mail, mark: Mark) -> None:
        """A packet for the transport itself."""
        packet = mail.packet()
        if packet.body.schema in requests.SCHEMAS:
            self.long_work.step(batch, original, mail, self.topics.request(packet, mail.payload, mark))
            return
        self._addresser.record(batch, mail.header, mail.payload, mark)
        if mail.header.intent == Intent.QUERY and not packet.is_notice:
            self._notices.receipt(batch, mail.header)
        batch.originals.append(original)
