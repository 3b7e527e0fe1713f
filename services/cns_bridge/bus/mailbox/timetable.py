"""Files that wait for a time: retries in an inbox, delayed packets, and the next turn of each schedule.

    .b18841c0a5e3f7b20-<label>.later
     ||                a packet's stem, or the tag of a schedule
     |when it is due, in nanoseconds
     b on the bus's clock, w on the wall clock

The name is the whole state, and one rename ends the wait, so a crash needs no repair and a cancellation
either wins or fails.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf
from typing import NamedTuple

from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.mailbox.filenames import Stem

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 300.0

_NAME = re.compile(r"\.([bw])([0-9a-f]{16})-(.+)\.later")


class Timed(NamedTuple):
    due_ns: int
    label: str
    on_wall: bool = False

    @classmethod
    def at(cls, due: float, label: str, *, on_wall: bool = False) -> "Timed":
        return cls(int(min(max(due, 0), 1.8e10) * 1e9), label, on_wall)

    @property
    def due(self) -> float:
        return self.due_ns / 1e9

    @property
    def stem(self) -> Stem | None:
        """None for a schedule's file."""
        return Stem.parse(self.label)

    @property
    def name(self) -> str:
        return f".{'w' if self.on_wall else 'b'}{self.due_ns:016x}-{self.label}.later"


def timed_of(name: str) -> Timed | None:
    found = _NAME.fullmatch(name) if name.endswith(".later") else None
    return Timed(int(found[2], 16), found[3], found[1] == "w") if found else None


def timed_among(names: Iterable[str]) -> Iterator[Timed]:
    return filter(None, map(timed_of, names))


def pause_after(attempt: int) -> float:
    """The seconds before the next try, when the try numbered `attempt`, from 1, has failed."""
    return min(FIRST_PAUSE * 2.0 ** min(attempt - 1, 20), LONGEST_PAUSE)


def return_due(folder: Folder, names: Iterable[str], now: float) -> tuple[int, float]:
    """Ends the wait of an inbox's retries that are due. Gives their number, and the seconds until the next."""
    count, wait = 0, inf
    for timed in timed_among(names):
        if timed.due > now:
            wait = min(wait, timed.due - now)
        elif stem := timed.stem:
            with suppress(FileNotFoundError):  # another reader was first
                folder.rename(timed.name, stem.file)
            count += 1
    return count, wait
