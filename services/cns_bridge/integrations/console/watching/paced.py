"""A value that a thread keeps fresh, using only a small share of a core however dear it is to read."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

log = logging.getLogger(__name__)

Value = TypeVar("Value")

_REST, _LONGEST_PAUSE = 60, 60.0


def pause_after(cpu_seconds: float, least: float = 1.0) -> float:
    """Work that is repeated after this pause takes a sixtieth of a core."""
    return min(_LONGEST_PAUSE, max(least, _REST * cpu_seconds))


class Paced(Generic[Value]):
    """A reading that fails leaves the `value` as it was, and says why in `trouble`."""

    def __init__(self, subject: str, read: Callable[[], Value], value: Value, every: float = 1.0) -> None:
        self.value = value
        self.trouble: str | None = None
        self._subject, self._read, self._every = subject, read, every
        self._turn = threading.Lock()

    def refresh(self) -> None:
        with self._turn:
            try:
                self.value, self.trouble = self._read(), None
            except Exception as error:  # the page shows it, and the next reading may succeed
                if (trouble := f"Cannot read {self._subject}: {error}") != self.trouble:
                    log.warning("%s", trouble)
                self.trouble = trouble

    def keep_fresh(self, stopping: threading.Event, *, paced: bool = True) -> None:
        """Without `paced`, for a reading whose work only piles up in a pause."""
        cost = 0.0
        while not stopping.wait(pause_after(cost * paced, self._every)):
            began = time.thread_time()
            self.refresh()
            cost = time.thread_time() - began
