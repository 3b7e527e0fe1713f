"""What the inboxes still need of the journal."""

import os
import time
from contextlib import suppress

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import agent_lock, locks_on
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem

# Seconds for which a reader that is behind keeps its readings on record, since it may yet act on them.
_READERS_GRACE = 60.0


class Copies:
    """One look at every inbox. It speaks only for the batches that were committed before it, up to `number`."""

    def __init__(self, home: Home, number: int) -> None:
        self.number, self.taken_at = number, time.monotonic()
        self._staged: set[int] = set()
        self._out_of_reach: set[str] = set()
        self._being_read: set[str] = set()
        for agent in home.registry.all():
            with suppress(FileNotFoundError):
                self._staged |= filenames.staged_batches(os.listdir(home.deferred / agent.name))
            try:
                with Place(agent.inbox).open() as inbox:
                    names = inbox.names()
                    has_reader = agent.is_service or locks_on(inbox).is_held(agent_lock(agent.name))
            except OSError:
                self._out_of_reach.add(agent.name)
                continue
            self._staged |= filenames.staged_batches(names)
            if has_reader:
                self._being_read.update(stem.key for stem in map(filenames.stem_within, names) if stem)

    def are_being_read(self, batches: list[Batch]) -> bool:
        recent = (batch for batch in batches if 0 <= time.time() - batch.time < _READERS_GRACE)
        copies = (
            copy
            for batch in recent
            for one in batch.records
            if "reading" in one
            for copy in one.get("copies", ())
        )
        return bool(self._being_read) and any(Stem(stem).key in self._being_read for _, stem in copies)

    def maybe_staged(self, batches: list[Batch]) -> set[int]:
        """A staged copy is published only if its record is found. An inbox can be left with those of one batch."""
        last_for = {
            name: batch.number
            for batch in batches
            for record in batch.records
            for name, _ in record.get("copies", ())
            if name in self._out_of_reach and name not in batch.deferred
        }
        return self._staged | set(last_for.values())
