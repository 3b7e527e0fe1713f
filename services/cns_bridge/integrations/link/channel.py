"""One direction of a link: parcels arrive whole, in order and with a known age, or not at all. No I/O.

Nothing is sent again within a session. When frames go missing, the sender takes back whatever is unsettled
and opens a new one, whose ticket makes every earlier frame void. Each side is handed its own steady clock.
"""

import os
from collections import deque
from collections.abc import Sequence
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

import msgpack

from cns_bridge.integrations.link.frames import Ack, Frame, Grant, News, Open, Piece, pack
from cns_bridge.protocol.limits import BYTES_CEILING

# The window is all that an urgent packet can have before it. One larger packet may fill it alone.
WINDOW_PARCELS, WINDOW_BYTES = 8, 1 << 19
PIECE_BYTES = 1 << 16
OPEN_EVERY, NEWS_EVERY = 1.0, 2.0
LEAST_PATIENCE, MOST_PATIENCE = 3.0, 60.0
_DRIFT = 1e-3  # how much faster one clock may run than another; NTP slews by at most half of this

Held = TypeVar("Held")


class Sender(Generic[Held]):
    """`Held` is whatever its caller needs to let go of a packet once it is settled."""

    def __init__(self) -> None:
        self.round_trip: float | None = None
        self._patience = LEAST_PATIENCE
        self._parcels: deque[tuple[Sequence[Held], int]] = deque()
        self.start_afresh()

    def start_afresh(self) -> list[Held]:
        """Ends the session, and gives back what was not settled."""
        unsettled = [held for packets, _ in self._parcels for held in packets]
        self._parcels.clear()
        self._session, self._ticket = os.urandom(16), b""
        self._unconfirmed: deque[float] = deque()  # when each frame left that is not yet known to have come
        self._sent = self._settled = self._bytes = 0
        self._next_word = self._progress = self._sighted = -inf
        self._far_ahead = -inf
        return unsettled

    @property
    def is_open(self) -> bool:
        return bool(self._ticket)

    @property
    def room(self) -> int:
        """Bytes that the next parcel should not pass by more than one packet."""
        return (
            max(WINDOW_BYTES - self._bytes, 0) if self._ticket and len(self._parcels) < WINDOW_PARCELS else 0
        )

    @property
    def next_due(self) -> float:
        return min(self._next_word, self._progress + self._patience if self._unconfirmed else inf)

    def has_stalled(self, now: float) -> bool:
        """Whether to start afresh. Each time that it says so it waits longer, as the line may be slow."""
        if not (self._unconfirmed and now >= self._progress + self._patience):
            return False
        self._patience = min(2 * self._patience, MOST_PATIENCE)
        return True

    def has_word(self, now: float) -> bool:
        return now >= self._next_word

    def word(self, agents: dict[str, bool], now: float) -> Frame:
        """What is said on a timer."""
        self._next_word = now + (NEWS_EVERY if self._ticket else OPEN_EVERY)
        return News(self._ticket, self._number(now), agents) if self._ticket else Open(self._session, now)

    def send(self, held: Sequence[Held], packets: Sequence[object], now: float, piece: int) -> list[Piece]:
        """The parcel says what the far clock showed, at the least, when it left."""
        parcel = pack([now + self._ahead(now), packets])
        self._parcels.append((held, len(parcel)))
        self._bytes += len(parcel)
        return [
            Piece(
                self._ticket, self._number(now), start + piece >= len(parcel), parcel[start : start + piece]
            )
            for start in range(0, len(parcel), piece)
        ]

    def ask_soon(self) -> None:
        """The peer has shown itself, so an Open need not wait its turn."""
        if not self._ticket:
            self._next_word = -inf

    def granted(self, grant: Grant, now: float) -> bool:
        """Says whether this opened the session."""
        if grant.session != self._session or self._ticket:
            return False
        if now - grant.asked > self._patience:  # so late that it would make every packet seem old
            self._patience = min(2 * self._patience, MOST_PATIENCE)
            return False
        self._ticket, self._next_word, self.round_trip = grant.ticket, now, now - grant.asked
        self._far_ahead, self._sighted = grant.clock - now, now
        return True

    def acknowledged(self, ack: Ack, now: float) -> list[tuple[Held, str | None]]:
        """The packets that are now settled, each with the reason if it was refused."""
        if not self._ticket or ack.ticket != self._ticket:
            return []
        self._far_ahead, self._sighted = max(self._ahead(now), ack.clock - now), now
        while self._unconfirmed and self._sent - len(self._unconfirmed) < ack.received:
            self.round_trip, self._progress = now - self._unconfirmed.popleft(), now
            self._patience = min(
                max(LEAST_PATIENCE, 4 * self.round_trip, 0.9 * self._patience), MOST_PATIENCE
            )
        reasons = {(parcel, place): reason for parcel, place, reason in ack.refused}
        settled: list[tuple[Held, str | None]] = []
        while self._parcels and self._settled < ack.settled:
            packets, size = self._parcels.popleft()
            settled += [(held, reasons.get((self._settled, place))) for place, held in enumerate(packets)]
            self._settled, self._bytes = self._settled + 1, self._bytes - size
        return settled

    def _ahead(self, now: float) -> float:
        return self._far_ahead - _DRIFT * (now - self._sighted)

    def _number(self, now: float) -> int:
        if not self._unconfirmed:
            self._progress = now
        self._unconfirmed.append(now)
        self._sent += 1
        return self._sent - 1


class Parcel(NamedTuple):
    """`transit` is the most seconds that it can have been on the way."""

    packets: list[Any]
    transit: float


class Receiver:
    _content: bytearray  # of the parcel that is arriving
    _refused: list[tuple[int, int, str]]

    def __init__(self) -> None:
        self.owes_ack = False
        self._grant(b"", b"")

    def opened(self, request: Open, now: float) -> tuple[Grant, bool]:
        """Also says whether the session is new, so that the parcels of the last are no longer to be settled."""
        if is_new := request.session != self._session:
            self._grant(request.session, os.urandom(16))
        return Grant(self._session, request.clock, self._ticket, now), is_new

    def admits(self, frame: Piece | News) -> bool:
        """Whether it is the very next frame of this session."""
        if not self._ticket or frame.ticket != self._ticket or frame.number != self._received:
            return False
        self._received += 1
        self.owes_ack = True
        return True

    def assemble(self, piece: Piece, now: float) -> Parcel | None:
        """Each parcel that this gives must be settled, in turn. Raises ValueError."""
        self._content += piece.content
        if len(self._content) > BYTES_CEILING + 2 * WINDOW_BYTES:
            raise ValueError("a parcel is larger than any packet may be")
        if not piece.is_last:
            return None
        content, self._content = self._content, bytearray()
        left, packets = msgpack.unpackb(content)[:2]
        return Parcel(packets, max(now - left, 0.0))

    def settle(self, refused: Sequence[tuple[int, str]]) -> None:
        self._refused = [one for one in self._refused if one[0] > self._settled - WINDOW_PARCELS]
        self._refused += [(self._settled, place, reason) for place, reason in refused]
        self._settled += 1
        self.owes_ack = True

    def ack(self, now: float) -> Ack:
        self.owes_ack = False
        return Ack(self._ticket, self._received, self._settled, list(self._refused), now)

    def end_session(self) -> None:
        self._grant(b"", b"")

    def _grant(self, session: bytes, ticket: bytes) -> None:
        self._session, self._ticket = session, ticket
        self._received = self._settled = 0
        self._content = bytearray()
        self._refused = []
