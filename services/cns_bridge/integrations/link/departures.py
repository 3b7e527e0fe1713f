"""What waits for a peer. A packet stays in its inbox, unclaimed, until the far bus has settled it."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from typing import NamedTuple

from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.bus.mailbox.claims import ClaimName
from cns_bridge.bus.mailbox.inbox import Inbox, Visit
from cns_bridge.bus.mailbox.outbox import Outbox
from cns_bridge.contracts.bounce import bounce, salvage_header
from cns_bridge.errors import PacketError
from cns_bridge.integrations.link.asked import Asked
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Header, Packet, PacketFile

log = logging.getLogger(__name__)

PARCEL_PACKETS, PARCEL_BYTES = 64, 1 << 17


class Sent(NamedTuple):
    entry: Entry
    header: Header
    is_publication: bool
    is_notice: bool
    thread: str | None


class Crossing(NamedTuple):
    """A packet as it travels. `age` is None after an outage, and `life` is what remains of its ttl."""

    payload: bytes
    age: float | None
    life: float | None


class Departures:
    def __init__(self, home: Home, record: AgentRecord, asked: Asked) -> None:
        settings = home.settings
        self._name, self._clock, self._asked = record.name, home.clock, asked
        self._key = home.registry.key(record.name)
        self._dead = DeadLetters(Place(record.dead_letters), flush=settings.flushes)
        self._outbox = Outbox(Place(record.outbox), settings)
        self.inbox = Inbox(Place(record.inbox), CEILINGS, self._on_claims, home.clock)

    @property
    def is_ready(self) -> bool:
        return bool(self.inbox.visit and self.inbox.backlog.queue.size)

    def take(self, room: int, reserved: Reservations) -> tuple[list[Sent], list[Crossing]]:
        """The next parcel, most urgent first. Its packets must come back through `settle` or `take_back`."""
        sent: list[Sent] = []
        crossings: list[Crossing] = []
        room, visit = min(room, PARCEL_BYTES), self.inbox.visit
        while visit and room > 0 and len(sent) < PARCEL_PACKETS and (entry := self.inbox.backlog.pop()):
            packet = self._read(visit.folder, entry)
            if packet and reserved.peer_of(packet.sender):  # a far bus's publication is not passed on
                visit.folder.remove(entry.name)
                self.inbox.backlog.forget(entry.name)
            elif packet and (crossing := self._crossing(entry, packet)):
                sent.append(Sent(entry, packet.header, bool(packet.topic), packet.is_notice, packet.thread))
                crossings.append(crossing)
                room -= len(crossing.payload)
        if asked := [one.header for one in sent if not (one.is_publication or one.is_notice)]:
            self._asked.note(
                self._name, ((h.packet_id, h.origin_id, h.destination_id) for h in asked), time.time()
            )
        return sent, crossings

    def take_back(self, unsettled: Sequence[Sent]) -> None:
        backlog = self.inbox.backlog
        for one in unsettled:
            if backlog.known.get(one.entry.name) is one.entry:
                backlog.restore(one.entry)

    def settle(self, sent: Sent, refusal: str | None) -> None:
        if not (visit := self.inbox.visit):
            raise OSError(f"the mailbox of the peer {self._name} is out of reach")
        if refusal:
            log.warning("%s refused packet %r: %s", self._name, sent.header.packet_id, refusal)
        if refusal and not sent.is_publication:
            letter = DeadLetter.new(sent.header, self._name, refusal, "inbox", sent.entry.name)
            if not sent.is_notice:
                self._tell_sender(sent, letter)
            with suppress(FileNotFoundError):  # it has expired meanwhile
                self._dead.bury(letter, visit.folder, sent.entry.name)
        else:
            visit.folder.remove(sent.entry.name)
        self.inbox.backlog.forget(sent.entry.name)

    def _read(self, folder: Folder, entry: Entry) -> Packet | None:
        data = b""
        try:
            data, _ = folder.read(entry.name, CEILINGS)
            file = PacketFile(data, CEILINGS)
            file.verify(self._key.accepted())
            return file.packet
        except FileNotFoundError:
            pass
        except PacketError as error:
            letter = DeadLetter.new(salvage_header(data), self._name, str(error), "inbox", entry.name)
            self._dead.bury(letter, folder, entry.name)
        self.inbox.backlog.forget(entry.name)
        return None

    def _crossing(self, entry: Entry, packet: Packet) -> Crossing | None:
        now, began = self._clock.now(), entry.stem.first_seen
        life = entry.stem.deadline - now if entry.ours else inf
        if life <= 0:  # the transport is about to take it away
            self.inbox.backlog.pass_over(entry, None)
            return None
        age = None if began is None else max(time.time() - self._clock.earliest(began), 0) + (packet.age or 0)
        return Crossing(packet.signing_payload(), age, None if life == inf else life)

    def _tell_sender(self, sent: Sent, letter: DeadLetter) -> None:
        header, why = sent.header, f"the packet was not delivered: {letter.reason}"
        notice = bounce(header.destination_id, header.origin_id, header, why, letter.id, sent.thread)
        notice.header.packet_id = derived_id("refused by peer", sent.entry.name)
        self._outbox.put(notice.sign(self._key.secret(), self._name))

    def _on_claims(self, visit: Visit, found: list[ClaimName]) -> bool:
        return False
