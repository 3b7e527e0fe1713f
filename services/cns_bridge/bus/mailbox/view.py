"""An inbox as one reader sees it: which files wait there, and when to look again."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Callable
from math import inf
from typing import TypeVar

from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.fs.locks import FolderLocks, locks_on, reader_lock
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.mailbox import claims, filenames, timetable
from cns_bridge.bus.mailbox.backlog import Backlog
from cns_bridge.bus.timing.clock import Clock
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Packet

log = logging.getLogger(__name__)

# Seconds. Below this, listing again beats watching, which may take one of the user's 128 inotify instances.
_CHEAP_SCAN = 0.0002
_SCAN_EVERY = 1.0

Taken = TypeVar("Taken")


class Visit:
    """The open inbox, with this reader's locks on it. They last until it and all its claims are dropped."""

    def __init__(self, folder: Folder) -> None:
        self.locks: FolderLocks = locks_on(folder)
        self.folder = folder
        self.token = os.urandom(6).hex()
        self._claim_prefix = f".{''.join(claims.whereabouts(folder))}-{self.token}-"
        self.held: set[str] = set()
        self.unburied: dict[str, tuple[Packet, str]] = {}  # failed claims, with the reason, still to be moved
        self.locks.hold(reader_lock(self.token))
        _visits.add(self)

    def claim_name(self, stem: str) -> str:
        return self._claim_prefix + stem + ".claim"


_visits: weakref.WeakSet[Visit] = weakref.WeakSet()


def _let_go_after_fork() -> None:
    """A forked child shares its parent's locks, and would keep a dead parent's claims alive."""
    for visit in _visits:
        visit.held.clear()
        visit.folder.close()
        visit.locks.disown()


os.register_at_fork(after_in_child=_let_go_after_fork)


class InboxView:
    """Hold `turn` around every call but `wake` and `wait_for`.

    The method `on_claims` is given the claims that each scan finds, and says whether it returned any.
    """

    def __init__(
        self,
        place: Place,
        limits: Limits,
        on_claims: Callable[[Visit, list[claims.ClaimName]], bool],
        clock: Clock,
    ) -> None:
        self._clock = clock
        self._place = place
        self._on_claims = weakref.WeakMethod(on_claims)  # no cycle, so a dropped reader lets go at once
        self.backlog = Backlog(filenames.is_packet, limits)
        self.turn = threading.RLock()
        self._woken, self._waiting = threading.Condition(self.turn), 0
        self.visit: Visit | None = None
        self._locks: dict[int, int] = {}
        self._watcher: Watcher[None] | None = None
        self.evented = self._sleeping = self._complained = False
        self._next_scan = self.looked_at = 0.0
        self.closings = 0

    def hold(self, lock: int) -> None:
        self._locks[lock] = self._locks.get(lock, 0) + 1
        if self.visit:
            self.visit.locks.hold(lock)
        else:
            self._scan()

    def holds(self, lock: int) -> bool:
        return lock in self._locks

    def release(self, lock: int) -> None:
        count = self._locks.pop(lock, 0)
        if count > 1:
            self._locks[lock] = count - 1
        elif self.visit:
            self.visit.locks.release(lock)

    def look(self) -> None:
        """Brings the backlog up to date without waiting, at a cost that does not grow with it."""
        if self.backlog.scan_cost > _CHEAP_SCAN:
            self._watch()
        if not self.evented and (self.backlog.scan_cost <= _CHEAP_SCAN or not self.backlog.queue.size):
            self._next_scan = 0.0
        if self._catch_up() and self._sleeping:
            self.wake()  # the sleeper may be waiting for what was just taken from under it

    def expect_mail(self) -> None:
        """Where the inbox is polled, polls quickly again."""
        now = self.backlog.last_active = time.monotonic()
        if not self.evented:
            self._next_scan = min(self._next_scan, now + self.backlog.poll_interval(now))
            if self._sleeping:
                self.wake()

    def scan_within(self, seconds: float) -> None:
        """For a retry that will be due by then. Many of them share a scan, where scans are dear."""
        due = time.monotonic() + (seconds and max(seconds, self.backlog.rest_after_scan()))
        if due < self._next_scan:
            self._next_scan = due
            self.wake()

    def wait_for(
        self, take: Callable[[], Taken | None], timeout: float | None, stop: Callable[[], bool] | None = None
    ) -> Taken | None:
        """Calls `take`, holding the turn, whenever something may have arrived. A `close` ends the wait."""
        deadline = inf if timeout is None else time.monotonic() + timeout
        with self.turn:
            closings = self.closings
            if self.backlog.queue.size or (timeout is not None and timeout <= 0):
                self.look()  # something more urgent may have come
            while closings == self.closings and not (stop and stop()):
                if taken := take():
                    return taken
                remaining = deadline - time.monotonic()
                if remaining <= 0:
                    break
                self.wait(remaining)
        return None

    def wait(self, timeout: float) -> None:
        """Sleeps until something may have changed. One thread watches, and the others wait for it."""
        if self._sleeping:
            self._waiting += 1
            try:
                self._woken.wait(min(timeout, _SCAN_EVERY))
            finally:
                self._waiting -= 1
            return
        watcher = self._watch()
        timeout = min(timeout, min(self._next_scan, self.backlog.next_retry) - time.monotonic())
        self._sleeping = True
        self.turn.release()
        try:
            watcher.sleep(timeout)
        finally:
            self.turn.acquire()
            self._sleeping = False
            if self._waiting:
                self._woken.notify_all()
        if watcher is self._watcher:
            self._catch_up()

    def attend(self) -> tuple[Watcher[None], float]:
        """`wait` for an event loop: catches up, and gives a watcher to attach and a time to call again by."""
        watcher = self._watch()
        self._catch_up()
        return watcher, min(self._next_scan, self.backlog.next_retry)

    def wake(self) -> None:
        """Ends the present or the next `wait`. Safe from any thread and from a signal handler."""
        if watcher := self._watcher:
            watcher.wake()

    def close(self) -> None:
        """Lets go of the inbox and releases every lock. The next `look` or `wait` starts afresh."""
        self.wake()
        if self.visit:  # which an unfinished claim keeps open
            for lock in self._locks:
                self.visit.locks.release(lock)
            if not self.visit.held:  # an ended Claim may keep the visit, and a file that it failed to move
                self.visit.locks.release(reader_lock(self.visit.token))
        self._locks.clear()
        self._watcher = self.visit = None
        self.evented, self._next_scan = False, 0.0

    def _watch(self) -> Watcher[None]:
        if self._watcher is None:
            self._watcher = Watcher()
            self.evented = self._watcher.add(self._place.path, None)
            self._next_scan = 0.0
        return self._watcher

    def _catch_up(self) -> bool:
        """Says whether there were events."""
        now = self.looked_at = time.monotonic()
        if now >= self._next_scan:
            self._scan()
        events = self._watcher.drain() if self._watcher else []
        if visit := self.visit:
            for _, name in events:
                if not name:
                    self._scan()
                elif not self.backlog.add_if_ours(name, now):
                    self.backlog.refresh(lambda: visit.folder, name, now)
            if now >= self.backlog.next_retry:
                self.backlog.retry_due(lambda: visit.folder, now)
        return bool(events)

    def _scan(self) -> None:
        now, wait = time.monotonic(), inf
        try:
            visit = self._visit()
            hidden = self.backlog.scan(visit.folder, now)
            if hidden:
                due, wait = timetable.return_due(visit.folder, hidden, self._clock.now())
                if due:
                    self.backlog.scan(visit.folder, now)
            if (
                (found := claims.claims_among(hidden))
                and (on_claims := self._on_claims())
                and on_claims(visit, found)
            ):
                self.backlog.scan(visit.folder, now)
            self._complained = False
        except OSError as error:
            if not self._complained:
                log.warning("cannot read the inbox %s, and will keep trying: %s", self._place.path, error)
            self._complained = True
            self.backlog.next_retry = max(self.backlog.next_retry, now + _SCAN_EVERY)
        if self.evented:
            self._next_scan = now + max(_SCAN_EVERY, self.backlog.rest_after_scan(0.01))
        else:
            self._next_scan = now + self.backlog.poll_interval(now)
        self._next_scan = min(self._next_scan, time.monotonic() + max(wait, self.backlog.rest_after_scan()))

    def _visit(self) -> Visit:
        """The directory that the path names now, which after a remount is not the one that was open."""
        before = self._place.identity
        try:
            folder = self._place.open()
        except OSError:
            self.visit = None  # an open directory would keep a mount that has gone away from ending
            raise
        if self.visit is None or before != self._place.identity:
            self.visit = Visit(folder)
            for lock in self._locks:
                self.visit.locks.hold(lock)
            if self._watcher:
                self.evented = self._watcher.add(self._place.path, None)
        return self.visit
