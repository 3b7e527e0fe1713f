"""Waits until what was printed to a pipe has been read. A write only reaches the kernel's buffer."""

import errno
import fcntl
import os
import select
import stat
import termios
import time
from contextlib import suppress
from typing import IO

# A parent may wait for our exit before it reads anything, so the first read is not awaited for ever.
FIRST_READ_WITHIN = 5.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.00005, 0.05


class Pipe:
    """For a stream that is not a pipe, it does nothing."""

    def __init__(self, stream: IO[str]) -> None:
        self._fd: int | None = None
        self._is_being_read = False
        with suppress(OSError):
            if stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
                self._fd = stream.fileno()

    def wait_until_read(self) -> None:
        """Raises BrokenPipeError if the reader has gone, and left some unread."""
        if self._fd is None:
            return
        closed = select.poll()
        closed.register(self._fd, 0)  # errors are reported unasked
        deadline, pause = time.monotonic() + FIRST_READ_WITHIN, _FIRST_PAUSE
        while _holds_bytes(self._fd):
            if closed.poll(0) and _holds_bytes(self._fd):
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
            if not self._is_being_read and time.monotonic() > deadline:
                self._fd = None
                return
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        self._is_being_read = True


def _holds_bytes(fd: int) -> bool:
    return any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4)))
