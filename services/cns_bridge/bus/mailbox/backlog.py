"""What waits in one directory, in serving order.

Events add names one at a time, so a packet costs the same however many wait. A timed scan finds whatever
the events missed. An entry that `pop` gives out must come back through `forget`, `restore`, `retry`,
`pass_over` or `has_settled`.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from math import inf

from cns_bridge._native.fairqueue import Entry, Lineup
from cns_bridge.bus.fs.folder import Folder, Status, fingerprint
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Packet
from cns_bridge.timing.moments import to_datetime

SETTLE_SECONDS = 2.0
LONGEST_REST = 3.0  # seconds between scans, however long the last one took
_FASTEST_POLL, _SLOWEST_POLL = 0.004, 0.2
_ONE_CALL_LISTING = 200  # names that the kernel lists in one call, during which the directory cannot change


class Backlog(Lineup):
    def __init__(self, is_mail: Callable[[str], bool], limits: Limits) -> None:
        self._is_mail, self._limits = is_mail, limits
        self.next_retry = inf
        self.scan_cost = 0.0
        self.last_active = time.monotonic()

    def notice(self, folder: Callable[[], Folder], name: str, seen: float | None) -> None:
        """Takes note of a name that appeared or changed. `folder` is opened only to look into the file."""
        if name in self.parked:
            seen = self.known[name].seen
            self._unpark(name)
        elif name in self.known:
            return
        if stem := Stem.of_file(name):
            self.add(stem, name, True, seen)
        elif self._is_mail(name):
            self.add(self._stem_from_content(folder, name), name, False, seen)

    def scan(self, folder: Folder, seen: float | None) -> list[str]:
        """Brings the backlog up to date with the directory, and returns the names of its dot files."""
        started = time.monotonic()
        names = folder.names()
        new = [name for name in names if name not in self.known and self._is_mail(name)]
        if new and len(names) > _ONE_CALL_LISTING:
            new += self._skipped_by_listing(folder, new)
        for name in self.known.keys() - names:
            self.forget(name)
        if self.queue.size > 2 * len(self.known) + 1000:
            self._drop_stale_entries()
        for name, before in list(self.parked.items()):
            if before and (status := folder.status(name)) and fingerprint(status) != before:
                new.append(name)
        self.scan_cost = time.monotonic() - started
        for name in new:
            self.notice(lambda: folder, name, seen)
        if new:
            self.last_active = started
        return [name for name in names if name[0] == "."]

    def divert_known(self, folder: Folder, reply_tag: str) -> None:
        """Diverts the replies that were queued before anyone waited for them. It reads the whole backlog."""
        for entry in [one for one in self.known.values() if one.stem.answers == reply_tag]:
            self.forget(entry.name)
            self.notice(lambda: folder, entry.name, entry.seen)

    def refresh(self, folder: Callable[[], Folder], name: str, seen: float | None) -> None:
        """Like `notice`, but another program's file is ordered anew: it may have been half-written before."""
        if (entry := self.known.get(name)) and not entry.ours and name not in self.parked:
            del self.known[name]
            seen = entry.seen
        self.notice(folder, name, seen)

    def poll_interval(self, now: float) -> float:
        """The seconds between scans where no events arrive: few while mail flows, more when idle."""
        by_activity = min(_SLOWEST_POLL, max(_FASTEST_POLL, (now - self.last_active) / 20))
        return max(by_activity, self.rest_after_scan())

    def rest_after_scan(self, share: float = 0.1) -> float:
        """The seconds that keep scans to a `share` of the time. One that stalled says little of the next."""
        return min(self.scan_cost / share, LONGEST_REST)

    def retry_due(self, folder: Callable[[], Folder], now: float) -> None:
        for name in [name for name, due in self.retries.items() if due <= now]:
            self.notice(folder, name, None)
        self.next_retry = min(self.retries.values(), default=inf)

    def pass_over(self, entry: Entry, status: Status | None) -> None:
        """Leaves the file alone until it changes. With no `status`, until an event names it."""
        self.known[entry.name] = entry
        self.parked[entry.name] = fingerprint(status) if status else None

    def retry(self, entry: Entry, delay: float, status: Status | None = None) -> None:
        self.pass_over(entry, status)
        due = self.retries[entry.name] = time.monotonic() + delay
        self.next_retry = min(self.next_retry, due)

    def has_settled(self, entry: Entry, status: Status) -> bool:
        """Whether a file that may be half-written has stopped changing. If not, it is retried when due."""
        now, current = time.monotonic(), fingerprint(status)
        before, since = self.unsettled.get(entry.name, (None, now))
        if before != current:
            self.unsettled[entry.name] = current, (since := now)
        if now - since >= SETTLE_SECONDS:
            return True
        self.retry(entry, since + SETTLE_SECONDS - now, status)
        return False

    def _unpark(self, name: str) -> None:
        self.parked.pop(name, None)
        self.retries.pop(name, None)

    def _drop_stale_entries(self) -> None:
        live = list(iter(self.pop, None))
        for entry in live:
            self.queue.push(entry)

    def _skipped_by_listing(self, folder: Folder, new: list[str]) -> list[str]:
        """A long listing can show a packet yet miss an earlier one written meanwhile. A second has both."""
        newest = max((stem.stamp for stem in map(Stem.of_file, new) if stem), default=-1)
        unseen = set(folder.names()).difference(new, self.known)
        return [stem.file for stem in map(Stem.of_file, unseen) if stem and stem.stamp <= newest]

    def _stem_from_content(self, folder: Callable[[], Folder], name: str) -> Stem:
        """Orders another program's file by its priority, then by when it was written."""
        header, stamp, tiebreak = None, 0, 0
        with suppress(OSError, ValueError, OverflowError):  # whoever reads the file in earnest reports why
            data, status = folder().read(name, self._limits)
            stamp = min(max(status.st_mtime_ns, 0), 2**63)
            header = Packet.from_bytes(data, limits=self._limits).header
            # File times advance in ticks of some milliseconds; the packet's own time orders within one.
            tiebreak = int(to_datetime(header.timestamp).timestamp() * 1e6) & 0xFFFFFFFF
        return filenames.make_stem(header, stamp).but(unique=f"{tiebreak:08x}")
