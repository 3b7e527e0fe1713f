"""The order in which waiting packets are served."""

from heapq import heappop, heappush, heapreplace
from typing import NamedTuple

from cns_bridge.bus.filenames import lane_of

BURST = 16


class Entry(NamedTuple):
    """A waiting file. `stem` orders it; for a name that we did not make, it is made from the content."""

    stem: str
    name: str
    ours: bool
    seen: float | None  # on the monotonic clock; None if it arrived while nobody was looking


class FairQueue:
    """Most urgent first, then oldest first, but a sender yields to the others after BURST packets."""

    def __init__(self) -> None:
        self._lanes: dict[str, list[Entry]] = {}
        self._turns: list[tuple[str, int, str, int, str]] = []  # urgency, round, oldest, served, lane
        self._rounds = dict.fromkeys("0123", 0)
        self.size = 0

    def push(self, entry: Entry) -> None:
        lane = lane_of(entry.stem)
        self.size += 1
        if lane in self._lanes:
            heappush(self._lanes[lane], entry)
        else:
            self._lanes[lane] = [entry]
            # A newcomer joins the next round: a stream of them must not keep this round open for ever.
            heappush(self._turns, (lane[0], self._rounds[lane[0]] + 1, entry.stem, 0, lane))

    def urgency(self) -> str:
        """Of the next entry, "0" for critical to "3" for low. The queue must not be empty."""
        return self._turns[0][0]

    def pop(self) -> Entry:
        urgency, turn, _, served, lane = self._turns[0]
        entries = self._lanes[lane]
        entry = heappop(entries)
        self.size -= 1
        self._rounds[urgency] = turn
        if entries:
            rounds, served = divmod(served + 1, BURST)
            heapreplace(self._turns, (urgency, turn + rounds, entries[0].stem, served, lane))
        else:
            heappop(self._turns)
            del self._lanes[lane]
        return entry
