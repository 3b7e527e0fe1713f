"""Turns one file in an outbox into its part of a batch: copies, a bounce, or nothing if it is a repeat."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from cns_bridge._native import canonical
from cns_bridge.bus import filenames, presence
from cns_bridge.bus.dead import ID_REUSED, DeadLetter, DeadLetters
from cns_bridge.bus.directory import Directory
from cns_bridge.bus.fairqueue import Entry
from cns_bridge.bus.folder import Place, fingerprint
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Record
from cns_bridge.bus.registry import AgentRecord
from cns_bridge.errors import HomeError, LimitError, PacketError
from cns_bridge.protocol import signed
from cns_bridge.protocol.bounce import bounce
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import EVERYONE, HERMES, RECEIPT_SCHEMA, SERVICES, did_you_mean
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.transport import admission
from cns_bridge.transport.admission import Refusal, Unsettled
from cns_bridge.transport.batch import RETRY_FILE, Batch, Original
from cns_bridge.transport.inboxes import Inbox
from cns_bridge.transport.outboxes import Outbox
from cns_bridge.transport.routed import Mark, Routed, digest_of

log = logging.getLogger(__name__)

NAME = "transport"
_BLOCK = 4096
_SIGNATURE_ROOM = 256  # the signature object, with the longest name as its key id and as the destination
_NOTED_WAIT_MS = 50
_PRESENCE_ONLY = frozenset((HERMES, EVERYONE, *SERVICES))
_HEADER_MARK = b',"header":{"correlation_id":'


def seal(payload: bytes, addressed: str, recipient: str, secret: str) -> bytes:
    """The recipient's copy of a canonical payload: addressed to it, and signed with its key."""
    if addressed != recipient:  # the header comes last, and a quote inside a string is escaped
        before, _, after = payload.rpartition(b'"destination_id":"%b"' % addressed.encode())
        payload = b'%b"destination_id":"%b"%b' % (before, recipient.encode(), after)
    return signed.join(payload, signed.key_for(secret).sign(payload), recipient)


class Sorter:
    def __init__(
        self, home: Home, directory: Directory, inboxes: Mapping[str, Inbox], routed: Routed, metrics: Metrics
    ) -> None:
        self._home, self._directory, self._inboxes, self._routed = home, directory, inboxes, routed
        self._limits = home.settings.limits
        self._refused = metrics.counters(
            "packets_refused_total", "Files that became dead letters in an outbox.", "cause", admission.CAUSES
        )
        self._repeats = metrics.counter(
            "packets_repeated_total", "Packets dropped because they were routed before."
        )
        self._heartbeats = metrics.counter("heartbeats_total", "Heartbeat packets received.")
        self._retried = metrics.counter(
            "outbox_read_errors_total", "Reads of an outbox file that will be retried."
        )

    def sort(self, batch: Batch, outbox: Outbox, entry: Entry) -> None:
        original = Original(outbox, entry, None)
        batch.weight += _BLOCK
        try:
            try:
                if packet := self._read(original):
                    self._route(batch, original, packet)
            except Refusal as refusal:
                self._refuse(batch, original, refusal)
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
            if addressed in _PRESENCE_ONLY:
                batch.originals.append(original)
                return
        if addressed == HERMES and HERMES not in self._inboxes:
            header.destination_id = self._home.settings.hermes.lower()
        payload = self._payload(packet)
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

    def _payload(self, packet: Packet) -> bytes:
        limits = self._limits
        try:
            payload = canonical.payload(
                packet.header, packet.body, limits.max_nesting, limits.max_packet_bytes
            )
            limits.check_size(len(payload) + _SIGNATURE_ROOM)
        except PacketError as error:
            raise Refusal.of(error, packet.header) from None
        return payload

    def _deliver(self, batch: Batch, packet: Packet, payload: bytes, mark: Mark, waited_ms: int) -> None:
        header, limit = packet.header, self._limits.max_inbox_packets
        destination = header.destination_id
        if destination == NAME:
            self._record(batch, header, payload, mark, [])
            if header.intent == Intent.QUERY and not packet.is_notice:
                receipt = Header(
                    NAME,
                    "",
                    Intent.RESPONSE,
                    header.priority,
                    header.origin_id,
                    correlation_id=header.packet_id,
                )
                self._notify(
                    batch,
                    Packet(receipt, Body(message="routing", schema=RECEIPT_SCHEMA)),
                    header.origin_id,
                    header.packet_id,
                )
        elif destination == EVERYONE:
            recipients, missed = [], []
            for name in self._inboxes.keys() - {*SERVICES, header.origin_id}:
                try:
                    recipients.append(self._reserve(name, header, limit))
                except Refusal as refusal:
                    missed.append(self._bury_copy(packet, name, refusal))
            self._record(batch, header, payload, mark, recipients, waited_ms)
            for letter, why in missed:
                self._bounce(batch, letter, why, letter.id)
        else:
            self._record(batch, header, payload, mark, [self._reserve(destination, header, limit)], waited_ms)

    def _reserve(self, name: str, header: Header, limit: int) -> tuple[Inbox, str]:
        """The recipient's inbox, with room set aside in it, and its secret."""
        inbox = self._inboxes.get(name)
        if inbox is None:
            raise Refusal(
                "recipient",
                f"there is no agent named {name!r:.80}{did_you_mean(name, self._inboxes)}",
                header,
            )
        try:
            secret = self._directory.keys[name].secret()
        except HomeError:
            raise Refusal(
                "recipient", f"the key of {name} is missing or damaged; see 'cns doctor'", header
            ) from None
        if not inbox.reserve(limit):
            error = LimitError(
                "max_inbox_packets", self._limits.max_inbox_packets, f"the inbox of {name} is full"
            )
            raise Refusal.of(error, header)
        return inbox, secret

    def _record(
        self,
        batch: Batch,
        header: Header,
        payload: bytes,
        mark: Mark,
        recipients: list[tuple[Inbox, str]],
        waited_ms: int = 0,
    ) -> None:
        copies = []
        for inbox, secret in recipients:
            name = inbox.record.name
            stem = filenames.make_stem(header, filenames.next_stamp(), waited_ms=waited_ms)
            batch.copies.setdefault(inbox, []).append(
                (stem, partial(seal, payload, header.destination_id, name, secret))
            )
            batch.weight += max(len(payload), _BLOCK)
            copies.append((name, stem))
        self._routed.add(header.origin_id, header.packet_id, mark)
        if header.intent != Intent.HEARTBEAT:
            batch.records.append(
                {
                    "event": "routed",
                    "origin": header.origin_id,
                    "id": header.packet_id,
                    "mark": mark,
                    "copies": copies,
                    "packet": payload,
                }
            )

    def _refuse(self, batch: Batch, original: Original, refusal: Refusal) -> None:
        sender = admission.sender_of(refusal, original.outbox.owners)
        name, status = original.entry.name, original.status
        letter = DeadLetter.new(refusal.header, sender.name, refusal.reason, "outbox", name)
        original.burial = self._dead_letters(sender), letter
        self._bounce(batch, letter, refusal, name, repr(status and fingerprint(status)))
        batch.originals.append(original)

    def _bury_copy(self, packet: Packet, recipient: str, refusal: Refusal) -> tuple[DeadLetter, Refusal]:
        """The part of a broadcast that one agent missed, as a packet that a replay can send to it alone."""
        origin = packet.header.origin_id
        packet_id = derived_id("missed", origin, packet.header.packet_id, recipient)
        copy = Packet(replace(packet.header, packet_id=packet_id, destination_id=recipient), packet.body)
        letter = DeadLetter.new(copy.header, origin, refusal.reason, "outbox", "")
        letter = replace(
            letter, file=packet_id + filenames.EXTENSION
        )  # the same file if the batch is repeated
        data = copy.sign(self._directory.keys[origin].secret(), origin).to_bytes(self._limits)
        self._dead_letters(self._directory.agents[origin]).add(letter, data)
        return letter, refusal

    def _bounce(self, batch: Batch, letter: DeadLetter, refusal: Refusal, *identity: str) -> None:
        """Puts a refusal on record and tells the sender, once however often the file is met."""
        refusal_id = derived_id("refused", letter.agent, *identity)
        if self._routed.get("", refusal_id):
            return
        log.warning("refused %r from %s: %s", letter.original_name or letter.id, letter.agent, letter.reason)
        self._refused[refusal.cause].inc()
        record: Record = {
            "event": "refused",
            "origin": "",
            "id": refusal_id,
            "mark": Mark(0, 0),
            "agent": letter.agent,
            "dead_letter": letter.id,
            "cause": refusal.cause,
            "reason": letter.reason,
        }
        self._routed.add_record(record)
        batch.records.append(record)
        what = "the packet" if refusal.header else f"the file {letter.original_name!r}"
        self._notify(
            batch,
            bounce(
                NAME, letter.agent, refusal.header, f"{what} was not delivered: {letter.reason}", letter.id
            ),
            refusal_id,
        )

    def _notify(self, batch: Batch, notice: Packet, *identity: str) -> None:
        """Delivers a notice of the transport's own. A full inbox still takes as many notices again."""
        header = notice.header
        header.packet_id = derived_id("notice", *identity)
        try:
            recipient = self._reserve(header.destination_id, header, 2 * self._limits.max_inbox_packets + 100)
            self._record(batch, header, self._payload(notice), Mark(0, 0), [recipient])
        except Refusal as refusal:
            log.error("%s cannot be told: %s", header.destination_id, refusal.reason)

    def _dead_letters(self, record: AgentRecord) -> DeadLetters:
        return DeadLetters(Place(record.dead_letters), flush=self._home.settings.flushes)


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
