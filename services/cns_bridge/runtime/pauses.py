"""Lets another process have a service's files for a moment, whether the service runs or not.

A service holds state/run/NAME.files for as long as it is built. Whoever wants the files locks NAME.wanted.
The runner then closes the service and lets go, and builds it again when both locks are free. The death of
either process frees its locks.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from cns_bridge.bus.fs.locks import is_locked, lock_file
from cns_bridge.bus.home import Home

_LOOK_EVERY = 0.01


@contextmanager
def paused(home: Home, name: str, patience: float) -> Iterator[None]:
    """Raises TimeoutError if the service has not let go in `patience` seconds."""
    with ExitStack() as stack:
        try:
            for suffix in ("wanted", "files"):
                stack.enter_context(lock_file(home.run / f"{name}.{suffix}", patience))
        except BlockingIOError:
            raise TimeoutError(f"{name} is busy, and has not paused; try again") from None
        yield


def is_wanted(home: Home, name: str) -> bool:
    return is_locked(home.run / f"{name}.wanted")


@contextmanager
def at_work(home: Home, name: str, stopping: threading.Event) -> Iterator[bool]:
    """Waits for the files. False if the service was told to stop first."""
    with ExitStack() as stack:
        has_files = False
        while not (has_files or stopping.is_set()):
            if not is_wanted(home, name):
                with suppress(BlockingIOError):
                    stack.enter_context(lock_file(home.run / f"{name}.files", 0))
                    has_files = True
            if not has_files:
                stopping.wait(_LOOK_EVERY)
        yield has_files
