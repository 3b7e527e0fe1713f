"""The soonest of any number of waiting files, in bounded memory. No I/O."""

from heapq import heappop, heappush

Key = tuple[int, str, str]  # due in nanoseconds, label, sender

FIRST: Key = (0, "", "")
LAST: Key = (1 << 64, "", "")


class Window:
    """It holds every key below `_whole`. The rest are on disk, and a listing brings the next of them in."""

    def __init__(self, size: int = 4096) -> None:
        self._size = size
        self._heap: list[Key] = []
        self._whole = self._keep = FIRST

    @property
    def is_low(self) -> bool:
        return self._whole != LAST and len(self._heap) <= self._size // 2

    def add(self, key: Key) -> None:
        if key < self._keep:
            heappush(self._heap, key)
            if len(self._heap) > 2 * self._size:
                self._heap.sort()
                self._keep = self._heap[self._size]
                self._whole = min(self._whole, self._keep)
                del self._heap[self._size :]

    def begin_listing(self, *, afresh: bool = False) -> None:
        if afresh:
            self._heap, self._whole = [], FIRST
        self._keep = LAST

    def listed(self, key: Key) -> None:
        if key >= self._whole:
            self.add(key)

    def end_listing(self) -> None:
        self._whole = self._keep

    def first(self) -> Key | None:
        """Safe from another thread."""
        return next((key for key in self._heap[:1] if key < self._whole), None)

    def pop(self) -> Key:
        return heappop(self._heap)
