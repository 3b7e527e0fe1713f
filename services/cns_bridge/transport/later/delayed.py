"""Holds delayed packets in bus/later/SENDER/, and moves each back to its sender's outbox when it is due.

From there it is routed like any other, so it is verified again and delivered once. Its name then has a
`-w` part, which no sender's has, and the time at which it was due as its stamp.
"""

import logging
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from heapq import heappop, heappush
from math import inf

from cns_bridge.bus.dead.letters import move
from cns_bridge.bus.fs.folder import Place, make_folder
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import ChangeSensor, Directory
from cns_bridge.bus.mailbox.timetable import Timed, timed_among
from cns_bridge.bus.timing.later import senders
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.transport.later.timekeeper import Timekeeper

log = logging.getLogger(__name__)

_AT_ONCE = 32  # as many as a batch routes
_SLICE = 0.005
_LOOK_EVERY = 1.0

Key = tuple[int, str, str]  # due in nanoseconds, label, sender

FIRST: Key = (0, "", "")
LAST: Key = (1 << 64, "", "")


class Window:
    """The soonest of any number of waiting files, in bounded memory. No I/O.

    It holds every key below `_whole`. The rest are on disk, and a listing brings the next of them in.
    """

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


class Delayed:
    def __init__(self, home: Home, directory: Directory, clock: Timekeeper, metrics: Metrics) -> None:
        self._home, self._directory, self._clock = home, directory, clock
        make_folder(home.later)
        self.counts: Counter[str] = Counter()
        self._windows = {False: Window(), True: Window()}  # by `on_wall`
        self._unwritten: dict[str, list[tuple[Timed, bytes]]] = {}
        self._blocked: set[str] = set()  # senders that are removed, or whose outbox is out of reach
        self._cancellations = ChangeSensor(home.later)
        self._cancellations.changed()
        self._look_at, self._stamp = 0.0, 0
        self._listing: Iterator[None] | None = self._list(afresh=True)
        self._lateness = metrics.histogram(
            "delayed_lateness_seconds", "From a delayed packet's time to its release."
        )
        metrics.gauge("delayed_packets", "Packets that wait for their time.").set_function(
            lambda: max(0, sum(list(self.counts.values())))
        )

    def hold(self, sender: str, timed: Timed, data: bytes) -> None:
        self._unwritten.setdefault(sender, []).append((timed, data))
        self.counts[sender] += 1

    def write(self) -> bool:
        """Call it before the batch is committed. Says whether there were any. Each is whole before it is named."""
        if not self._unwritten:
            return False
        flushes = self._home.settings.flushes
        while self._unwritten:
            sender, held = self._unwritten.popitem()
            with Place(self._home.later / sender).open_or_make() as folder:
                files = [(f".{index}.tmp", data) for index, (_, data) in enumerate(held)]
                for name, _ in files:
                    folder.discard(name)  # a crash may have left it
                folder.create_many(files, len(files), flushes)
                for (name, _), (timed, _) in zip(files, held, strict=True):
                    folder.rename(name, timed.name)
                    self._windows[timed.on_wall].add((timed.due_ns, timed.label, sender))
                if flushes:
                    folder.flush()
        return True

    def next_due(self) -> float:
        """Seconds from now; below 0 if it is overdue."""
        firsts = ((on_wall, window.first()) for on_wall, window in self._windows.items())
        return min((key[0] / 1e9 - self._now(on_wall) for on_wall, key in firsts if key), default=inf)

    def advance(self) -> float:
        """Does a slice of the work, and returns the seconds until the next."""
        now = time.monotonic()
        self._listing = self._listing or self._needed_listing(now)
        for _ in self._listing or ():
            if time.monotonic() >= now + _SLICE:
                break
        else:
            self._listing = None
        for on_wall, window in self._windows.items():
            for _ in range(_AT_ONCE):
                if not (key := window.first()) or (late := self._now(on_wall) - key[0] / 1e9) < 0:
                    break
                due_ns, label, sender = window.pop()
                if sender not in self._blocked:
                    self._release(sender, Timed(due_ns, label, on_wall), late)
        if self._listing or any(window.is_low for window in self._windows.values()):
            return 0.0
        return min(self.next_due(), _LOOK_EVERY if self._blocked else inf)

    def _now(self, on_wall: bool) -> float:
        return time.time() if on_wall else self._clock.now()

    def _needed_listing(self, now: float) -> Iterator[None] | None:
        if now >= self._look_at:
            self._look_at = now + _LOOK_EVERY
            back = set(filter(self._is_in_reach, self._blocked))
            if self._cancellations.changed() or back:
                self._blocked -= back
                return self._list(afresh=True)
        return self._list(afresh=False) if any(window.is_low for window in self._windows.values()) else None

    def _list(self, *, afresh: bool) -> Iterator[None]:
        for window in self._windows.values():
            window.begin_listing(afresh=afresh)
        for sender in senders(self._home):
            count, before = 0, self.counts[sender]
            with suppress(FileNotFoundError), os.scandir(self._home.later / sender) as entries:
                for timed in timed_among(entry.name for entry in entries):
                    count += 1
                    if sender not in self._blocked:
                        self._windows[timed.on_wall].listed((timed.due_ns, timed.label, sender))
                    if not count % 256:
                        yield
            self.counts[sender] += count - before  # near enough, if some came or went meanwhile
        for window in self._windows.values():
            window.end_listing()

    def _is_in_reach(self, sender: str) -> bool:
        with suppress(OSError, KeyError), Place(self._directory.agents[sender].outbox).open():
            return True
        return False

    def _release(self, sender: str, timed: Timed, late: float) -> None:
        if not (stem := timed.stem):
            return
        due_ns = timed.due_ns + timed.on_wall * int(self._clock.setting.ahead * 1e9)
        # Those that are due together keep their order.
        self._stamp = self._stamp + 1 if 0 <= self._stamp - due_ns < 1_000_000 else due_ns
        name = stem.but(stamp=self._stamp, waited_ms=1).file
        try:
            with (
                Place(self._directory.agents[sender].outbox).open() as outbox,
                Place(self._home.later / sender).open() as folder,
            ):
                if folder.status(timed.name):  # or it was cancelled
                    move(folder, timed.name, outbox, name)
                    self.counts[sender] -= 1
                    self._lateness.observe(late)
        except (OSError, KeyError) as error:
            why = "the agent has been removed" if isinstance(error, KeyError) else error
            log.warning("the delayed packets of %s are kept back: %s", sender, why)
            self._blocked.add(sender)
