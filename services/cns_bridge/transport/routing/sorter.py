"""Turns one file in an outbox into its part of a batch: copies, a bounce, or nothing if it is a repeat."""

import logging
import time
from collections.abc import Mapping

from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import ID_REUSED
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.presence import online as presence
from cns_bridge.bus.presence import reader_hosts
from cns_bridge.contracts.schemas import SIGHTING_SCHEMA
from cns_bridge.errors import HomeError, LimitError, PacketError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import EVERYONE, HERMES, SERVICES
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.transport.routing import admission
from cns_bridge.transport.routing.addresser import BLOCK, Addresser
from cns_bridge.transport.routing.admission import Refusal, Unsettled
from cns_bridge.transport.routing.batch import RETRY_FILE, Batch, Original
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.notices import NAME, Notices
from cns_bridge.transport.routing.outbox import Outbox
from cns_bridge.transport.routing.routed import Mark, Routed, digest_of

log = logging.getLogger(__name__)

_NOTED_WAIT_MS = 50
_PRESENCE_ONLY = frozenset((HERMES, EVERYONE, *SERVICES))
_HEADER_MARK = b',"header":{"correlation_id":'


class Sorter:
    def __init__(
        self, home: Home, directory: Directory, inboxes: Mapping[str, Inbox], routed: Routed, metrics: Metrics
    ) -> None:
        self._home, self._directory, self._inboxes, self._routed = home, directory, inboxes, routed
        self._limits = home.settings.limits
        self._addresser = Addresser(directory, inboxes, routed, self._limits)
        self._notices = Notices(home, directory, self._addresser, routed, metrics)
        self._repeats = metrics.counter(
            "packets_repeated_total", "Packets dropped because they were routed before."
        )
        self._heartbeats = metrics.counter("heartbeats_total", "Heartbeat packets received.")
        self._retried = metrics.counter(
            "outbox_read_errors_total", "Reads of an outbox file that will be retried."
        )

    def sort(self, batch: Batch, outbox: Outbox, entry: Entry) -> None:
        original = Original(outbox, entry, None)
        batch.weight += BLOCK
        packet = None
        try:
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
        facts = outbox.owners, self._directory.keys, self._limits
        try:
            return admission.admit(data, entry.name, written, False, *facts)
        except Unsettled:
            if not outbox.backlog.has_settled(entry, status):
                return None
            return admission.admit(data, entry.name, written, True, *facts)

    def _route(self, batch: Batch, original: Original, packet: Packet) -> None:
        header = packet.header
        origin, addressed = header.origin_id, header.destination_id
        if header.intent in (Intent.HEARTBEAT, Intent.REGISTER):
            presence.touch(self._home, origin)
        if header.intent == Intent.HEARTBEAT:
            self._heartbeats.inc()
            if packet.body.schema == SIGHTING_SCHEMA:
                reader_hosts.note(self._home, origin, packet.body.data, time.time())
            if addressed in _PRESENCE_ONLY:
                batch.originals.append(original)
                return
        if addressed == HERMES and HERMES not in self._inboxes:
            header.destination_id = self._home.settings.hermes.lower()
        payload = self._addresser.payload(packet)
        digest = _digest(packet, addressed, payload)
        if earlier := self._routed.get(origin, header.packet_id):
            if earlier.digest != digest:
                raise Refusal("duplicate_id", ID_REUSED, header)
            self._repeats.inc()
            batch.records.append({"event": "repeated", "origin": origin, "id": header.packet_id})
        else:
            mark = Mark(digest, self._routed.depth_after(header.correlation_id))
            if mark.depth > self._limits.max_reply_depth:
                error = LimitError(
                    "max_reply_depth", self._limits.max_reply_depth, "the chain of replies is too long"
                )
                raise Refusal.of(error, header)
            self._deliver(batch, packet, payload, mark, _waited_ms(original.entry))
        batch.originals.append(original)

    def _deliver(self, batch: Batch, packet: Packet, payload: bytes, mark: Mark, waited_ms: int) -> None:
        header, limit = packet.header, self._limits.max_inbox_packets
        destination = header.destination_id
        if destination == NAME:
            self._addresser.record(batch, header, payload, mark, [])
            if header.intent == Intent.QUERY and not packet.is_notice:
                self._notices.receipt(batch, header)
        elif destination == EVERYONE:
            recipients, missed = [], []
            for name in self._inboxes.keys() - {*SERVICES, header.origin_id}:
                try:
                    recipients.append(self._addresser.reserve(name, header, limit))
                except Refusal as refusal:
                    missed.append((name, refusal))
            try:
                for name, why in missed:
                    self._notices.refuse_copy(batch, packet, name, why)
            except (OSError, HomeError):
                for inbox, _ in recipients:
                    inbox.unreserve()
                raise
            self._addresser.record(batch, header, payload, mark, recipients, waited_ms)
        else:
            self._addresser.record(
                batch, header, payload, mark, [self._addresser.reserve(destination, header, limit)], waited_ms
            )


def _waited_ms(entry: Entry) -> int:
    if entry.seen is None:
        return filenames.UNKNOWN_WAIT
    waited = int((time.monotonic() - entry.seen) * 1000)
    return waited if waited >= _NOTED_WAIT_MS else 0


def _digest(packet: Packet, addressed: str, payload: bytes) -> int:
    """What a retry has in common with the first try. Its timestamp may be new."""
    if (
        packet.header.correlation_id
    ):  # a second answer is a retry even if its words differ, as a model's would
        content = packet.header.correlation_id.encode("utf-8", "surrogatepass")
    else:  # a loose packet's id is already derived from its content
        content = b"" if packet.is_loose else payload.rpartition(_HEADER_MARK)[0]
    return digest_of(addressed.encode("utf-8", "surrogatepass"), content)
