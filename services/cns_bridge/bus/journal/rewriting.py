"""The one lock of all who change the journal's closed segments: compressing, dropping, pruning and erasing.

While it is held the journal only grows at its end, so a backup takes it too. Appending never waits for it.
Whoever also needs the ledger's `writer.lock` takes that first, and pauses services only after both.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cns_bridge.bus.fs.locks import is_locked, lock_file
from cns_bridge.bus.home import Home

_BACKUP_SIGN = "journal.backup"


@contextmanager
def rewriting(home: Home, patience: float) -> Iterator[None]:
    """Raises BlockingIOError if another still holds the lock after `patience` seconds."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_file(home.state_of("run") / "journal.rewriting", patience))
        except BlockingIOError:
            raise BlockingIOError(
                "the journal is being backed up, compressed, pruned or erased from; try again"
            ) from None
        yield


@contextmanager
def backing_up(home: Home, patience: float) -> Iterator[None]:
    """As `rewriting`, with a sign for others that the wait may be long."""
    with rewriting(home, patience), lock_file(home.state / "run" / _BACKUP_SIGN, patience):
        yield


def is_being_backed_up(home: Home) -> bool:
    return is_locked(home.state / "run" / _BACKUP_SIGN)
