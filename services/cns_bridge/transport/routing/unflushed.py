"""Flushes what the batches of topics with `flush` left unflushed, before their time is up.

Most copies have been read and deleted by then, and so never reach the disk.
"""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.journal import Writer
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.topics.history import History
from cns_bridge.transport.upkeep.chores import Chore

log = logging.getLogger(__name__)

_MOST_COPIES = 5000  # past this, batches are flushed as they come
_FILES_AT_ONCE = 16
_SLICE = 0.002
_KERNEL_WRITES_WITHIN = 600.0  # seconds; Linux takes 30, and longer in laptop mode


class Unflushed:
    def __init__(self, journal: Writer, history: History) -> None:
        self._journal, self._history = journal, history
        self._copies: dict[str, list[Stem]] = {}  # by the path of their folder
        self._count = 0
        self._due = inf
        self._running: Iterator[None] | None = None
        self.chore = Chore(self._advance)

    def takes(self, batch: Batch) -> bool:
        """Whether the batch may go unflushed. If so, it is flushed in time."""
        if batch.spared != len(batch.records) + len(batch.brief) or self._count >= _MOST_COPIES:
            return False
        if batch.flush_by <= time.monotonic():
            return False
        for inbox, copies in batch.copies.items():
            if inbox.reachable:  # or its copies are deferred, and flushed at once
                self._note(inbox.place, [stem for stem, _ in copies])
        self._due = min(self._due, batch.flush_by)
        self.chore.hasten(self._due - time.monotonic())
        return True

    def recover(self, places: Iterable[Place]) -> None:
        """A power cut can leave an unflushed file's name with no content, and a kill leaves files unflushed."""
        for place in places:
            recent = []
            with suppress(OSError), place.open() as folder:
                for name in folder.names():
                    if (stem := filenames.stem_within(name)) and (status := folder.status(name)):
                        if not status.st_size:
                            log.warning("removing %s/%s, which a power cut left empty", place.path, name)
                            folder.remove(name)
                        elif status.st_ctime > time.time() - _KERNEL_WRITES_WITHIN:
                            recent.append(stem)
            if recent:
                self._note(place, recent)
                self._due = 0.0

    def close(self) -> None:
        with suppress(OSError):  # the next start flushes them
            for _ in self._running or ():
                pass
            for _ in self._flush() if self._due != inf else ():
                pass

    def _note(self, place: Place, stems: list[Stem]) -> None:
        self._copies.setdefault(place.path, []).extend(stems)
        self._count += len(stems)

    def _advance(self) -> float | None:
        now = time.monotonic()
        if self._running is None:
            if now < self._due and self._count < _MOST_COPIES // 2:
                return None if self._due == inf else self._due - now
            self._running = self._flush()
        for _ in self._running:
            if time.monotonic() >= now + _SLICE:
                return 0.0
        self._running = None
        return 0.0

    def _flush(self) -> Iterator[None]:
        copies, self._copies, self._count, self._due = self._copies, {}, 0, inf
        self._journal.flush()
        self._history.flush()
        for path, stems in copies.items():
            try:
                yield from _flush_copies(Place(path), stems)
            except OSError as error:
                log.warning("cannot flush the readings in %s: %s", path, error)


def _flush_copies(place: Place, stems: list[Stem]) -> Iterator[None]:
    with place.open() as folder:
        moved: set[str] = set()
        for start in range(0, len(stems), _FILES_AT_ONCE):
            keys = {stem.file: stem.key for stem in stems[start : start + _FILES_AT_ONCE]}
            moved.update(keys[name] for name in folder.flush_files(keys))
            yield
        # One that is claimed, or waits for a retry, has another name.
        others = [
            name
            for name in (folder.names() if moved else ())
            if name[0] == "." and (stem := filenames.stem_within(name)) and stem.key in moved
        ]
        if others or len(moved) < len(stems):
            folder.flush_files(others)
            folder.flush()
