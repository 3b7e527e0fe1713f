"""Waits for files to appear in directories. Events are hints: callers also scan on a timer."""

import os
import sys
from collections.abc import Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from cns_bridge._native.events import Events
from cns_bridge.bus.fs.filesystems import is_local

Key = TypeVar("Key", bound=Hashable)

_MOVED_TO, _CLOSE_WRITE, _DELETE = 0x80, 0x08, 0x200


class Watcher(Generic[Key]):
    """Where inotify is missing or used up, this only sleeps, and `add` says so."""

    def __init__(self) -> None:
        self._keys: dict[int, Key] = {}
        self._inotify = None
        wake_read, wake_write = os.pipe()
        os.set_blocking(wake_read, False)
        os.set_blocking(wake_write, False)
        self._wake_read, self._wake_write = open(wake_read, "rb", 0), open(wake_write, "wb", 0)  # noqa: SIM115
        if sys.platform == "linux":
            import inotify_simple

            with suppress(OSError):
                self._inotify = inotify_simple.INotify(nonblocking=True)
        self._events = Events(self.fileno(), wake_read, self._keys)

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
        self._events.wait(timeout)

    def drain(self) -> list[tuple[Key, str]]:
        """The events so far, as (key, name), less dot files. An empty name means that events were lost: scan."""
        return self._events.take()

    def wake(self) -> None:
        """Ends the present or the next `sleep`. Safe from any thread and from a signal handler."""
        with suppress(OSError, ValueError):
            self._wake_write.write(b".")

    def close(self) -> None:
        self._events.end()
        for stream in (self._inotify, self._wake_read, self._wake_write):
            if stream:
                stream.close()

    def __del__(self) -> None:
        if hasattr(self, "_events"):
            self.close()
