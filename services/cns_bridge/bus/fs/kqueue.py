"""Names the new files in folders on macOS. kqueue says only that a folder has changed, so it is listed.

It misses a file that is rewritten in place, or that leaves and comes back, so callers poll as well.
"""

import os
import select
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

_select: Any = select  # its stubs have kqueue only when they are read on macOS
_CHEAP_LISTING = 0.0005


@dataclass
class _Folder(Generic[Key]):
    key: Key
    names: set[str]
    rests_until: float = 0.0


def is_available() -> bool:
    return hasattr(select, "kqueue")


class Kqueue(Generic[Key]):
    """Holds a descriptor for each folder."""

    def __init__(self) -> None:
        self._queue = _select.kqueue()
        self._folders: dict[int, _Folder[Key]] = {}
        self.fd: int = self._queue.fileno()

    def add(self, path: str, key: Key) -> None:
        self.remove(key)
        # O_EVTONLY lets the volume be unmounted.
        fd = os.open(path, getattr(os, "O_EVTONLY", os.O_RDONLY) | os.O_DIRECTORY)
        try:
            flags = _select.KQ_EV_ADD | _select.KQ_EV_CLEAR
            change = _select.kevent(fd, _select.KQ_FILTER_VNODE, flags, _select.KQ_NOTE_WRITE)
            self._queue.control([change], 0, 0)
            self._folders[fd] = _Folder(key, set(os.listdir(fd)))
        except OSError:
            os.close(fd)
            raise

    def remove(self, key: Key) -> None:
        for fd in [fd for fd, folder in self._folders.items() if folder.key == key]:
            del self._folders[fd]
            os.close(fd)  # which ends its events

    def take(self) -> list[tuple[Key, str]]:
        """A long folder is listed at most a tenth of the time, or draining it would cost its length squared."""
        found: list[tuple[Key, str]] = []
        for event in self._queue.control(None, len(self._folders) or 1, 0):
            folder, began = self._folders.get(event.ident), time.monotonic()
            if folder is None or began < folder.rests_until:
                continue
            try:
                names = set(os.listdir(event.ident))
            except OSError:
                found.append((folder.key, ""))
                continue
            found += [(folder.key, name) for name in sorted(names - folder.names) if name[0] != "."]
            folder.names, cost = names, time.monotonic() - began
            if cost > _CHEAP_LISTING:
                folder.rests_until = began + 10 * cost
        return found

    def close(self) -> None:
        while self._folders:
            os.close(self._folders.popitem()[0])
        self._queue.close()
