"""What the transport says itself: dead letters for what it refuses, bounces, and receipts."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Place, fingerprint
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.journal import Record
from cns_bridge.bus.mailbox import filenames
from cns_bridge.contracts.bounce import bounce
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import RECEIPT_SCHEMA, TRANSPORT
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.transport.routing import admission
from cns_bridge.transport.routing.addresser import Addresser, Recipient
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import Batch, Original
from cns_bridge.transport.routing.floods import Floods
from cns_bridge.transport.routing.routed import Mark, Routed

log = logging.getLogger(__name__)

NAME = TRANSPORT


class Notices:
    def __init__(
        self,
        home: Home,
        directory: Directory,
        addresser: Addresser,
        routed: Routed,
        floods: Floods,
        metrics: Metrics,
    ) -> None:
        self._home, self._directory, self._addresser, self._routed = home, directory, addresser, routed
        self._floods = floods
        self.inbox_limit = 2 * home.settings.limits.max_inbox_packets + 100  # for a notice
        self._stores: dict[Path, DeadLetters] = {}
        # Hears of each bounce, with its identity and the refusal, and says whether it has sent it itself.
        self.on_bounce: Callable[[Batch, Packet, str, Refusal], bool] = lambda *given: False
        self._refused = metrics.counters(
            "packets_refused_total", "Files that became dead letters in an outbox.", "cause", admission.CAUSES
        )

    def receipt(self, batch: Batch, query: Header) -> None:
        answer = self.answer_to(query, Body(message="routing", schema=RECEIPT_SCHEMA))
        self.notify(batch, answer, query.origin_id, query.packet_id)

    def answer_to(self, query: Header, body: Body) -> Packet:
        header = Header(NAME, intent=Intent.RESPONSE, priority=query.priority, correlation_id=query.packet_id)
        header.destination_id = query.origin_id
        return Packet(header, body)

    def refuse(self, batch: Batch, original: Original, refusal: Refusal, packet: Packet | None) -> None:
        """`packet` is what the file holds, if it was admitted."""
        sender = admission.sender_of(refusal, original.outbox.owners)
        name, status = original.entry.name, original.status
        identity = name, repr(status and fingerprint(status))
        letter = DeadLetter.new(refusal.header, sender.name, refusal.reason, "outbox", name)
        if refusal.header is None:  # the bounce names this id, so it must hold if the file is met again
            letter = replace(letter, id=derived_id("dead", sender.name, *identity))
        original.burial = self._dead_letters(sender), letter
        self._bounce(batch, letter, refusal, packet, *identity)
        batch.originals.append(original)

    def refuse_copy(self, batch: Batch, packet: Packet, recipient: str, refusal: Refusal) -> None:
        """The part of a broadcast that one agent missed, as a packet that a replay can send to it alone."""
        origin = packet.header.origin_id
        packet_id = derived_id("missed", origin, packet.header.packet_id, recipient)
        copy = Packet(replace(packet.header, packet_id=packet_id, destination_id=recipient), packet.body)
        letter = DeadLetter.new(copy.header, origin, refusal.reason, "outbox", "")
        # The same file if the batch is repeated.
        letter = replace(letter, file=packet_id + filenames.EXTENSION)
        data = copy.sign(self._directory.keys[origin].secret(), origin).to_bytes(CEILINGS)
        self._dead_letters(self._directory.agents[origin]).add_compactly(letter, data)
        self._bounce(batch, letter, refusal, packet, letter.id)

    def _bounce(
        self, batch: Batch, letter: DeadLetter, refusal: Refusal, packet: Packet | None, *identity: str
    ) -> None:
        """Puts a refusal on record and tells the sender, once however often the file is met."""
        refusal_id = derived_id("refused", letter.agent, *identity)
        if self._routed.get("", refusal_id):
            return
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
        notice = self._bounce_for(letter, refusal, packet)
        if notice and self.on_bounce(batch, notice, refusal_id, refusal):
            notice = None
        if notice and self._floods.gathers(notice, refusal.header, refusal.cause):
            return
        log.warning("refused %r from %s: %s", letter.original_name or letter.id, letter.agent, letter.reason)
        if notice:
            self.notify(batch, notice, refusal_id)

    def _bounce_for(self, letter: DeadLetter, refusal: Refusal, packet: Packet | None) -> Packet | None:
        if letter.agent == NAME:
            return None  # a schedule's packet: nobody reads the transport's inbox
        if packet and (packet.is_bounce or packet.body.schema == RECEIPT_SCHEMA):
            return None  # these never cause replies
        what = "the packet" if refusal.header else f"the file {letter.original_name!r}"
        is_far = packet and self._directory.reserved.peer_of(packet.sender)
        sender = packet.sender if packet and is_far else letter.agent
        reason, thread = f"{what} was not delivered: {letter.reason}", packet.thread if packet else None
        return bounce(NAME, sender, refusal.header, reason, letter.id, thread)

    def notify(self, batch: Batch, notice: Packet, *identity: str, is_delivered: bool = True) -> bool:
        """Journals and delivers a notice of the transport's own, and says whether it could."""
        header = notice.header
        header.packet_id = derived_id("notice", *identity)
        try:
            recipient = self._reserve(header) if is_delivered else None
            self._addresser.record(batch, header, self._addresser.payload(notice), Mark(0, 0), recipient)
        except Refusal as refusal:
            log.error("%s cannot be told: %s", header.destination_id, refusal.reason)
            return False
        return True

    def send_unrecorded(self, batch: Batch, packet: Packet) -> None:
        """For what the journal holds already, or has no need of."""
        header = packet.header
        try:
            self._addresser.copy_now(batch, header, self._addresser.payload(packet), self._reserve(header))
        except Refusal as refusal:
            log.error("%s cannot be answered: %s", header.destination_id, refusal.reason)

    def _reserve(self, header: Header) -> Recipient:
        """A full inbox still takes as many notices again."""
        return self._addresser.reserve(header.destination_id, header, self.inbox_limit)

    def _dead_letters(self, record: AgentRecord) -> DeadLetters:
        """The same object each time, by which a batch finds the letters that go into one bundle."""
        if (path := record.dead_letters) not in self._stores:
            self._stores[path] = DeadLetters(Place(path), flush=self._home.settings.flushes, patience=0)
        return self._stores[path]
