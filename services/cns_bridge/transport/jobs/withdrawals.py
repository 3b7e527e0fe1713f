"""Takes the packets of cancelled jobs out of their inboxes. Building it finishes what a crash left."""

import logging
from collections.abc import Callable, Iterable

from cns_bridge.contracts.jobs import JobKey
from cns_bridge.protocol.names import HUMAN
from cns_bridge.transport.jobs.files import JobFiles
from cns_bridge.transport.jobs.index import Entry, JobIndex
from cns_bridge.transport.upkeep.chores import Chore

log = logging.getLogger(__name__)

_AGAIN = 0.2
_LOOKS = 3  # for a file that a listing may have missed while it was being renamed


class Withdrawals:
    def __init__(self, index: JobIndex, files: Callable[[], JobFiles]) -> None:
        self._index, self._files = index, files
        self._looks_left = {entry.key: 1 for entry in index.unsettled() if entry.must_withdraw}
        self.chore = Chore(self._advance)
        self._advance()

    def begin(self, keys: Iterable[JobKey]) -> None:
        """For those of the jobs that have just been cancelled."""
        for key in keys:
            if (entry := self._index.get(key)) and entry.must_withdraw:
                self._looks_left[key] = _LOOKS
        if wait := self._advance():
            self.chore.hasten(wait)

    def untaken(self, entries: Iterable[Entry]) -> list[Entry]:
        files = self._files()
        return [entry for entry in entries if files.is_waiting(entry)]

    def clear_if_answered(self, entry: Entry) -> None:
        """A question that was read with the job's `question`, and answered, is in its inbox still."""
        if not entry.has_reply:
            return
        if passed := entry.passed_on:
            self._files().remove_if_untaken(passed)
        elif entry.parent and entry.key.worker in (HUMAN, entry.parent.asker):
            self._files().remove_if_untaken(entry)

    def _advance(self) -> float | None:
        if not self._looks_left:
            return None
        files = self._files()
        for key in list(self._looks_left):
            entry = self._index.get(key)
            try:
                # The second try is for a reader that has taken the file since it was listed.
                is_gone = not entry or files.withdraw(entry) or self._files().withdraw(entry)
            except OSError as error:
                log.debug("cannot withdraw %r from %s yet: %s", key.id, key.worker, error)
                continue
            self._looks_left[key] -= 1
            if is_gone or not self._looks_left[key]:
                del self._looks_left[key]
                if entry:
                    entry.must_withdraw = False
                    self._index.put(entry)
        return _AGAIN if self._looks_left else None
