"""Room that is set aside in state/transport/reserve/, so that history can still be deleted on a full disk.

A prune must write the keys of a segment, about a tenth of its size, before it may delete it. The ledger must write
a segment's compressed form, about a sixth. Each has a reserve of its own, since whatever is filling the disk may
take the room that one lets go of, and a prune must be possible even then.
"""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from cns_bridge.bus.home import Home

Result = TypeVar("Result")

_PIECES = 4  # each is also an inode, which may be what has run out
_GRAIN = 32 << 10
_SHORT_BELOW = 1 << 20


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_short_of_room(home: Home, margin: int = _SHORT_BELOW) -> bool:
    disk = os.statvfs(home.journal)
    return disk.f_bavail * disk.f_frsize < margin or (disk.f_files > 0 and disk.f_favail < 4 * _PIECES)


class Reserve:
    def __init__(self, home: Home, *, for_ledger: bool = False) -> None:
        self._home, self._folder = home, home.state / "transport" / "reserve"
        prefix = "ledger-" if for_ledger else ""
        self._files = [self._folder / f"{prefix}{number}" for number in range(_PIECES)]
        self._divisor = 4 if for_ledger else 8
        self._piece = 0

    def keep_for(self, segment_bytes: int) -> None:
        """Grows to suit a segment of that size. It takes none of the last room, which a prune may just have made."""
        piece = (segment_bytes // (self._divisor * _PIECES * _GRAIN) + 1) * _GRAIN
        if self._piece and not self._files[0].exists():  # another process has needed the room
            self._piece = 0
        if piece <= self._piece or is_short_of_room(self._home, 2 * _PIECES * (piece - self._piece)):
            return
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            for file in self._files:
                with file.open("ab") as stream:
                    stream.write(os.urandom(max(0, piece - stream.tell())))  # zeros might be compressed
            self._piece = piece

    def release(self, pieces: int = _PIECES) -> None:
        self._piece = 0
        for file in [file for file in self._files if file.exists()][:pieces]:
            file.unlink(missing_ok=True)

    def backing(self, write: Callable[[], Result], pieces: int = _PIECES) -> Result:
        """Calls `write`, and again with the reserve's room if the disk is full."""
        try:
            return write()
        except OSError as error:
            if not is_full(error):
                raise
        self.release(pieces)
        return write()
