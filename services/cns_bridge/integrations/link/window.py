"""How many bytes may be on the line: enough to keep it busy, and so few that they queue for about a second.

That queue is all that urgent mail, an acknowledgement or the server's ping has to wait behind. It is measured
one way, as the time that a frame took beyond the quickest, so traffic the other way does not shrink the window.
No I/O.
"""

from collections import deque
from math import inf
from typing import NamedTuple

FIRST_WINDOW, LARGEST_WINDOW = 4096, 1 << 19
SMALLEST_PIECE, LARGEST_PIECE = 1400, 1 << 15
_QUEUE_SECONDS = 1.0
_GROWTH = 3  # in one round trip, at most
_FRAMING = 200  # bytes that the seal and NATS add to a frame


class Flight(NamedTuple):
    """A frame on its way. `ahead` is the bytes that were in flight when it left."""

    left: float
    size: int
    ahead: int
    is_part: bool


class Window:
    def __init__(self) -> None:
        self.size = FIRST_WINDOW
        self.sent = self.in_flight = 0  # frames, and bytes
        self._flights: deque[Flight] = deque()
        self._quickest = inf  # includes the difference between the two clocks
        self._quickest_size = 0

    @property
    def has_room(self) -> bool:
        return self.in_flight < self.size

    @property
    def piece(self) -> int:
        """The bytes to put in one frame."""
        return min(max(self.size // 8, SMALLEST_PIECE), LARGEST_PIECE)

    def add(self, size: int, now: float, *, is_part: bool) -> int:
        """Returns the frame's number."""
        self._flights.append(Flight(now, size + _FRAMING, self.in_flight, is_part))
        self.in_flight += size + _FRAMING
        self.sent += 1
        return self.sent - 1

    def confirm(self, received: int, arrived: float, now: float) -> list[Flight]:
        """The frames that are newly known to have come. The last did so at `arrived`, on the far clock."""
        landed = []
        while self._flights and self.sent - len(self._flights) < received:
            landed.append(self._flights.popleft())
            self.in_flight -= landed[-1].size
        if landed:
            self._resize(landed[-1], arrived, now)
        return landed

    def _resize(self, flight: Flight, arrived: float, now: float) -> None:
        way, round_trip = arrived - flight.left, max(now - flight.left, 1e-6)
        # A frame that went alone met no queue of ours, so it shows what the line, or the clocks, have become.
        if way < self._quickest or not flight.ahead:
            self._quickest, self._quickest_size = way, flight.size
        queued, carried = way - self._quickest, flight.ahead + flight.size
        wanted = carried / round_trip * (round_trip - queued + _QUEUE_SECONDS)
        # A larger frame takes longer with no queue at all: once on the way to the broker, and once from it.
        wanted += 2 * max(flight.size - self._quickest_size, 0)
        least = FIRST_WINDOW if queued < _QUEUE_SECONDS else SMALLEST_PIECE
        self.size = int(max(least, min(wanted, _GROWTH * carried, LARGEST_WINDOW)))
