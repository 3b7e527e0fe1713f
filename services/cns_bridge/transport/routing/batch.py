"""One batch: what will be staged, journalled and then tidied away together."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf

from cns_bridge._native import reaper
from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Folder, Status, fingerprint
from cns_bridge.bus.journal import Record
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import CEILINGS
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

    def bury_or_read(self) -> bytes | None:
        """For a file that is refused. Returns its content if that is to go into a bundle, and else moves it."""
        assert self.burial
        (store, letter), folder, name = self.burial, self.outbox.folder(), self.entry.name
        if self.status and store.should_bundle(self.status.st_size):
            with suppress(PacketError):  # no regular file
                data, status = folder.read(name, CEILINGS)
                if fingerprint(status) == fingerprint(self.status):
                    return data
        store.bury(letter, folder, name)
        self.outbox.backlog.forget(name)
        return None

    def remove(self) -> None:
        outbox, entry = self.outbox, self.entry
        if not entry.ours:
            self._remove_stray(outbox.folder())
        elif outbox.evented:
            reaper.remove(outbox.folder(), entry.name)
        else:
            outbox.folder().remove(entry.name)
        outbox.backlog.forget(entry.name)

    def try_again(self, error: OSError) -> None:
        log.warning("cannot clear %r from %s yet: %s", self.entry.name, self.outbox.place.path, error)
        self.outbox.backlog.retry(self.entry, RETRY_FILE)

    def _remove_stray(self, folder: Folder) -> None:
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
        self.after_commit: Callable[[], None] | None = None  # is called before any copy is published
        self.direct: set[str] = set()  # the agents that get mail addressed to them alone
        self.weight = 0  # bytes to write, with each file counted as at least a block
        self.expires = False  # whether any copy has a ttl
        self.spared = 0  # how many of its records are on topics with `flush`
        self.flush_by = inf  # for those, on the monotonic clock
        self.is_closed = False
        self.fanned_to: set[str] = set()
        self.fanned_weight = 0

    def clear_originals(self) -> None:
        """After the commit. If this fails or never happens, a file is met again and found to be routed."""
        to_bundle: dict[DeadLetters, list[tuple[Original, DeadLetter, bytes]]] = {}
        for original in self.originals:
            try:
                if not original.burial:
                    original.remove()
                elif (data := original.bury_or_read()) is not None:
                    store, letter = original.burial
                    to_bundle.setdefault(store, []).append((original, letter, data))
            except OSError as error:
                original.try_again(error)
        for store, refused in to_bundle.items():
            left = [original for original, _, _ in refused]
            try:
                store.add_bundled((letter, data) for _, letter, data in refused)
                while left:
                    left[-1].remove()
                    left.pop()
            except OSError as error:
                for original in left:
                    original.try_again(error)

    def leave_out(self, stem: str) -> None:
        """Drops a copy that has not been staged yet, if it has one by that name."""
        for inbox, copies in list(self.copies.items()):
            copies[:] = [copy for copy in copies if copy[0] != stem]
            if not copies:
                del self.copies[inbox]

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
