"""One batch: what will be staged, journalled and then tidied away together."""

import logging
from dataclasses import dataclass

from cns_bridge._native import reaper
from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Folder, Status, fingerprint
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

    def set_aside(self, folder: Folder) -> None:
        """Clears a file that is refused, or that has another program's name."""
        if self.burial:
            self.burial[0].bury(self.burial[1], folder, self.entry.name)
            return
        # The program may reuse its file name. Under a new name, the file can be checked safely.
        private = filenames.renamed_stray(self.entry.name)
        folder.rename(self.entry.name, private)
        status = folder.status(private)
        if status and self.status and fingerprint(status) == fingerprint(self.status):
            folder.remove(private)


class Batch:
    """`shortened` divides its bounds, while more urgent mail is about."""

    def __init__(self, shortened: int = 1) -> None:
        self.shortened = shortened
        self.records: list[Record] = []
        self.brief: list[Record] = []  # for the brief journal
        self.copies: dict[Inbox, list[Copy]] = {}
        self.originals: list[Original] = []
        self.superseded: list[tuple[Inbox, Stem]] = []  # copies to remove once it is published
        self.direct: set[str] = set()  # the agents that get mail addressed to them alone
        self.weight = 0  # bytes to write, with each file counted as at least a block
        self.expires = False  # whether any copy has a ttl
        self.is_closed = False
        self.fanned_to: set[str] = set()
        self.fanned_weight = 0

    def clear_originals(self) -> None:
        """After the commit. If this fails or never happens, a file is met again and found to be routed."""
        for original in self.originals:
            outbox, entry = original.outbox, original.entry
            try:
                if original.burial or not entry.ours:
                    original.set_aside(outbox.folder())
                elif outbox.evented:
                    reaper.remove(outbox.folder(), entry.name)
                else:
                    outbox.folder().remove(entry.name)
                outbox.backlog.forget(entry.name)
            except OSError as error:
                log.warning("cannot clear %r from %s yet: %s", entry.name, outbox.place.path, error)
                outbox.backlog.retry(entry, RETRY_FILE)

    def close(self) -> None:
        """Nothing more is to be sorted into it."""
        self.is_closed = True

    def has_room_for(self, name: str) -> bool:
        """For one more copy of a packet that has many."""
        return self.fanned_weight * self.shortened < FANNED_WEIGHT and (
            name in self.fanned_to or len(self.fanned_to) * self.shortened < FANNED_INBOXES
        )

    def close_unless_room_for(self, size: int) -> None:
        """So that the next packet, if it is like the last, need not be split."""
        if (self.fanned_weight + size) * self.shortened > FANNED_WEIGHT:
            self.close()
