"""A sliding window over the journal, in which every sender has the same small number of seats.

Reading a packet costs far more than the guardian can spend on each at the transport's full rate. So each
sender has an allowance, and past it only its newest packet is read. A flood then costs a few comparisons
a packet, and fills no seat but its sender's.
"""

from collections import deque
from dataclasses import dataclass, field
from operator import attrgetter

from cns_bridge.bus.journal import Batch, Record, packet_of
from cns_bridge.contracts.schemas import STATE_SCHEMA
from cns_bridge.errors import PacketError
from cns_bridge.guardian.mood.room import Message, Room, from_packet
from cns_bridge.guardian.mood.space import BusSpace
from cns_bridge.protocol.names import SERVICES
from cns_bridge.runtime.settings.guardian import MoodSettings

MOST_SENDERS = 512
SEATS = 8
_BURST = 16
_READS_EACH, _READS_IN_ALL = 4.0, 100.0  # a second
_BYTES_A_READ = 2048  # a larger packet uses up more of the allowance
_CRY_FROM = 0.5
_SERVICES = frozenset(SERVICES)
# The canonical text ends with the header, so this is found without parsing.
_ALERT, _HEADER_TAIL = b'"intent":"alert"', -320


@dataclass(slots=True)
class _Allowance:
    """A leaky bucket. A packet may be read from `due` on; until then the newest one waits."""

    due: float = 0.0
    waiting: Record | None = None
    waiting_since: float = 0.0


@dataclass(slots=True)
class _Sender:
    """Alerts have their own allowance, so that a busy agent's cry is not lost in its own traffic."""

    spoke: float = 0.0
    ordinary: _Allowance = field(default_factory=_Allowance)
    alerts: _Allowance = field(default_factory=_Allowance)
    seats: deque[Message] = field(default_factory=lambda: deque(maxlen=SEATS))
    cries: dict[str, Message] = field(default_factory=dict)


class Listener:
    """Call `observe` for each batch, then `advance`, then read. Services and the guardian's mail are not heard."""

    def __init__(self, settings: MoodSettings, now: float) -> None:
        self.heard = self.read = 0
        self._window = settings.window
        self._memory = max(settings.window, settings.ring_within)
        self._now = now
        self._senders: dict[str, _Sender] = {}
        self._per_second: dict[int, int] = {}
        self._interval = 1 / _READS_EACH

    def observe(self, batch: Batch) -> None:
        moment, senders, heard = batch.time, self._senders, 0
        if moment < self._now - self._memory:
            return
        for record in batch.records:
            if record["event"] != "routed" or (origin := record["origin"]) in _SERVICES:
                continue
            if (copies := record["copies"]) and copies[0][0] == "guardian":
                continue
            heard += 1
            sender = senders.get(origin) or self._admit(origin)
            sender.spoke = moment
            is_alert = record["packet"].find(_ALERT, _HEADER_TAIL) >= 0
            allowance = sender.alerts if is_alert else sender.ordinary
            if moment >= allowance.due:
                self._read(sender, allowance, record, moment, moment)
            else:
                allowance.waiting, allowance.waiting_since = record, moment
        if heard:
            self.heard += heard
            second = int(moment)
            self._per_second[second] = self._per_second.get(second, 0) + heard

    def advance(self, now: float) -> None:
        """Reads what waited for an allowance, and forgets what has left the window."""
        if now < self._now - 5:  # the clock was set back, and all that is held lies in the future
            self._senders.clear()
            self._per_second.clear()
        self._now, busy = now, 1
        for name, sender in list(self._senders.items()):
            busy += sender.spoke > now - 5
            for allowance in (sender.ordinary, sender.alerts):
                if allowance.waiting and now >= allowance.due:
                    self._read(sender, allowance, allowance.waiting, allowance.waiting_since, now)
            if sender.spoke < now - self._memory:
                del self._senders[name]
        self._interval = max(1 / _READS_EACH, busy / _READS_IN_ALL)
        self._per_second = {second: count for second, count in self._per_second.items() if second > now - 61}

    def space(self) -> BusSpace:
        since = self._now - self._window
        seated = (message for one in self._senders.values() for message in one.seats if message.ts >= since)
        space = BusSpace("the bus")
        rate = sum(count for second, count in self._per_second.items() if second >= since - 1)
        space.room = Room(space.name, sorted(seated, key=attrgetter("ts")), rate)
        return space

    def cries(self, kind: str, since: float) -> list[Message]:
        """The latest "panic" or "laugh" of each sender, newest first."""
        latest = (sender.cries.get(kind) for sender in self._senders.values())
        return sorted((cry for cry in latest if cry and cry.ts >= since), key=attrgetter("ts"), reverse=True)

    def speakers(self, since: float) -> int:
        return sum(sender.spoke >= since for sender in self._senders.values())

    def _admit(self, name: str) -> _Sender:
        if len(self._senders) >= MOST_SENDERS:
            # A quarter at once, so that the sort is rare. Those who cried are the last to go.
            order = sorted(self._senders.items(), key=lambda item: (bool(item[1].cries), item[1].spoke))
            for other, _ in order[: MOST_SENDERS // 4]:
                del self._senders[other]
        sender = self._senders[name] = _Sender()
        return sender

    def _read(self, sender: _Sender, allowance: _Allowance, record: Record, ts: float, now: float) -> None:
        cost = min(_BURST, 1 + len(record["packet"]) // _BYTES_A_READ)
        allowance.due = max(allowance.due, now - _BURST * self._interval) + cost * self._interval
        allowance.waiting = None
        try:
            packet = packet_of(record)
        except PacketError:
            return
        if packet.body.schema == STATE_SCHEMA:
            return
        self.read += 1
        message = from_packet(packet, ts)
        sender.seats.append(message)
        if not packet.is_notice:
            for kind, score in (("panic", message.tone.panic), ("laugh", message.tone.humour)):
                if score >= _CRY_FROM:
                    sender.cries[kind] = message
