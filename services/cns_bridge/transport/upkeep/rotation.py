"""Finishes key rotations. `cns agent rotate` puts the new key in place and keeps the old beside it."""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from cns_bridge.bus.home.directory import ChangeSensor
from cns_bridge.bus.home.registry import Registry
from cns_bridge.bus.mailbox.backlog import SETTLE_SECONDS
from cns_bridge.bus.mailbox.resign import resign_folders
from cns_bridge.errors import HomeError
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.outboxes import Outboxes

log = logging.getLogger(__name__)

# A sender that read the old key just before it changed needs a moment to finish its write.
_GRACE = 0.5
_SLICE = 0.005
_PAUSE = 0.05
# A file that never settles, or cannot be read, must not keep the old key working.
_STUCK_AFTER = 2 * SETTLE_SECONDS
_SUFFIX = ".key.old"


class Rotations:
    def __init__(self, registry: Registry, outboxes: Outboxes, inboxes: Mapping[str, Inbox]) -> None:
        self._registry, self._outboxes, self._inboxes = registry, outboxes, inboxes
        self._sensor = ChangeSensor(registry.keys)
        self._running: dict[str, Iterator[float]] = {}

    def look(self) -> None:
        """Takes up the rotations that have begun."""
        for file in os.listdir(self._registry.keys) if self._sensor.changed() else ():
            if (name := file.removesuffix(_SUFFIX)) != file:
                self._running.setdefault(name, self._rotate(name))

    def advance(self) -> float | None:
        """Does a slice of each rotation, and returns the seconds until the next, or None if there is none."""
        if not self._running:
            return None
        pauses = []
        for name, steps in list(self._running.items()):
            if (pause := next(steps, None)) is None:
                del self._running[name]
            else:
                pauses.append(pause)
        return min(pauses, default=None)

    def _rotate(self, name: str) -> Iterator[float]:
        key, complained = self._registry.key(name), False
        while key.old.path.exists() and name in self._inboxes:
            try:
                secrets = key.old.secret(), key.secret()
                yield from _pause(_GRACE)
                yield from self._route_outbox(name)
                yield from self._resign(name, *secrets)
                yield from self._route_outbox(name)  # a delayed packet may have come due, under the old key
                with suppress(BlockingIOError), self._registry.locked(patience=0):
                    if secrets == (key.old.secret(), key.secret()):
                        key.old.path.unlink()
                        log.info("the key of %s is rotated, and the old one is refused", name)
            except (OSError, HomeError, KeyError) as error:
                if not complained:
                    log.warning("the rotation of %s is waiting: %s", name, error)
                complained = True
                yield from _pause(1.0)

    def _route_outbox(self, name: str) -> Iterator[float]:
        outbox = self._outboxes.by_path[self._inboxes[name].record.outbox]
        self._outboxes.scan(outbox)
        waiting = set(outbox.backlog.known)
        give_up_at = time.monotonic() + _STUCK_AFTER
        while outbox.reachable and (waiting := waiting & outbox.backlog.known.keys()):
            if time.monotonic() >= give_up_at and not outbox.backlog.queue.size:
                break
            yield from _pause(_PAUSE)
        if not outbox.reachable:
            raise HomeError("its outbox is out of reach")

    def _resign(self, name: str, old: str, new: str) -> Iterator[float]:
        inbox = self._inboxes[name]
        inbox.place.open().close()
        slice_ends = time.monotonic() + _SLICE
        for _ in resign_folders(self._registry.mail_folders(inbox.record), name, old, new):
            if time.monotonic() >= slice_ends:
                yield 0.0
                slice_ends = time.monotonic() + _SLICE
        inbox.place.open().close()


def _pause(seconds: float) -> Iterator[float]:
    end = time.monotonic() + seconds
    while (remaining := end - time.monotonic()) > 0:
        yield remaining
