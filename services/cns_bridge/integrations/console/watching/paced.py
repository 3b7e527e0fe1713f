"""A value that a thread keeps fresh, using only a small share of a core however dear it is to read."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

log = logging.getLogger(__name__)

Value = TypeVar("Value")

HEAVY_PAUSE = 5.0  # seconds between two readings, and two drawings of a page, while traffic is heavy

_REST, _LONGEST_PAUSE = 60, 60.0
_HEAVY_REST = 300


def pause_after(cpu_seconds: float, least: float = 1.0, *, is_heavy: bool = False) -> float:
    """Work that is repeated after this pause takes a sixtieth of a core, and in heavy traffic a fifth of that."""
    if is_heavy:
        return min(_LONGEST_PAUSE, max(least, HEAVY_PAUSE, _HEAVY_REST * cpu_seconds))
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

    def keep_fresh(
        self, stopping: threading.Event, is_heavy: Callable[[], bool], *, paced: bool = True
    ) -> None:
        """Without `paced`, for a reading whose work only piles up in a pause."""
        cost, read_at = 0.0, time.monotonic()
        while not stopping.wait(min(self._every, 1.0)):
            if time.monotonic() - read_at >= pause_after(cost * paced, self._every, is_heavy=is_heavy()):
                began = time.thread_time()
                self.refresh()
                cost, read_at = time.thread_time() - began, time.monotonic()
