"""Waits for files to appear in directories. Events are hints: callers also scan on a timer.

On Linux all the watchers of a process share one inotify instance (cext/events.pyx). macOS has kqueue.py.
"""

import os
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TYPE_CHECKING, Generic, TypeVar

from cns_bridge._native.events import Events, Inotify
from cns_bridge.bus.fs.filesystems import is_local
from cns_bridge.bus.fs.platform import LINUX

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from cns_bridge.bus.fs.kqueue import Kqueue

Key = TypeVar("Key", bound=Hashable)

_instances: weakref.WeakSet[Inotify] = weakref.WeakSet()  # one at most, for as long as a watcher has it
_making = threading.RLock()
# An event loop takes one callback for a descriptor, so the watchers that it serves share that too.
_callbacks: "dict[tuple[AbstractEventLoop, int], list[Callable[[], None]]]" = {}


def _inotify() -> Inotify | None:
    with _making, suppress(OSError):
        _instances.add(instance := next(iter(_instances), None) or Inotify())
        return instance
    return None


def _start_afresh_after_fork() -> None:
    global _making
    for instance in _instances:
        instance.disown()
    _instances.clear()
    _callbacks.clear()
    _making = threading.RLock()


os.register_at_fork(after_in_child=_start_afresh_after_fork)


class Watcher(Generic[Key]):
    """Where events are missing or used up, this only sleeps, and `add` says so. One thread sleeps at a time."""

    def __init__(self) -> None:
        self._kqueue: Kqueue[Key] | None = None
        bell, rope = os.pipe()
        os.set_blocking(bell, False)
        os.set_blocking(rope, False)
        self._pipe = [bell, rope]
        self._events: Events[Key] = Events(_inotify() if LINUX else None, bell, rope)
        if not LINUX:
            from cns_bridge.bus.fs import kqueue

            with suppress(OSError):
                self._kqueue = kqueue.Kqueue() if kqueue.is_available() else None

    def add(self, path: str, key: Key, *, removals: bool = False) -> bool:
        """Watches a directory. True if every new file in it will raise an event."""
        with suppress(OSError):
            local = is_local(path)
            if self._events.inotify:
                self._events.add(os.fsencode(path), key, removals=removals, may_hush=local and not removals)
                return local
            if self._kqueue and local:
                self._kqueue.add(path, key)
        return False

    def remove(self, key: Key) -> None:
        (self._kqueue or self._events).remove(key)

    def sleep(self, timeout: float) -> None:
        """Returns when there are events to `drain`, on `wake`, or when the time is up."""
        self._events.wait(timeout, self._kqueue.fd if self._kqueue else -1)

    def attach(self, loop: "AbstractEventLoop", callback: Callable[[], None]) -> Callable[[], None]:
        """`sleep` for an event loop: it calls back when it is time to `drain`. Returns what undoes this."""
        own = self._kqueue.fd if self._kqueue else self._pipe[0]
        self._events.attend()
        loop.add_reader(own, callback)
        inotify = self._events.inotify
        sharers = _callbacks.setdefault((loop, inotify.fd), []) if inotify else []
        if inotify and not sharers:
            # A lone watcher reads for itself, which saves a turn of the loop.
            loop.add_reader(inotify.fd, lambda: sharers[0]() if len(sharers) == 1 else inotify.deal())
        sharers.append(callback)

        def detach() -> None:
            loop.remove_reader(own)
            sharers.remove(callback)
            if inotify and not sharers and _callbacks.pop((loop, inotify.fd), None) is not None:
                loop.remove_reader(inotify.fd)

        return detach

    def drain(self) -> list[tuple[Key, str]]:
        """The events so far, as (key, name), less dot files. An empty name means that events were lost: scan."""
        return (self._kqueue or self._events).take()

    def wake(self) -> None:
        """Ends the present or the next `sleep`. Safe from any thread and from a signal handler."""
        self._events.wake()

    def close(self) -> None:
        self._events.end()
        if kqueue := self._kqueue:
            self._kqueue = None
            kqueue.close()
        while self._pipe:
            os.close(self._pipe.pop())

    def __del__(self) -> None:
        if hasattr(self, "_events"):
            self.close()
