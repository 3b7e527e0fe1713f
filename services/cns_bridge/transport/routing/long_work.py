"""Runs work that is too much for one batch, such as a broadcast to a large fleet, a step at a time.

The original stays in its outbox until the last step, and goes back to the head of its sender's queue after
each. So it takes turns like any packet, the sender's later mail of that priority waits behind it, and after
a crash it is simply met again.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

from cns_bridge._native.fairqueue import Entry
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import Batch, Original
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.notices import Notices
from cns_bridge.transport.routing.outboxes import Outboxes
from cns_bridge.transport.routing.scheduler import Scheduler
from cns_bridge.transport.upkeep.chores import Chore

_RETRY_STALLED = 0.25
PATIENCE = 10.0  # seconds without progress, after which the original becomes a dead letter

Work = Callable[[Batch], bool]  # adds a step to the batch, and says whether it was the last


class Stalled(Exception):
    """No step can be made just now. The message says why, and how far the work has come."""


class _Unfinished(NamedTuple):
    original: Original
    mail: Mail
    work: Work
    moved_at: float


class LongWork:
    def __init__(self, notices: Notices, scheduler: Scheduler, outboxes: Outboxes) -> None:
        self._notices, self._scheduler, self._outboxes = notices, scheduler, outboxes
        self.unfinished: dict[int, _Unfinished] = {}  # by the identity of the original's entry
        self.chore = Chore(self._tend)

    def resume(self, batch: Batch, entry: Entry) -> bool:
        """Says whether the entry is that of unfinished work."""
        if begun := self.unfinished.pop(id(entry), None):
            self.step(batch, *begun)
        return begun is not None

    def step(self, batch: Batch, original: Original, mail: Mail, work: Work, moved_at: float = 0.0) -> None:
        """Makes the next step of the work, and keeps it unless that was its last."""
        outbox, entry = original.outbox, original.entry
        follows_urgent_mail = batch.originals and batch.originals[0].entry.stem.urgency < entry.stem.urgency
        try:
            if not follows_urgent_mail and work(batch):
                batch.originals.append(original)
                return
        except Stalled as stall:
            now = time.monotonic()
            moved_at = moved_at or now
            if now - moved_at >= PATIENCE:
                refusal = Refusal("limit", f"{stall}; a replay goes on from there", mail.header)
                self._notices.refuse(batch, original, refusal, mail.packet())
                return
            self._scheduler.hold(outbox, entry, now + _RETRY_STALLED)
        else:
            moved_at = time.monotonic()
            outbox.backlog.restore(entry)
        batch.close()
        self.unfinished[id(entry)] = _Unfinished(original, mail, work, moved_at)
        self.chore.hasten(_RETRY_STALLED)

    def _tend(self) -> float:
        """Puts stalled work back in its queue, and drops any whose original has gone."""
        now = time.monotonic()
        for outbox in self._scheduler.release(now):
            self._outboxes.reconsider(outbox)
        for key, begun in list(self.unfinished.items()):
            outbox, entry = begun.original.outbox, begun.original.entry
            if outbox.is_gone or outbox.backlog.known.get(entry.name) is not entry:
                del self.unfinished[key]
        return self._scheduler.next_release - now
