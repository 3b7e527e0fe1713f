"""One batch: what will be staged, journalled and then tidied away together."""

import logging
from dataclasses import dataclass, field

from cns_bridge._native import reaper
from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Status, fingerprint
from cns_bridge.bus.journal import Record
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.transport.routing.inboxes import Copy, Inbox
from cns_bridge.transport.routing.outboxes import Outbox

log = logging.getLogger(__name__)

RETRY_FILE = 1.0
BLOCK = 4096
BATCH_WEIGHT = 1 << 20
# What broadcasts and publications may add to one batch: inboxes, each of which is opened and flushed, and bytes.
FANNED_INBOXES = 32
FANNED_WEIGHT = 96 * BLOCK


@dataclass(slots=True)
class Original:
    """A file in an outbox that the batch has dealt with. With `burial`, it becomes a dead letter."""

    outbox: Outbox
    entry: Entry
    status: Status | None
    burial: tuple[DeadLetters, DeadLetter] | None = None

    def clear(self) -> None:
        """After the commit. If this fails or never happens, the file is met again and found to be routed."""
        name, backlog = self.entry.name, self.outbox.backlog
        try:
            folder = self.outbox.folder()
            if self.burial:
                self.burial[0].bury(self.burial[1], folder, name)
            elif self.entry.ours and self.outbox.evented:
                reaper.remove(folder, name)
            elif self.entry.ours:
                folder.remove(name)
            else:
                # Another program may reuse its file name. Under a new name, the file can be checked safely.
                private = filenames.renamed_stray(name)
                folder.rename(name, private)
                status = folder.status(private)
                if status and self.status and fingerprint(status) == fingerprint(self.status):
                    folder.remove(private)
            backlog.forget(name)
        except OSError as error:
            log.warning("cannot clear %r from %s yet: %s", name, self.outbox.place.path, error)
            backlog.retry(self.entry, RETRY_FILE)


@dataclass(slots=True)
class Batch:
    records: list[Record] = field(default_factory=list)
    brief: list[Record] = field(default_factory=list)  # for the brief journal
    copies: dict[Inbox, list[Copy]] = field(default_factory=dict)
    originals: list[Original] = field(default_factory=list)
    direct: set[str] = field(default_factory=set)  # the agents that get mail addressed to them alone
    weight: int = 0  # bytes to write, with each file counted as at least a block
    superseded: list[tuple[Inbox, Stem]] = field(default_factory=list)  # stems to remove once it is published
    shortened: int = 1  # what divides its bounds, while more urgent mail is about
    is_closed: bool = False
    _fanned_to: set[str] = field(default_factory=set)
    _fanned_weight: int = 0

    def close(self) -> None:
        """Nothing more is to be sorted into it."""
        self.is_closed = True

    def has_room_for(self, name: str) -> bool:
        """For one more copy of a packet that has many."""
        return self._fanned_weight * self.shortened < FANNED_WEIGHT and (
            name in self._fanned_to or len(self._fanned_to) * self.shortened < FANNED_INBOXES
        )

    def count_fanned(self, name: str, size: int) -> None:
        self._fanned_to.add(name)
        self._fanned_weight += size

    def close_unless_room_for(self, size: int) -> None:
        """So that the next packet, if it is like the last, need not be split."""
        if (self._fanned_weight + size) * self.shortened > FANNED_WEIGHT:
            self.close()
