"""Which mail an agent has been told of. It imports little, since it runs at every tool call.

NAME.shown lists those files, with a NUL between them. Its modification time is set to that of the inbox
when it covers the whole inbox, so that two `stat` calls answer the usual question, however much waits.
"""

import os
import time
from contextlib import suppress

from cns_bridge.bus.fs.records import AGENT_FORMAT

_CLOCK_TICK_NS = 20_000_000  # a second change to a folder within this may leave its time as it was


def shown_file(home: str, name: str) -> str:
    return f"{home}/state/hooks/{name}.shown"


class Listing:
    """The files in an inbox, and which of them were `told`."""

    def __init__(self, home: str, name: str) -> None:
        self._shown = shown_file(home, name)
        inbox, stamp = _inbox(home, name)
        self._stamp = stamp if abs(time.time_ns() - stamp) > _CLOCK_TICK_NS else 0
        self.files = {file for file in os.listdir(os.fsencode(inbox)) if file.endswith(b".uscp.json")}
        self.told: set[bytes] = set()
        with suppress(FileNotFoundError), open(self._shown, "rb") as shown:
            self.told = self.files.intersection(shown.read().split(b"\0"))

    @property
    def is_all_told(self) -> bool:
        return len(self.told) == len(self.files)

    def stamp(self) -> None:
        with suppress(FileNotFoundError):
            os.utime(self._shown, ns=(0, self._stamp if self.is_all_told else 0))


def has_new_mail(home: str, name: str) -> bool:
    with suppress(FileNotFoundError):
        if 0 != _inbox(home, name)[1] == os.stat(shown_file(home, name)).st_mtime_ns:
            return False
    listing = Listing(home, name)
    if listing.is_all_told:
        listing.stamp()
    return not listing.is_all_told


def _inbox(home: str, name: str) -> tuple[str, int]:
    """With its modification time, or 0 for an adopted folder, whose filesystem may not keep that well."""
    if adopted := AGENT_FORMAT.read(f"{home}/registry/{os.path.basename(name)}.json")["inbox"]:
        return adopted, 0
    inbox = f"{home}/bus/agents/{name}/inbox"
    stamp = os.stat(inbox).st_mtime_ns
    return inbox, stamp if stamp % 1_000_000_000 else 0  # some filesystems keep whole seconds
