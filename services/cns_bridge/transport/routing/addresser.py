"""Makes room for a packet in its recipients' inboxes, and adds their copies and its record to a batch."""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf

from cns_bridge._native import batches, canonical
from cns_bridge._native.signing import Key
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Record
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.errors import HomeError, LimitError, PacketError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.limits import BYTES_CEILING, SIGNATURE_ROOM, Limits
from cns_bridge.protocol.names import did_you_mean, is_legal
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.transport.later.timekeeper import Timing
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import BLOCK, Batch
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.routed import Mark, Routed
from cns_bridge.transport.routing.shares import Band

Recipient = tuple[Inbox, Key]

_HEARTBEAT = Intent.HEARTBEAT


class Addresser:
    def __init__(
        self,
        directory: Directory,
        inboxes: Mapping[str, Inbox],
        routed: Routed,
        limits: Limits,
        now: Callable[[], Timing],
    ) -> None:
        self._now = now
        self.most_bytes = limits.max_packet_bytes - SIGNATURE_ROOM  # of a payload
        self._directory, self._inboxes, self._routed, self._limits = directory, inboxes, routed, limits

    def payload(self, packet: Packet) -> bytes:
        """Of a packet of the transport's own."""
        try:
            payload = canonical.payload(packet.header, packet.body, self._limits.max_nesting, BYTES_CEILING)
        except PacketError as error:
            raise Refusal.of(error, packet.header) from None
        self.check_size(packet.header, payload)
        return payload

    def check_size(self, header: Header, payload: bytes, room: int = 0) -> None:
        """Its copies must be within the limit. `room` is for what will be added to it later."""
        try:
            self._limits.check_size(len(payload) + SIGNATURE_ROOM + room)
        except PacketError as error:
            raise Refusal.of(error, header) from None

    def reserve(
        self, name: str, header: Header, limit: int = 0, replaces: Callable[[], bool] | None = None
    ) -> Recipient:
        """The recipient's inbox, with room set aside in it, and its key.

        `limit` stands in for the setting. `replaces` says whether the packet takes the place of another.
        """
        if self._directory.reserved and (peer := self._directory.reserved.peer_of(name)):
            if header.destination_id == peer or not is_legal(name):
                raise Refusal(
                    "recipient", f"{peer!r} is another bus; name one of its agents, as {peer}.AGENT", header
                )
            if name != peer and self._directory.reserved.peer_of(header.origin_id):
                raise Refusal("recipient", "a peer's packet is not passed on to another bus", header)
            name = peer
        inbox = self._inboxes.get(name)
        if inbox is None:
            raise Refusal(
                "recipient",
                f"there is no agent named {name!r:.80}{did_you_mean(name, self._inboxes)}",
                header,
            )
        try:
            key = self._directory.signing_keys[name]
        except HomeError:
            raise Refusal(
                "recipient", f"the key of {name} is missing or damaged; see 'cns doctor'", header
            ) from None
        most = self._limits.max_inbox_packets
        if not (
            inbox.reserve(limit or most, header)
            or inbox.reserve_spare(most, header, self._answers(inbox, header), bool(replaces and replaces()))
        ):
            raise Refusal.of(LimitError("max_inbox_packets", most, f"the inbox of {name} is full"), header)
        return inbox, key

    def record(
        self,
        batch: Batch,
        header: Header,
        payload: bytes,
        mark: Mark,
        recipient: Recipient | None = None,
        timing: Timing | None = None,
    ) -> None:
        copies = [self.copy(batch, header, payload, recipient, timing or self._now())] if recipient else []
        record = self.routed_record(header, payload, mark, copies)
        if header.intent != _HEARTBEAT:
            batch.records.append(record)

    def copy(
        self,
        batch: Batch,
        header: Header,
        payload: bytes,
        recipient: Recipient,
        timing: Timing,
        latest: bool = False,
    ) -> tuple[str, Stem]:
        """Returns the recipient's name and the copy's stem."""
        inbox, key = recipient
        name = inbox.record.name
        stem = timing.stem(header, latest)
        addressed = header.destination_id
        reserved = self._directory.reserved
        is_far = reserved and addressed != name and reserved.peer_of(addressed)
        batch.copies.setdefault(inbox, []).append(
            (stem, partial(batches.seal, payload, addressed, addressed if is_far else name, key))
        )
        batch.weight += size if (size := len(payload)) > BLOCK else BLOCK
        if timing.deadline != inf:
            batch.expires = True
        return name, stem

    def copy_now(self, batch: Batch, header: Header, payload: bytes, recipient: Recipient) -> None:
        self.copy(batch, header, payload, recipient, self._now())

    def routed_record(
        self, header: Header, payload: bytes, mark: Mark, copies: list[tuple[str, Stem]]
    ) -> Record:
        """From now on the packet counts as routed, so the record must join the batch."""
        self._routed.add(header.origin_id, header.packet_id, mark)
        return {
            "event": "routed",
            "origin": header.origin_id,
            "id": header.packet_id,
            "mark": mark,
            "copies": copies,
            "packet": payload,
        }

    def _answers(self, inbox: Inbox, header: Header) -> Band | None:
        """The band of a reply to something that the inbox's agent did send."""
        if header.correlation_id and self._routed.get(header.destination_id, header.correlation_id):
            return Band.AWAITED if inbox.awaits(header.correlation_id) else Band.ANSWER
        return None
