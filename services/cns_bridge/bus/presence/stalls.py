"""Inboxes from which nothing is taken. One look cannot tell a hung reader from a busy one, so the poller keeps watch.

state/run/NAME.stall names the packet that is next in turn. It holds only while that packet waits, so a note that
outlives the poller misleads nobody.
"""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import filenames

NOTED_AFTER = 120.0  # seconds

_NOTE = RecordFormat()


class Stall(NamedTuple):
    """Nothing has been taken `since`, by the wall clock, when so many packets were `waiting`."""

    since: float
    waiting: int


def stall_of(home: Home, record: AgentRecord) -> Stall | None:
    with suppress(OSError, ValueError, KeyError):
        note = _NOTE.read(_path(home, record))
        if (record.inbox / note["next"]).exists():
            return Stall(note["since"], note["waiting"])
    return None


def _path(home: Home, record: AgentRecord) -> Path:
    return home.run / f"{record.name}.stall"


@dataclass
class _Unmoved:
    record: AgentRecord
    next: str
    since: float
    waiting: int
    is_noted: bool


class StallWatch:
    """Each `now` is monotonic. Nothing is written for an inbox that moves."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._unmoved: dict[str, _Unmoved] = {}

    def see(self, record: AgentRecord, names: list[str], now: float) -> None:
        """Call it with the names in an inbox, whenever they have changed."""
        waiting = list(filter(filenames.is_packet, names))
        before = self._unmoved.get(record.name)
        if before and before.next in waiting:
            before.next = min(waiting)  # more urgent mail may have come
            return
        if before:
            del self._unmoved[record.name]
            if before.is_noted:
                with suppress(OSError):
                    _path(self._home, record).unlink()
        if waiting:
            is_noted = not before and stall_of(self._home, record) is not None  # by an earlier poller
            self._unmoved[record.name] = _Unmoved(record, min(waiting), now, len(waiting), is_noted)

    def note(self, now: float) -> None:
        for one in self._unmoved.values():
            if not one.is_noted and now - one.since >= NOTED_AFTER:
                note = {"next": one.next, "since": time.time() - (now - one.since), "waiting": one.waiting}
                with suppress(OSError):  # the disk is full, and the next call tries again
                    _NOTE.write(_path(self._home, one.record), note, flush=False)
                    one.is_noted = True
