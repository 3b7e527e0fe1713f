"""Takes expired packets out of inboxes, for readers that do not look at a ttl, and tells their senders.

A copy's deadline is in its name, so one time for each inbox is all that is kept in memory. At that time the
inbox is listed. Each expired copy is renamed to `.STEM.expired`, which settles any race with a reader. It is
then made a dead letter, its sender is told, and it is removed; after a crash, those steps are repeated.
A publication or a schedule's turn is only counted and removed, since another will follow.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from math import inf

from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.mailbox import claims, filenames, unread
from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.turns import is_a_turn
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import EXPECTING_A_REPLY
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Header, Packet, PacketFile
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.transport.later.timekeeper import Timekeeper
from cns_bridge.transport.routing.floods import Floods
from cns_bridge.transport.routing.notices import NAME

log = logging.getLogger(__name__)

_SUFFIX = ".expired"
_HELD = claims.SUFFIX, claims.CANCELLED  # a handler that has begun may finish
_KINDS = ("mail", "publication", "turn")
_SLICE = 0.005
_AGAIN = 0.5  # the least time between listings of one inbox


def reason_for(ttl: float, where: str) -> str:
    return f"it expired {where} (ttl = {ttl:g} s)"


def kind_of(header: Header, *, is_published: bool) -> str:
    """One of _KINDS."""
    if is_published:
        return "publication"
    return "turn" if is_a_turn(header.packet_id) else "mail"


class Expiry:
    def __init__(
        self, home: Home, directory: Directory, clock: Timekeeper, floods: Floods, metrics: Metrics
    ) -> None:
        self._home, self._directory, self._clock, self._floods = home, directory, clock, floods
        unread.begin(home)
        self._due: dict[str, float] = dict.fromkeys(home.registry.names(), 0.0)  # when to list each inbox
        self._last: dict[str, float] = {}  # the latest deadline there
        self._next = 0.0
        self._without_ttl: set[str] = set()  # stems whose random part only looks like a ttl
        self._sweeping: Iterator[None] | None = None
        self._taken: deque[tuple[str, Place, str]] = deque()
        self.counts = metrics.counters(
            "packets_expired_total", "Packets not read within their ttl.", "kind", _KINDS
        )

    def note(self, agent: str, first: float, last: float) -> None:
        """Of the deadlines of new copies."""
        self._last[agent] = max(self._last.get(agent, 0), last)
        self._look_at(agent, first)

    def advance(self) -> float:
        """Does a slice of the work, and returns the seconds until the next. Emptying inboxes comes first."""
        if not (self._sweeping or self._taken) and (wait := self._next - self._clock.now()) > 0:
            return wait
        end = time.monotonic() + _SLICE
        if self._sweeping is None and self._next <= self._clock.now():
            self._sweeping = self._sweep_what_is_due()
        for _ in self._sweeping or ():
            if time.monotonic() >= end:
                return 0.0
        self._sweeping = None
        while self._taken and time.monotonic() < end:
            agent, place, name = self._taken.popleft()
            try:
                self._dispose(agent, place, name)
            except (OSError, CnsError, KeyError) as error:
                log.warning("cannot clear the expired %r of %s yet: %s", name, agent, error)
                self._look_at(agent, self._clock.now() + 10 * _AGAIN)
        return 0.0

    def _look_at(self, agent: str, moment: float) -> None:
        if moment < self._due.get(agent, inf):
            self._due[agent], self._next = moment, min(self._next, moment)

    def _sweep_what_is_due(self) -> Iterator[None]:
        now = self._clock.now()
        for agent in [agent for agent, due in self._due.items() if due <= now]:
            del self._due[agent]
            if record := self._directory.agents.get(agent):
                soonest = inf
                for place in (Place(self._home.deferred / agent), Place(record.inbox)):
                    try:
                        with place.open() as folder:
                            for deadline in self._sweep(agent, place, folder):
                                soonest = min(soonest, deadline)
                                yield
                    except OSError as error:
                        if place.path == str(record.inbox) or not isinstance(error, FileNotFoundError):
                            soonest = min(soonest, now + 2 * _AGAIN)
                # A listing misses a file that is being renamed, and a taken packet may be put back.
                if (last := self._last.pop(agent, 0) + _AGAIN) > now:
                    self._last[agent] = last - _AGAIN
                    soonest = min(soonest, last)
                self._look_at(agent, max(soonest, self._clock.now() + _AGAIN))
        self._next = min(self._due.values(), default=inf)

    def _sweep(self, agent: str, place: Place, folder: Folder) -> Iterator[float]:
        """Yields the deadline of each packet that it leaves, and infinity for each that it takes."""
        queued = {name for owner, _, name in self._taken if owner == agent}
        now = self._clock.now()
        for name in folder.names():
            if name.endswith(_SUFFIX):
                if name not in queued:
                    self._taken.append((agent, place, name))
                continue
            stem = filenames.stem_within(name)
            if not stem or stem.ttl is None or stem in self._without_ttl or name.endswith(".stage"):
                continue
            if stem.deadline > now or name.endswith(_HELD):
                yield stem.deadline
                continue
            with suppress(FileNotFoundError):
                packet = self._verified(agent, folder, name)
                if packet and "ttl" in envelope.of(packet.body.data):
                    folder.rename(name, taken := f".{stem}{_SUFFIX}")
                    self._taken.append((agent, place, taken))
                elif packet:
                    self._without_ttl.add(stem)
            yield inf

    def _verified(self, agent: str, folder: Folder, name: str) -> Packet | None:
        """None for another agent's in a shared inbox, and for what a reader will refuse with the reason."""
        with suppress(PacketError, CnsError, KeyError):
            file = PacketFile(folder.read(name, CEILINGS)[0], CEILINGS)
            addressed = file.packet.header.destination_id.lower()
            if agent in (addressed, self._directory.reserved.peer_of(addressed)):
                file.verify(self._directory.keys[agent].accepted())
                return file.packet
        return None

    def _dispose(self, agent: str, place: Place, name: str) -> None:
        with place.open() as folder:
            if not (folder.status(name) and (packet := self._verified(agent, folder, name))):
                return
            asked = envelope.of(packet.body.data)
            kind = kind_of(packet.header, is_published="topic" in asked)
            if kind == "mail":
                self._bury(agent, name, packet, reason_for(asked.get("ttl", 0), f"before {agent} took it"))
            elif stem := filenames.stem_within(name):
                unread.note(self._home, agent, stem.key, unread.EXPIRED)
            folder.remove(name)
            self.counts[kind].inc()

    def _bury(self, agent: str, name: str, packet: Packet, reason: str) -> None:
        letter = DeadLetter.new(packet.header, agent, reason, "inbox", name)
        letter = replace(letter, file=derived_id("dead", name) + filenames.EXTENSION)  # the same on a retry
        place = Place(self._directory.agents[agent].dead_letters)
        dead = DeadLetters(place, flush=self._home.settings.flushes, patience=0)
        dead.add_compactly(letter, packet.to_bytes(CEILINGS))
        if not packet.is_notice:
            self._tell_sender(packet, letter)

    def _tell_sender(self, packet: Packet, letter: DeadLetter) -> None:
        header, reason = packet.header, f"the packet was not delivered: {letter.reason}"
        notice = bounce(NAME, header.origin_id, header, reason, letter.id, packet.thread)
        notice.header.packet_id = derived_id("expired", letter.file)
        # What is owed a reply would be reported as unanswered, unless it has a bounce of its own.
        if header.intent in EXPECTING_A_REPLY or not self._floods.gathers(notice, header, "expired"):
            self._floods.send(notice)
