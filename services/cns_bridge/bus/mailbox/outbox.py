"""Publishes packets: write under a temporary name, then rename. The rename is what sends."""

import time
from collections.abc import Sequence
from math import inf

from cns_bridge._native.stamps import temporary_name
from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.home.config import BusSettings
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.timing.clock import Clock, steady
from cns_bridge.protocol.packet import PLAIN, Packet

_STEP = 0.05  # seconds by which the wall clock must move against the steady one to count as set


class Outbox:
    """Names are stamped on the bus's `clock`, and after all that wait, so they keep their order."""

    def __init__(self, place: Place, settings: BusSettings, clock: Clock | None = None) -> None:
        self.clock = clock or Clock()
        self._last = self._ahead = 0
        self._wall_at_boot = inf
        self._place = place
        self._limits, self._flushes = settings.limits, settings.flushes

    def put(self, packet: Packet) -> str:
        """Returns the file's name. Once it has, the packet is safe as far as `durability` says."""
        if name := PLAIN.send(packet, self._place, self._limits, self._flushes, self._stamp):
            return name
        data = packet.to_bytes(self._limits)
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
        with self._place.open() as folder:
            try:
                folder.create_many(files, len(files), self._flushes)
                names = [
                    self._publish(folder, file[0], packet)
                    for file, packet in zip(files, packets, strict=True)
                ]
            except BaseException:
                for temporary, _ in files:
                    folder.discard(temporary)
                raise
            if self._flushes:
                folder.flush()
        return names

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
