"""A value that only a service can give, and that is asked for only while a page shows it."""

import threading
import time
from collections.abc import Callable
from math import inf
from typing import Generic, TypeVar

from cns_bridge.errors import CnsError

Value = TypeVar("Value")

_WAIT = 2.0  # seconds for which a page waits for an answer
_OUT_OF_DATE = 5.0  # seconds without the answer


class Asked(Generic[Value]):
    """One request is out at a time, so none pile up at a service that has stalled.

    `value` is the last answer, which came at `answered_at`, or None before the first.
    """

    def __init__(self, service: str, ask: Callable[[], Value]) -> None:
        self.value: Value | None = None
        self.answered_at = 0.0
        self._service, self._ask = service, ask
        self._error: str | None = None
        self._asked_at, self._thread = -inf, threading.Thread()
        self._turn = threading.Lock()

    def freshen(self, older_than: float) -> str | None:
        """Asks if the last request is that many seconds old. Returns why `value` is out of date, if it is."""
        with self._turn:
            if not self._thread.is_alive() and time.monotonic() - self._asked_at >= older_than:
                self._asked_at = time.monotonic()
                self._thread = threading.Thread(target=self._take_answer, daemon=True)
                self._thread.start()
            thread, asked_at = self._thread, self._asked_at
        thread.join(max(0.0, asked_at + _WAIT - time.monotonic()))
        is_old = self.value is None or time.time() - self.answered_at > older_than + _OUT_OF_DATE
        return f"No answer from {self._service} yet." if thread.is_alive() and is_old else self._error

    def _take_answer(self) -> None:
        try:
            self.value, self.answered_at, self._error = self._ask(), time.time(), None
        except (CnsError, OSError) as error:
            self._error = f"No answer from {self._service}: {error}."
