"""Publishes packets: write under a temporary name, then rename. The rename is what sends."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from math import inf

from cns_bridge._native.stamps import temporary_name
from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.home.config import BusSettings
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.timing.clock import Clock, steady
from cns_bridge.protocol.packet import PLAIN, Packet

_STEP = 0.05  # seconds by which the wall clock must move against the steady one to count as set
_MARK_OF_A_PUBLICATION = b'"publish":'


class Outbox:
    """Names are stamped on the bus's `clock`, and after all that wait, so they keep their order.

    `may_wait` gives the seconds for which a publication may stay unflushed.
    """

    def __init__(self, place: Place, settings: BusSettings, clock: Clock | None = None) -> None:
        self.clock = clock or Clock()
        self._last = self._ahead = 0
        self._wall_at_boot = inf
        self._place = place
        self._limits, self._flushes = settings.limits, settings.flushes
        self.may_wait: Callable[[Packet], float] = lambda packet: 0.0
        self._unflushed: deque[tuple[float, str]] = deque()  # when each file is due, and its name

    def put(self, packet: Packet) -> str:
        """Returns the file's name. Once it has, the packet is safe as far as `durability` says."""
        data = packet.to_bytes(self._limits) if self._flushes else b""
        if _MARK_OF_A_PUBLICATION in data and self.may_wait(packet):
            return self.put_many([packet])[0]
        if name := PLAIN.send(packet, self._place, self._limits, self._flushes, self._stamp):
            return name
        data = data or packet.to_bytes(self._limits)
        temporary = temporary_name()
        with self._place.open() as folder:
            folder.create(temporary, data, flush=self._flushes)
            name = self._publish(folder, temporary, packet)
            if self._flushes:
                folder.flush()
        return name

    def put_many(self, packets: Sequence[Packet]) -> list[str]:
        """Like `put`, in order, with one flush for all. If any packet is invalid, none is sent."""
        files = [(temporary_name(), packet.to_bytes(self._limits)) for packet in packets]
        wait = 0.0
        if self._flushes and all(_MARK_OF_A_PUBLICATION in data for _, data in files):
            wait = min(map(self.may_wait, packets), default=0.0)
        with self._place.open() as folder:
            flush = self._flushes and (self._flush_overdue(folder) or not wait)
            try:
                folder.create_many(files, len(files), flush)
                names = [
                    self._publish(folder, file[0], packet)
                    for file, packet in zip(files, packets, strict=True)
                ]
            except BaseException:
                for temporary, _ in files:
                    folder.discard(temporary)
                raise
            if flush:
                folder.flush()
            elif wait:
                self._unflushed.extend((time.monotonic() + wait / 2, name) for name in names)
        return names

    def _flush_overdue(self, folder: Folder) -> bool:
        """Flushes the files that the transport is slow to take, and says whether there were any."""
        unflushed, found = self._unflushed, False
        while unflushed and not folder.status(unflushed[0][1]):
            unflushed.popleft()
        while unflushed and unflushed[0][0] <= time.monotonic():
            found |= not folder.flush_files([unflushed.popleft()[1]])
        return found

    def _stamp(self, folder: Folder) -> int:
        wall = time.time_ns()
        if abs((wall_at_boot := wall / 1e9 - steady()) - self._wall_at_boot) > _STEP:  # or it is the first
            stamps = (stem.stamp for stem in map(Stem.of_file, folder.names()) if stem)
            self._last = max(self._last, max((stamp for stamp in stamps if stamp < 1 << 63), default=0))
            self._ahead = max(int(self.clock.ahead() * 1e9), self._last - time.time_ns())
            self._wall_at_boot = wall_at_boot
        self._last = stamp = max(wall + self._ahead, self._last + 1)
        return stamp

    def _publish(self, folder: Folder, temporary: str, packet: Packet) -> str:
        name = filenames.make_stem(packet.header, self._stamp(folder)).file
        attempts = 20
        while True:
            try:
                folder.rename(temporary, name)
            except OSError as error:
                attempts -= 1
                # A Windows program that has the file open, such as a virus scanner, blocks it for a moment.
                if not (attempts and isinstance(error, PermissionError)):
                    folder.discard(temporary)
                    raise
                time.sleep(0.025)
            else:
                return name
