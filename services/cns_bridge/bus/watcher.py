"""Waits for files to appear in directories. Events are hints: callers also scan on a timer."""

import math
import os
import select
import sys
from collections.abc import Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from cns_bridge._native.files import read_events
from cns_bridge.bus.filesystems import is_local

Key = TypeVar("Key", bound=Hashable)

_MOVED_TO, _CLOSE_WRITE, _DELETE = 0x80, 0x08, 0x200
_LONGEST_WAIT = 3600.0


class Watcher(Generic[Key]):
    """Where inotify is missing or used up, this only sleeps, and `add` says so."""

    def __init__(self) -> None:
        self._keys: dict[int, Key] = {}
        self._inotify = None
        self._poll = select.poll()
        wake_read, wake_write = os.pipe()
        os.set_blocking(wake_write, False)
        self._wake_read, self._wake_write = open(wake_read, "rb", 0), open(wake_write, "wb", 0)  # noqa: SIM115
        self._poll.register(wake_read, select.POLLIN)
        if sys.platform == "linux":
            import inotify_simple

            with suppress(OSError):
                self._inotify = inotify_simple.INotify(nonblocking=True)
                self._poll.register(self._inotify, select.POLLIN)

    def add(self, path: str, key: Key, *, removals: bool = False) -> bool:
        """Watches a directory. True if every new file in it will raise an event."""
        if self._inotify is None:
            return False
        try:
            self._keys[self._inotify.add_watch(path, _MOVED_TO | _CLOSE_WRITE | _DELETE * removals)] = key
            return is_local(path)
        except OSError:
            return False

    def remove(self, key: Key) -> None:
        for descriptor in [descriptor for descriptor, known in self._keys.items() if known == key]:
            del self._keys[descriptor]
            with suppress(OSError):  # the kernel drops the watch of a deleted directory itself
                if self._inotify:
                    self._inotify.rm_watch(descriptor)

    def fileno(self) -> int | None:
        """Readable when there are events, for a caller that has an event loop to sleep in."""
        return self._inotify.fileno() if self._inotify else None

    def sleep(self, timeout: float) -> None:
        """Returns when there are events to `drain`, on `wake`, or when the time is up."""
        for fd, _ in self._poll.poll(math.ceil(min(max(timeout, 0), _LONGEST_WAIT) * 1000)):
            if fd == self._wake_read.fileno():
                os.read(fd, 4096)

    def drain(self) -> list[tuple[Key, str]]:
        """The events so far, as (key, name), less dot files. An empty name means that events were lost: scan."""
        return read_events(self._inotify.fileno(), self._keys) if self._inotify else []

    def wake(self) -> None:
        """Ends the present or the next `sleep`. Safe from any thread and from a signal handler."""
        with suppress(OSError, ValueError):
            self._wake_write.write(b".")

    def close(self) -> None:
        for stream in (self._inotify, self._wake_read, self._wake_write):
            if stream:
                stream.close()

    def __del__(self) -> None:
        if hasattr(self, "_wake_write"):
            self.close()
