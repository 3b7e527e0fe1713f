"""Every outbox: what waits in each, and when to look again."""

import heapq
import logging
import time
from collections.abc import Iterable
from itertools import count
from math import inf
from pathlib import Path

from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.backlog import Backlog
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.timing.clock import steady
from cns_bridge.protocol.limits import Limits

log = logging.getLogger(__name__)

_SCAN_EVERY = 2.0
_SCAN_SECONDS_PER_OUTBOX = 0.01  # spreads the scans of a large fleet, which events make only a safety net
_TAKEN_IN_AT_ONCE = 256
_RETRY_REACH = 0.5
_STALL = 0.25  # a look that is this late follows a stop or a sleep
_ABANDONED_AFTER = 3600.0


class Outbox:
    """One directory. Adopted agents may share it, so it can have several owners."""

    def __init__(self, path: Path, limits: Limits, *, watched_so_far: bool) -> None:
        self.place = Place(path)
        self.owners: dict[str, AgentRecord] = {}
        self.backlog = Backlog(filenames.is_mail, limits)
        self.reachable = True
        self.unbroken = watched_so_far  # False until a scan after an outage, whose finds are of unknown age
        self.evented = self.is_gone = False
        self.watched = (0, 0)
        self.next_scan = self.scanned_at = self.last_served = 0.0
        self.litter: dict[str, float] = {}
        self._folder: Folder | None = None

    def folder(self) -> Folder:
        if self._folder is None:
            self._folder = self.place.open()
        return self._folder

    def let_go(self) -> None:
        self._folder = None


class Outboxes:
    def __init__(self, limits: Limits, wake_on: Iterable[Path]) -> None:
        self._limits = limits
        self._watcher: Watcher[Outbox | None] = Watcher()
        watched = [self._watcher.add(str(path), None, removals=True) for path in wake_on]
        self._quiet_for, self._quiet_until = _SCAN_EVERY / 2 if all(watched) else 0.0, 0.0
        self.by_path: dict[Path, Outbox] = {}
        self._by_owner: dict[str, Outbox] = {}
        self._busy: dict[Outbox, None] = {}
        self._opened: set[Outbox] = set()
        self._timers: list[tuple[float, int, Outbox]] = []
        self._due: dict[Outbox, float] = {}
        self._serial = count()
        self._drained_at, self._slept = steady(), 0.0
        self._surging: dict[Outbox, list[tuple[str, float]]] = {}  # heaps of names not yet in the backlog

    @property
    def waiting(self) -> int:
        return sum(len(outbox.backlog.known) for outbox in list(self.by_path.values()))

    def update(self, records: Iterable[AgentRecord]) -> None:
        first = not self.by_path
        owners: dict[Path, dict[str, AgentRecord]] = {}
        for record in sorted(records, key=lambda record: record.name):
            owners.setdefault(record.outbox, {})[record.name] = record
        for path in self.by_path.keys() - owners.keys():
            gone = self.by_path.pop(path)
            gone.is_gone = True
            self._watcher.remove(gone)
            self._busy.pop(gone, None)
            self._due.pop(gone, None)
            self._opened.discard(gone)
            self._surging.pop(gone, None)
        for path, named in owners.items():
            if path not in self.by_path:
                self.by_path[path] = Outbox(path, self._limits, watched_so_far=not first)
                self.scan(self.by_path[path])
            self.by_path[path].owners = named
        self._by_owner = {name: outbox for outbox in self.by_path.values() for name in outbox.owners}
        self._drain()

    def wait(self, until: float, put_off_until: float) -> None:
        """Sleeps unless there is work, then takes in events and runs the scans and retries that are due.

        Both times are on the monotonic clock. With the second, the mail that waits is no work until then.
        """
        self._slept = 0.0
        if not (self._surging or (self._busy and not put_off_until)):
            until = min(until, put_off_until or inf, self._timers[0][0] if self._timers else inf)
            self._slept = until - time.monotonic()
            self._watcher.sleep(self._slept)
        now = time.monotonic()
        if self._timers and self._timers[0][0] <= now:
            drained_at = self._drained_at
            self._drain()  # first, or a scan would take in a surge all at once
            self._drained_at = drained_at
        while self._timers and self._timers[0][0] <= now:
            due, _, outbox = heapq.heappop(self._timers)
            if self._due.get(outbox) == due:
                del self._due[outbox]
                if now >= outbox.backlog.next_retry:
                    outbox.backlog.retry_due(outbox.folder, now)
                if outbox in self._surging:
                    outbox.next_scan = now + _SCAN_EVERY
                elif now >= outbox.next_scan:
                    self.scan(outbox)
                self._settle(outbox)
        self._drain()
        if self._surging:
            self._take_in_surges()

    def may_have_changed(self) -> bool:
        """Whether a folder of `wake_on` may have changed since the last call.

        Their events share a queue with the outboxes', so a change is told before any mail that followed it.
        """
        now = time.monotonic()
        if now < self._quiet_until:
            return False
        self._quiet_until = now + self._quiet_for
        return True

    def busy(self) -> list[Outbox]:
        """Those with mail."""
        return [outbox for outbox in self._busy if outbox.backlog.queue.size]

    def end_batch(self, chosen: list[Outbox]) -> None:
        self._opened.update(chosen)
        while self._opened:
            self._settle(self._opened.pop())

    def reconsider(self, outbox: Outbox) -> None:
        """After entries were put back in its backlog between batches."""
        if not outbox.is_gone:
            self._settle(outbox)

    def expect_mail(self, agent: str) -> None:
        """An agent that was just written to may answer, so poll its outbox quickly if it is polled."""
        outbox = self._by_owner.get(agent)
        if outbox and not outbox.evented and outbox.reachable:
            now = outbox.backlog.last_active = time.monotonic()
            outbox.next_scan = min(outbox.next_scan, now + outbox.backlog.poll_interval(now))
            self._settle(outbox)

    def scan(self, outbox: Outbox) -> None:
        now, backlog = time.monotonic(), outbox.backlog
        try:
            folder = outbox.folder()
            if outbox.watched != outbox.place.identity or not outbox.reachable:
                outbox.watched = outbox.place.identity
                outbox.evented = self._watcher.add(outbox.place.path, outbox)
            self._clear_litter(outbox, backlog.scan(folder, self._seen_by_scan(outbox)), now)
        except OSError as error:
            if outbox.reachable:
                log.warning("the outbox %s is out of reach: %s", outbox.place.path, error.strerror)
            outbox.reachable = outbox.unbroken = False
            outbox.next_scan = now + _RETRY_REACH
        else:
            if not outbox.reachable:
                log.info("the outbox %s is back", outbox.place.path)
            outbox.reachable = outbox.unbroken = True
            if outbox.evented:
                spread = _SCAN_SECONDS_PER_OUTBOX * len(self.by_path)
                # On a grid, so that idle outboxes share a wake-up.
                outbox.next_scan = (
                    (now + max(_SCAN_EVERY, spread, backlog.rest_after_scan(0.01))) // 0.5 * 0.5
                )
            else:
                outbox.next_scan = now + backlog.poll_interval(now)
        self._settle(outbox)

    def wake(self) -> None:
        self._watcher.wake()

    def close(self) -> None:
        self._watcher.close()

    def _seen_by_scan(self, outbox: Outbox) -> float | None:
        """On the steady clock. After a stall, what it finds may have come just after the last look."""
        before, outbox.scanned_at = outbox.scanned_at, steady()
        if not outbox.unbroken:
            return None
        if outbox.evented:
            return self._seen_at(outbox.scanned_at)
        expected = outbox.backlog.poll_interval(time.monotonic())
        return before if before and outbox.scanned_at - before > expected + _STALL else outbox.scanned_at

    def _seen_at(self, now: float) -> float:
        return self._drained_at if now - self._drained_at > max(self._slept, 0) + _STALL else now

    def _drain(self) -> None:
        began = steady()
        events = self._watcher.drain()
        now = self._seen_at(steady())
        surge = len(events) > _TAKEN_IN_AT_ONCE
        for outbox, name in events:
            if outbox is None:
                self._quiet_until = 0.0
                continue
            if (surge or outbox in self._surging) and Stem.of_file(name):  # it sorts by name
                heapq.heappush(self._surging.setdefault(outbox, []), (name, now))
                continue
            if not name:
                outbox.watched = (0, 0)  # a remade directory may have the old one's inode, but not its watch
                self.scan(outbox)
            else:
                if not outbox.backlog.add_if_ours(name, now):
                    outbox.backlog.notice(outbox.folder, name, now)
                self._busy[outbox] = None
                self._opened.add(outbox)
        self._drained_at = began

    def _take_in_surges(self) -> None:
        """A slice at a time, in serving order: taking in 10,000 names at once held everything up for 60 ms."""
        for outbox, names in list(self._surging.items()):
            for _ in range(min(len(names), _TAKEN_IN_AT_ONCE)):
                outbox.backlog.notice(outbox.folder, *heapq.heappop(names))
            self._busy[outbox] = None
            self._opened.add(outbox)
            if not names:
                del self._surging[outbox]

    def _settle(self, outbox: Outbox) -> None:
        """Closes the directory, and files the outbox under what it needs next."""
        outbox.let_go()
        if outbox.backlog.queue.size:
            self._busy[outbox] = None
        else:
            self._busy.pop(outbox, None)
        due = min(outbox.next_scan, outbox.backlog.next_retry)
        if self._due.get(outbox) != due:
            self._due[outbox] = due
            heapq.heappush(self._timers, (due, next(self._serial), outbox))

    def _clear_litter(self, outbox: Outbox, hidden: list[str], now: float) -> None:
        """Removes the temporary files of senders that were killed before `send` returned."""
        ours = filter(filenames.is_our_temporary, hidden)
        outbox.litter = {name: outbox.litter.get(name, now) for name in ours}
        for name, since in outbox.litter.items():
            if now - since > _ABANDONED_AFTER:
                outbox.folder().discard(name)
