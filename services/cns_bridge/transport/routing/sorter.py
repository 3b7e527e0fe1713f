"""Turns one file in an outbox into its part of a batch: copies, a bounce, or nothing if it is a repeat."""

import logging
import time
from collections.abc import Mapping

from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import ID_REUSED
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.presence import online as presence
from cns_bridge.bus.presence import reader_hosts
from cns_bridge.bus.topics import requests
from cns_bridge.contracts.schemas import SIGHTING_SCHEMA
from cns_bridge.errors import HomeError, LimitError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import EVERYONE, HERMES, SERVICES
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import Context
from cns_bridge.transport.later.judge import Later
from cns_bridge.transport.later.timing import Timing
from cns_bridge.transport.routing import admission, digests, fanout
from cns_bridge.transport.routing.addresser import Addresser
from cns_bridge.transport.routing.admission import Refusal, Unsettled
from cns_bridge.transport.routing.batch import BLOCK, RETRY_FILE, Batch, Original
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.notices import NAME, Notices
from cns_bridge.transport.routing.outbox import Outbox
from cns_bridge.transport.routing.routed import Mark, Routed
from cns_bridge.transport.routing.steps import Steps
from cns_bridge.transport.topics.topics import Topics

log = logging.getLogger(__name__)

_PRESENCE_ONLY = frozenset((HERMES, EVERYONE, *SERVICES))


class Sorter:
    def __init__(
        self,
        context: Context,
        directory: Directory,
        inboxes: Mapping[str, Inbox],
        routed: Routed,
        later: Later,
    ) -> None:
        self._later = later
        home, metrics = context.home, context.metrics
        self._home, self._directory, self._inboxes, self._routed = home, directory, inboxes, routed
        self._limits = home.settings.limits
        self._addresser = Addresser(directory, inboxes, routed, self._limits, later.now)
        self._notices = Notices(home, directory, self._addresser, routed, metrics)
        self._tools = fanout.Tools(
            home.clock, self._addresser, self._notices, routed, inboxes, home.journal, later.now
        )
        self.steps = Steps(self._notices)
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
        local = filter(self._directory.reserved.hears_broadcasts, self._inboxes.keys() - set(SERVICES))
        self._everyone = fanout.Audience(local)
        self.topics.follow_registry()

    def sort(self, batch: Batch, outbox: Outbox, entry: Entry) -> None:
        original = Original(outbox, entry, None)
        batch.weight += BLOCK
        packet = None
        try:
            if self.steps.jobs and self.steps.resume(batch, outbox, entry):
                return
            try:
                if packet := self._read(original):
                    self._route(batch, original, packet)
            except Refusal as refusal:
                self._notices.refuse(batch, original, refusal, packet)
        except FileNotFoundError:
            outbox.backlog.forget(entry.name)
        except (OSError, HomeError) as error:
            log.warning("cannot route %r from %s yet: %s", entry.name, outbox.place.path, error)
            self._retried.inc()
            outbox.backlog.retry(entry, RETRY_FILE)

    def _read(self, original: Original) -> Packet | None:
        outbox, entry = original.outbox, original.entry
        try:
            data, status = outbox.folder().read(entry.name, self._limits)
        except PacketError as error:
            original.status = outbox.folder().status(entry.name)
            raise Refusal.of(error) from None
        original.status = status
        written = f"{status.st_ino} {status.st_mtime_ns}"
        directory = self._directory
        facts = outbox.owners, directory.keys, self._limits, directory.reserved, directory.pools
        try:
            return admission.admit(data, entry.name, written, False, *facts)
        except Unsettled:
            if not outbox.backlog.has_settled(entry, status):
                return None
            return admission.admit(data, entry.name, written, True, *facts)

    def _route(self, batch: Batch, original: Original, packet: Packet) -> None:
        header = packet.header
        origin, addressed = header.origin_id, header.destination_id
        publishes = "publish" in envelope.of(packet.body.data)
        if header.intent in (Intent.HEARTBEAT, Intent.REGISTER):
            presence.touch(self._home, origin)
        if header.intent == Intent.HEARTBEAT:
            self._heartbeats.inc()
            if packet.body.schema == SIGHTING_SCHEMA:
                reader_hosts.note(self._home, origin, packet.body.data, time.time())
            if addressed in _PRESENCE_ONLY and not publishes:
                batch.originals.append(original)
                return
        if addressed == HERMES and HERMES not in self._inboxes:
            header.destination_id = self._home.settings.hermes.lower()
        payload = self._addresser.payload(packet)
        if earlier := self._routed.get(origin, header.packet_id):
            # A service derives an id from the work, which it may do differently after a crash.
            if not (origin in SERVICES or digests.is_retry(earlier.digest, packet, addressed, payload)):
                raise Refusal("duplicate_id", ID_REUSED, header)
            if (publishes or addressed == EVERYONE) and fanout.is_unfinished(self._routed, header):
                if timing := self._later.judge(batch, original, packet, earlier):
                    self._fan_out(batch, original, packet, payload, None, timing)
                return
            self._repeats.inc()
            batch.records.append({"event": "repeated", "origin": origin, "id": header.packet_id})
            batch.originals.append(original)
            return
        mark = Mark(
            digests.digest(packet, addressed, payload), self._routed.depth_after(header.correlation_id)
        )
        if mark.depth > self._limits.max_reply_depth:
            error = LimitError(
                "max_reply_depth", self._limits.max_reply_depth, "the chain of replies is too long"
            )
            raise Refusal.of(error, header)
        if not (timing := self._later.judge(batch, original, packet, mark)):
            return
        if publishes or addressed == EVERYONE:
            self._fan_out(batch, original, packet, payload, mark, timing)
        elif header.destination_id == NAME:
            self._answer(batch, original, packet, payload, mark)
        else:
            recipient = self._addresser.reserve(header.destination_id, header)
            self._addresser.record(batch, header, payload, mark, [recipient], timing)
            batch.direct.add(header.destination_id)
            batch.originals.append(original)

    def _fan_out(
        self,
        batch: Batch,
        original: Original,
        packet: Packet,
        payload: bytes,
        mark: Mark | None,
        timing: Timing,
    ) -> None:
        """`mark` is None for a packet whose first steps an earlier run made."""
        if "publish" in envelope.of(packet.body.data):
            work = self.topics.publication(packet, mark, timing)
        else:
            work = fanout.Broadcast(self._tools, packet, payload, mark, self._everyone, timing).step
        self.steps.begin(batch, original, packet, work)

    def _answer(self, batch: Batch, original: Original, packet: Packet, payload: bytes, mark: Mark) -> None:
        """A packet for the transport itself."""
        if packet.body.schema in requests.SCHEMAS:
            self.steps.begin(batch, original, packet, self.topics.request(packet, payload, mark))
            return
        self._addresser.record(batch, packet.header, payload, mark, [])
        if packet.header.intent == Intent.QUERY and not packet.is_notice:
            self._notices.receipt(batch, packet.header)
        batch.originals.append(original)
