"""One outbox as the transport sees it."""

from pathlib import Path

from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.backlog import Backlog
from cns_bridge.protocol.limits import Limits


class Outbox:
    """One directory. Adopted agents may share it, so it can have several owners."""

    def __init__(self, path: Path, limits: Limits, *, watched_so_far: bool) -> None:
        self.place = Place(path)
        self.owners: dict[str, AgentRecord] = {}
        self.backlog = Backlog(filenames.is_mail, limits)
        self.reachable = True
        self.unbroken = watched_so_far  # False until a scan after an outage, whose finds are of unknown age
        self.evented = self.is_gone = False
        self.watched = (0, 0)
        self.next_scan = self.scanned_at = self.last_served = 0.0
        self.litter: dict[str, float] = {}
        self._folder: Folder | None = None

    def folder(self) -> Folder:
        if self._folder is None:
            self._folder = self.place.open()
        return self._folder

    def let_go(self) -> None:
        self._folder = None
