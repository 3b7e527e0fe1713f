"""Runs work that is too much for one batch, such as a broadcast to a large fleet, a step at a time.

The original stays in its outbox until the last step, and goes back to the head of its sender's queue after
each. So it takes turns like any packet, the sender's later mail of that priority waits behind it, and after
a crash it is simply met again.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cns_bridge._native.fairqueue import Entry
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import Batch, Original
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.notices import Notices
from cns_bridge.transport.routing.outboxes import Outbox

RETRY_STALLED = 0.25
PATIENCE = 10.0  # seconds without progress, after which the original becomes a dead letter

Work = Callable[[Batch], bool]  # adds a step to the batch, and says whether it was the last


class Stalled(Exception):
    """No step can be made just now. The message says why, and how far the work has come."""


@dataclass
class _Job:
    original: Original
    mail: Mail
    work: Work
    moved_at: float


class Steps:
    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self.jobs: dict[int, _Job] = {}  # by the identity of the original's entry
        self._stalled: dict[tuple[Outbox, int], tuple[float, list[Entry]]] = {}  # until when, and who waits

    def begin(self, batch: Batch, original: Original, mail: Mail, work: Work) -> None:
        self._step(batch, _Job(original, mail, work, time.monotonic()))

    def resume(self, batch: Batch, outbox: Outbox, entry: Entry) -> bool:
        """Says whether the entry was dealt with here."""
        if stall := self._stalled.get(_lane(outbox, entry)):
            stall[1].append(entry)
        elif job := self.jobs.pop(id(entry), None):
            self._step(batch, job)
        else:
            return False
        return True

    def tend(self) -> Iterator[Outbox]:
        """Between batches: puts stalled work back in its queue, and yields the outboxes that have some again."""
        now = time.monotonic()
        for lane, (until, entries) in list(self._stalled.items()):
            if now >= until:
                del self._stalled[lane]
                for entry in entries:
                    lane[0].backlog.restore(entry)
                yield lane[0]
        waiting = {id(entries[0]) for _, entries in self._stalled.values()}
        for key, job in list(self.jobs.items()):
            outbox, entry = job.original.outbox, job.original.entry
            if key not in waiting and (outbox.backlog.known.get(entry.name) is not entry or outbox.is_gone):
                del self.jobs[key]

    def _step(self, batch: Batch, job: _Job) -> None:
        outbox, entry, now = job.original.outbox, job.original.entry, time.monotonic()
        follows_urgent_mail = batch.originals and batch.originals[0].entry.stem.urgency < entry.stem.urgency
        try:
            if not follows_urgent_mail and job.work(batch):
                batch.originals.append(job.original)
                return
        except Stalled as stall:
            if now - job.moved_at >= PATIENCE:
                refusal = Refusal("limit", f"{stall}; a replay goes on from there", job.mail.header)
                self._notices.refuse(batch, job.original, refusal, job.mail.packet())
                return
            self._stalled[_lane(outbox, entry)] = now + RETRY_STALLED, [entry]
            batch.close()
        else:
            job.moved_at = now
            outbox.backlog.restore(entry)
            batch.close()
        self.jobs[id(entry)] = job


def _lane(outbox: Outbox, entry: Entry) -> tuple[Outbox, int]:
    return outbox, entry.stem.lane
