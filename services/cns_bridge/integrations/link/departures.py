"""What waits for a peer. A packet stays in its inbox, unclaimed, until the far bus has settled it."""

import logging
import time
from bisect import insort
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import NamedTuple

from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.bus.mailbox.claims import ClaimName
from cns_bridge.bus.mailbox.outbox import Outbox
from cns_bridge.bus.mailbox.view import InboxView, Visit
from cns_bridge.contracts import catch_up
from cns_bridge.contracts.bounce import bounce, salvage_header
from cns_bridge.contracts.jobs import is_state_notice
from cns_bridge.errors import PacketError
from cns_bridge.integrations.link.asked import Asked
from cns_bridge.integrations.link.frames import Crossing, digest_of
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Header, Packet, PacketFile

log = logging.getLogger(__name__)


class Sent(NamedTuple):
    entry: Entry
    header: Header
    is_dispensable: bool  # whether it is dropped if it is refused
    is_notice: bool
    thread: str | None


class Leaving:
    """A packet whose turn has come."""

    def __init__(self, entry: Entry, packet: Packet) -> None:
        is_dispensable = bool(packet.topic) or is_state_notice(packet)
        self.sent = Sent(entry, packet.header, is_dispensable, packet.is_notice, packet.thread)
        self.payload, self.age = packet.signing_payload(), packet.age or 0.0

    @cached_property
    def digest(self) -> bytes:
        return digest_of(self.payload)


class Departures:
    def __init__(self, home: Home, record: AgentRecord, asked: Asked) -> None:
        settings = home.settings
        self._name, self._clock, self._asked = record.name, home.clock, asked
        self._key = home.registry.key(record.name)
        self._dead = DeadLetters(Place(record.dead_letters), flush=settings.flushes)
        self._outbox = Outbox(Place(record.outbox), settings)
        self.inbox = InboxView(Place(record.inbox), CEILINGS, self._on_claims, home.clock)
        self.reserved = Reservations()
        self.queries: dict[str, Packet] = {}  # for a catch-up, which do not cross, by their files' names
        self._next: list[
            Entry
        ] = []  # out of the inbox's queue, and ahead of all there that is no more urgent
        self._loaded: dict[str, Leaving] = {}

    @property
    def is_ready(self) -> bool:
        return bool(self.inbox.visit and (self._next or self.inbox.backlog.queue.size))

    def head(self) -> Leaving | None:
        """The packet to send next. It stays so until it is taken, or a more urgent one comes."""
        while (visit := self.inbox.visit) and (entry := self._first()):
            if leaving := self._load(visit.folder, entry):
                return leaving
            self._drop_first()
        return None

    def take(self, head: Leaving, *, in_parts: bool) -> Crossing:
        """It must come back through `settle` or `take_back`."""
        entry = head.sent.entry
        self._drop_first()
        began, ttl_left = entry.stem.first_seen, self._ttl_left_of(entry)
        age = None if began is None else max(time.time() - self._clock.earliest(began), 0) + head.age
        payload, digest = (b"", head.digest) if in_parts else (head.payload, None)
        return Crossing(payload, age, None if ttl_left == inf else ttl_left, digest)

    def note_asked(self, sent: Sequence[Sent]) -> None:
        """Call it before they leave."""
        if asked := [one.header for one in sent if not (one.is_dispensable or one.is_notice)]:
            self._asked.note(
                self._name, ((h.packet_id, h.origin_id, h.destination_id) for h in asked), time.time()
            )

    def take_back(self, unsettled: Sequence[Sent]) -> None:
        self._next = sorted([one.entry for one in unsettled] + self._next, key=_urgency)

    def answer(self, name: str) -> None:
        """Tells whoever sent one of the `queries` that the link has caught up."""
        self._outbox.put(catch_up.link_answer(self.queries.pop(name)).sign(self._key.secret(), self._name))
        if self.inbox.visit:
            self.inbox.visit.folder.remove(name)
        self.inbox.backlog.forget(name)

    def settle(self, sent: Sent, refusal: str | None) -> None:
        if not (visit := self.inbox.visit):
            raise OSError(f"the mailbox of the peer {self._name} is out of reach")
        if refusal:
            log.warning("%s refused packet %r: %s", self._name, sent.header.packet_id, refusal)
        if refusal and not sent.is_dispensable:
            letter = DeadLetter.new(sent.header, self._name, refusal, "inbox", sent.entry.name)
            letter = replace(letter, file=sent.entry.name)  # so that a crash cannot leave two
            if not sent.is_notice:
                self._tell_sender(sent, letter)
            with suppress(FileNotFoundError):  # it has expired meanwhile
                self._dead.bury(letter, visit.folder, sent.entry.name)
        visit.folder.remove(sent.entry.name)  # after a power loss, a buried file can have both its names
        self.inbox.backlog.forget(sent.entry.name)

    def _first(self) -> Entry | None:
        backlog, line = self.inbox.backlog, self._next
        while backlog.queue.size and (not line or backlog.queue.urgency() < _urgency(line[0])):
            if entry := backlog.pop():
                insort(line, entry, key=_urgency)
        return line[0] if line else None

    def _drop_first(self) -> None:
        self._loaded.pop(self._next.pop(0).name, None)

    def _load(self, folder: Folder, entry: Entry) -> Leaving | None:
        """None if the packet is not to cross."""
        backlog = self.inbox.backlog
        if backlog.known.get(entry.name) is not entry:
            return None
        if self._ttl_left_of(entry) <= 0:  # the transport is about to take it away
            backlog.pass_over(entry, None)
            return None
        if entry.name in self._loaded and folder.status(entry.name):
            return self._loaded[entry.name]
        if not (packet := self._read(folder, entry)):
            return None
        if self.reserved.peer_of(packet.sender):  # a far bus's publication is not passed on
            folder.remove(entry.name)
            backlog.forget(entry.name)
            return None
        if catch_up.is_for_link(packet, self._name):
            self.queries[entry.name] = packet
            return None
        leaving = self._loaded[entry.name] = Leaving(entry, packet)
        return leaving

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

    def _ttl_left_of(self, entry: Entry) -> float:
        deadline = entry.stem.deadline if entry.ours else inf
        return inf if deadline == inf else deadline - self._clock.now()

    def _tell_sender(self, sent: Sent, letter: DeadLetter) -> None:
        header, why = sent.header, f"the packet was not delivered: {letter.reason}"
        notice = bounce(header.destination_id, header.origin_id, header, why, letter.id, sent.thread)
        notice.header.packet_id = derived_id("refused by peer", sent.entry.name)
        self._outbox.put(notice.sign(self._key.secret(), self._name))

    def _on_claims(self, visit: Visit, found: list[ClaimName]) -> bool:
        return False


def _urgency(entry: Entry) -> int:
    return entry.stem.urgency
