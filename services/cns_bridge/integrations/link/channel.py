"""One direction of a link: parcels arrive whole, in order and with a known age, or not at all. No I/O.

Nothing is sent again under one ticket. When frames go missing, the sender takes back whatever is unsettled,
and begins again under a new ticket, which makes every earlier frame void. Its Grant says how far each large
packet has come, so those go on from there. Each side is handed its own steady clock.
"""

import os
from collections import deque
from collections.abc import Sequence
from math import inf
from typing import Generic, TypeVar

from cns_bridge.integrations.link.frames import (
    PROTOCOL,
    Ack,
    Crossing,
    Grant,
    News,
    Numbered,
    Open,
    Parcel,
    Part,
)
from cns_bridge.integrations.link.window import FIRST_WINDOW, Window

# What may wait for the far transport. One larger packet may pass the second alone.
UNSETTLED_PACKETS, UNSETTLED_BYTES = 512, 1 << 19
OPEN_EVERY, SLOWEST_OPEN, NEWS_EVERY = 1.0, 4.0, 2.0
LEAST_PATIENCE, MOST_PATIENCE = 3.0, 60.0
CROSSING_BYTES = 24  # that a packet's age and ttl add to a parcel
_FRAME_BYTES = 256  # that a frame adds to its content, at most
_DRIFT = 1e-3  # how much faster one clock may run than another; NTP slews by at most half of this

Held = TypeVar("Held")


class Sender(Generic[Held]):
    """`Held` is whatever its caller needs to let go of a packet once it is settled."""

    def __init__(self) -> None:
        self.round_trip: float | None = None
        self.answered = -inf  # when the latest frame left that the peer is known to have had
        self.moves = 0  # counts the parts that have arrived, and the parcels that are settled
        self._patience = LEAST_PATIENCE
        self._parcels: deque[tuple[Sequence[Held], int]] = deque()
        self.start_afresh()

    def start_afresh(self) -> list[Held]:
        """Ends the session, and gives back what was not settled."""
        unsettled = [held for packets, _ in self._parcels for held in packets]
        self._parcels.clear()
        self.session, self._ticket, self.window = os.urandom(16), b"", Window()
        self.unsettled = self._unsettled_bytes = self._settled = self._refusals = self._most_content = 0
        self._offsets: dict[bytes, int] = {}
        self._told: dict[str, bool] | None = None
        self._next_word = self._progress = self._sighted = self._far_ahead = self._granted = -inf
        self._open_every = OPEN_EVERY
        return unsettled

    @property
    def is_open(self) -> bool:
        return bool(self._ticket)

    @property
    def has_room(self) -> bool:
        is_full = self.unsettled >= UNSETTLED_PACKETS or self._unsettled_bytes >= UNSETTLED_BYTES
        return self.is_open and self.window.has_room and not is_full

    @property
    def piece(self) -> int:
        """The bytes that a parcel of several packets, or a part, may hold."""
        return min(self.window.piece, self._most_content)

    @property
    def next_due(self) -> float:
        return min(self._next_word, self._progress + self._patience if self.window.in_flight else inf)

    def needs_parts(self, payload: bytes) -> bool:
        return len(payload) > min(max(self.window.piece, FIRST_WINDOW), self._most_content)

    def has_stalled(self, now: float) -> bool:
        """Whether to start afresh. Each time that it says so it waits longer, as the line may be slow."""
        if not (self.window.in_flight and now >= self._progress + self._patience):
            return False
        self._patience = min(2 * self._patience, MOST_PATIENCE)
        return True

    def has_word(self, now: float) -> bool:
        """Whether it is time for `open`, or for `news` if the session is open."""
        return now >= self._next_word

    def open(self, now: float) -> Open:
        self._next_word = now + self._open_every
        self._open_every = min(1.5 * self._open_every, SLOWEST_OPEN)
        return Open(self.session, now, PROTOCOL)

    def news(self, agents: dict[str, bool], now: float, *, is_idle: bool) -> News | None:
        """None if there is nothing to tell, and other frames keep the session in use."""
        self._next_word = now + NEWS_EVERY
        if agents == self._told and self.window.in_flight:
            return None
        fitting, size = {}, 0
        for name, is_online in () if agents == self._told else agents.items():
            if size + len(name) + 3 <= self._most_content:
                fitting[name] = is_online
                size += len(name) + 3
        changed, self._told = None if agents == self._told else fitting, agents
        if is_idle:
            self._offsets.clear()
        return News(self._ticket, self._number(size, now), changed, is_idle)

    def part(self, digest: bytes, payload: bytes, now: float) -> Part | None:
        """The next of a large packet, or None once it is time for its parcel."""
        offset = self._offsets.get(digest, 0)
        if not (content := payload[offset : offset + self.piece]):
            del self._offsets[digest]
            return None
        self._offsets[digest] = offset + len(content)
        number = self._number(len(content), now, is_part=True)
        return Part(self._ticket, number, self._far_clock(now), digest, offset, content)

    def parcel(self, held: Sequence[Held], packets: Sequence[Crossing], size: int, now: float) -> Parcel:
        """`size` counts what went ahead in parts too."""
        self._parcels.append((held, size))
        self.unsettled += len(held)
        self._unsettled_bytes += size
        number = self._number(sum(len(one.payload) + CROSSING_BYTES for one in packets), now)
        return Parcel(self._ticket, number, self._far_clock(now), packets)

    def ask_soon(self) -> None:
        """The peer has shown itself, so an Open need not wait its turn."""
        if not self._ticket:
            self._next_word, self._open_every = -inf, OPEN_EVERY

    def granted(self, grant: Grant, max_payload: int, now: float) -> bool:
        """Says whether this opened the session."""
        if grant.session != self.session or self._ticket:
            return False
        self.answered = grant.asked
        if now - grant.asked > self._patience:  # so late that it would make every packet seem old
            self._patience = min(2 * self._patience, MOST_PATIENCE)
            return False
        self._adopt(grant, max_payload, now)
        self._note_round_trip(now - grant.asked)
        return True

    def is_renewal(self, grant: Grant) -> bool:
        """An earlier ticket must never come back, or its Acks would settle other parcels."""
        is_later = grant.ticket != self._ticket and grant.clock > self._granted
        return self.is_open and grant.session == self.session and is_later

    def renew(self, grant: Grant, max_payload: int, now: float) -> list[Held]:
        """Begins again under the new ticket, and gives back what was not settled."""
        far_clock = self._far_clock(now)
        unsettled, self.session = self.start_afresh(), grant.session
        self._adopt(grant, max_payload, now)
        self._far_ahead = max(far_clock, grant.clock) - now
        return unsettled

    def acknowledged(self, ack: Ack, now: float) -> list[tuple[Held, str | None]]:
        """The packets that are now settled, each with the reason if it was refused."""
        if not self._ticket or ack.ticket != self._ticket or ack.refused_before != self._refusals:
            return []
        self._far_ahead, self._sighted = max(self._far_clock(now), ack.clock) - now, now
        if landed := self.window.confirm(ack.received, ack.arrived, now):
            self.answered, self._progress = landed[-1].left, now
            self.moves += sum(flight.is_part for flight in landed)
            self._note_round_trip(now - landed[-1].left)
        self._refusals += len(ack.refused)
        reasons = {(parcel, place): reason for parcel, place, reason in ack.refused}
        settled: list[tuple[Held, str | None]] = []
        while self._parcels and self._settled < ack.settled:
            packets, size = self._parcels.popleft()
            settled += [(held, reasons.get((self._settled, place))) for place, held in enumerate(packets)]
            self._settled += 1
            self.moves += 1
            self.unsettled -= len(packets)
            self._unsettled_bytes -= size
        return settled

    def _adopt(self, grant: Grant, max_payload: int, now: float) -> None:
        self._ticket, self._granted, self._next_word = grant.ticket, grant.clock, now
        self._far_ahead, self._sighted = grant.clock - now, now
        self._most_content = max(min(max_payload, grant.max_payload) - _FRAME_BYTES, 1)
        self._offsets = dict(grant.held)

    def _note_round_trip(self, seconds: float) -> None:
        self.round_trip = seconds
        self._patience = min(max(LEAST_PATIENCE, 4 * seconds, 0.9 * self._patience), MOST_PATIENCE)

    def _far_clock(self, now: float) -> float:
        """What it shows, at the least."""
        return now + self._far_ahead - _DRIFT * (now - self._sighted)

    def _number(self, size: int, now: float, *, is_part: bool = False) -> int:
        if not self.window.in_flight:
            self._progress = now
        return self.window.add(size, now, is_part=is_part)


class Receiver:
    _refused: list[tuple[int, int, str]]

    def __init__(self) -> None:
        self._asked = 0.0
        self.end_session()

    def opened(self, request: Open, now: float) -> tuple[Grant, bool]:
        """Also says whether the session is new, so that the parcels of the last are no longer to be settled."""
        if is_new := request.session != self._session:
            self._grant(request.session, os.urandom(16))
        self._asked = request.clock
        return Grant(self._session, self._asked, self._ticket, now, PROTOCOL), is_new

    def renew(self, now: float) -> Grant | None:
        """For when frames were lost: a new ticket, so that the sender need not wait to find that out."""
        if not self._session:
            return None
        self._grant(self._session, os.urandom(16))
        return Grant(self._session, self._asked, self._ticket, now, PROTOCOL)

    def follows_a_loss(self, frame: Numbered) -> bool:
        return frame.ticket == self._ticket and frame.number > self._received

    def admits(self, frame: Numbered, now: float) -> bool:
        """Whether it is the very next frame of this session. Each parcel that is must be settled, in turn."""
        if not self._ticket or frame.ticket != self._ticket or frame.number != self._received:
            return False
        self._received += 1
        self._arrived, self.owes_ack = now, True
        return True

    def settle(self, refused: Sequence[tuple[int, str]]) -> None:
        self._refused += [(self._settled, place, reason) for place, reason in refused]
        self._settled += 1
        self.owes_ack = True

    def ack(self, now: float) -> Ack:
        ack = Ack(self._ticket, self._received, self._arrived, self._settled, self._told, self._refused, now)
        self._told += len(self._refused)
        self._refused, self.owes_ack = [], False
        return ack

    def end_session(self) -> None:
        self._grant(b"", b"")

    def _grant(self, session: bytes, ticket: bytes) -> None:
        self._session, self._ticket = session, ticket
        self._received = self._settled = self._told = 0
        self._arrived, self.owes_ack = 0.0, False
        self._refused = []
