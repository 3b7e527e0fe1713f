"""Chooses what the next batch is taken from. It does no I/O, and is handed the time.

Its rules, in the order in which they apply:

1. One sender's steady stream gathers for a moment. Routed as they came, its packets would keep the disk
   flushing, and the sender's own flushes would wait behind those.
2. Backlogs give way to a reflex, whose hops would each wait behind a batch and its flushes. They wait no longer
   than the reflex budget, and are served before they are made to wait again.
3. The most urgent mail travels in a batch of its own, so it waits for no other packet's flush. Whatever that
   leaves out gets the batch after, so nobody starves; but while more urgent mail is about, that batch is short.
4. Behind a packet that is held, its sender's mail of that priority waits too.
"""

from collections.abc import Iterator, Set
from math import inf

from cns_bridge._native.fairqueue import Entry
from cns_bridge.transport.routing.outboxes import Outbox

LONGEST_GATHERING = 0.02  # seconds
STEADY_AFTER = 8  # batches
REFLEX_BUDGET = 0.05  # seconds
REFLEX_LINGERS = (
    0.25  # seconds after a reflex for which backlogs go in short batches, since another may follow
)
SHORT_BATCH = 4  # packets
_URGENCY_LINGERS = 0.25  # seconds; an urgent packet is usually followed by its answer
_SHORTENED = 4
_NORMAL, _LOW = 2, 3
_BACKLOG = {_NORMAL: 32, _LOW: 2}  # packets, by the urgency of the first. Nothing more urgent gives way.


class Scheduler:
    """Call `choose`, then `entries` for what it chose, and `note_batch` if they made one.

    A reflex is under way from when one of `reflex_agents` is written to until one writes to somebody else.
    """

    def __init__(self, reflex_agents: Set[str]) -> None:
        self._reflex_agents = reflex_agents
        self.shortened = 1  # what the chosen batch's bounds are divided by
        self.put_off_until = 0.0  # if there is mail and none was chosen: when to choose again
        self._share = 0  # packets, for each of the chosen outboxes

        self._lone: Outbox | None = None  # the only sender of a part-filled batch
        self._streamer: Outbox | None = None  # that of the last batch
        self._streak = 0
        self._steady_by = self._gather_until = 0.0
        self._has_waited = False

        self._reflex_until = self._short_until = 0.0
        self._owes_backlogs = False

        self._urgency, self._urgency_until = _LOW, 0.0
        self._owes_others = False

        self._held: dict[tuple[Outbox, int], tuple[float, list[Entry]]] = {}  # by lane: until when, and what

    def choose(self, busy: list[Outbox], size: int, now: float, *, may_gather: bool) -> list[Outbox]:
        """Those of the outboxes with mail that share a batch of about `size` packets, longest unserved first."""
        self.put_off_until = 0.0
        is_part_filled = may_gather and len(busy) == 1 and busy[0].backlog.queue.size < size
        self._lone = busy[0] if is_part_filled else None
        if self._lone and self._gathers(self._lone, now):
            self.put_off_until = self._gather_until
            return []
        if busy and now < self._reflex_until:
            allowed = [outbox for outbox in busy if not self._is_backlog(outbox)]
            self._owes_backlogs = len(allowed) < len(busy)
            if not allowed:
                self.put_off_until = self._reflex_until
            busy = allowed
        if not busy:
            return []
        chosen = self._by_urgency(busy, now)
        size = size // self.shortened or 1
        chosen = chosen[:size]
        if now >= self._short_until:
            self._owes_backlogs = False
        elif any(map(self._is_backlog, chosen)):
            self._owes_backlogs = False
            size = min(size, SHORT_BATCH)
        elif now >= self._reflex_until and not any(map(self._is_backlog, busy)):
            self._owes_backlogs = False
        self._share = size // len(chosen) or 1
        return chosen

    def entries(self, chosen: list[Outbox], now: float) -> Iterator[tuple[Outbox, Entry]]:
        for outbox in chosen:
            outbox.last_served = now
            for _ in range(self._share):
                if not (entry := outbox.backlog.pop()):
                    break
                if self._held and (held := self._held.get((outbox, entry.stem.lane))):
                    held[1].append(entry)
                else:
                    yield outbox, entry

    def note_batch(self, chosen: list[Outbox], recipients: set[str], began: float, ended: float) -> None:
        """`recipients` leaves out those of publications, most of which fire nothing."""
        if self._lone is not self._streamer:
            self._streamer, self._streak = self._lone, 0
        if self._lone:
            # Mail that is there this soon was written during the batch, so its sender waits for no answer.
            self._steady_by = ended + (ended - began) / 4
            self._gather_until = ended + min(LONGEST_GATHERING, 8 * (ended - began))
            self._has_waited = False
        if not self._reflex_agents.isdisjoint(recipients):
            self._short_until = ended + REFLEX_LINGERS
            if not self._owes_backlogs and ended >= self._reflex_until:
                self._reflex_until = ended + REFLEX_BUDGET
        elif ended < self._reflex_until and any(map(self._serves_reflexes, chosen)):
            self._reflex_until = 0.0

    def hold(self, outbox: Outbox, entry: Entry, until: float) -> None:
        """For an entry that was taken, and can make no progress just now."""
        self._held[outbox, entry.stem.lane] = until, [entry]

    def release(self, now: float) -> Iterator[Outbox]:
        """Puts back what was held until `now`, and yields its outboxes."""
        for (outbox, lane), (until, entries) in list(self._held.items()):
            if now >= until:
                del self._held[outbox, lane]
                for entry in entries:
                    outbox.backlog.restore(entry)
                yield outbox

    @property
    def next_release(self) -> float:
        return min((until for until, _ in self._held.values()), default=inf)

    def _gathers(self, lone: Outbox, now: float) -> bool:
        if lone is not self._streamer or lone.backlog.queue.urgency() < _NORMAL:
            self._streak = 0
        elif not self._has_waited:
            self._streak = self._streak + 1 if now <= self._steady_by else 0
        self._has_waited = True
        return self._streak >= STEADY_AFTER and now < self._gather_until

    def _by_urgency(self, busy: list[Outbox], now: float) -> list[Outbox]:
        self.shortened = 1
        if alone := len(busy) == 1:
            urgency = busy[0].backlog.queue.urgency()
        else:
            busy = sorted(busy, key=lambda outbox: outbox.last_served)
            urgency = min(outbox.backlog.queue.urgency() for outbox in busy)
        if urgency <= self._urgency or now >= self._urgency_until:
            self._urgency, self._urgency_until = urgency, now + _URGENCY_LINGERS
            if alone:
                self._owes_others = False
                return busy
        urgent = [outbox for outbox in busy if outbox.backlog.queue.urgency() == self._urgency]
        leaves_some_out = len(urgent) < len(busy)
        if not urgent or (self._owes_others and leaves_some_out):
            self._owes_others, self.shortened = False, _SHORTENED
            return busy
        self._owes_others = leaves_some_out
        return urgent

    def _serves_reflexes(self, outbox: Outbox) -> bool:
        return not self._reflex_agents.isdisjoint(outbox.owners)

    def _is_backlog(self, outbox: Outbox) -> bool:
        queue = outbox.backlog.queue
        return queue.size >= _BACKLOG.get(queue.urgency(), inf) and not self._serves_reflexes(outbox)
