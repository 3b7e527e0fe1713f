"""A service in the background lowers its priority, and keeps one thread for work that must not fall behind.

No process may raise its priority again. But on Linux each thread has its own, so one begun earlier keeps the old.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class Priority:
    def __init__(self) -> None:
        self._foreground: ThreadPoolExecutor | None = None

    def lower(self) -> None:
        self._foreground = ThreadPoolExecutor(1, "foreground")
        self._foreground.submit(int).result()  # which begins its thread
        os.nice(10)

    def in_the_foreground(self, work: Callable[[], None]) -> None:
        """Does `work` at the priority that the process began with, and waits for it."""
        if self._foreground:
            self._foreground.submit(work).result()
        else:
            work()
