"""Removes flushed files without waiting for the disk to take their blocks back.

On ext4 with no journal, mounted with `discard`, freeing a block waits for the device, which costs more than the
rest of a flushed packet's way. Blocks are freed when a file's last descriptor closes. So the name goes at once, as
with any removal, and the closing is left to a few threads that end when idle. For a local disk on Linux only.
"""

import os
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from cns_bridge.bus.fs.folder import Folder

_THREADS, _MOST_OPEN, _IDLE = 4, 64, 0.1


class _Reaper:
    def __init__(self) -> None:
        self._open: SimpleQueue[int] = SimpleQueue()
        self._lock, self._threads = threading.Lock(), 0

    def remove(self, folder: Folder, name: str) -> None:
        fd = -1
        if self._open.qsize() < _MOST_OPEN:
            with suppress(OSError):
                fd = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder.fd)
        try:
            folder.remove(name)
        finally:
            if fd >= 0:
                self._close_later(fd)

    def _close_later(self, fd: int) -> None:
        with self._lock:
            if self._threads < _THREADS and self._open.qsize() >= self._threads:
                with suppress(RuntimeError):  # no thread is to be had
                    threading.Thread(target=self._work, name="cns-reaper", daemon=True).start()
                    self._threads += 1
            (self._open.put if self._threads else os.close)(fd)

    def _work(self) -> None:
        while True:
            try:
                os.close(self._open.get(timeout=_IDLE))
            except Empty:
                with self._lock:
                    if self._open.empty():
                        self._threads -= 1
                        return


_reaper = _Reaper()


def remove(folder: Folder, name: str) -> None:
    """As `folder.remove`."""
    _reaper.remove(folder, name)


def _start_afresh_after_fork() -> None:
    global _reaper
    _reaper = _Reaper()


os.register_at_fork(after_in_child=_start_afresh_after_fork)
