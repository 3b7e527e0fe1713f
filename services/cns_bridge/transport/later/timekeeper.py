"""Keeps the bus's clock (bus/timing/clock.py), and dates packets by it.

It carries the clock over restarts, and notes each step of the wall clock.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from math import inf

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox.filenames import UNKNOWN_WAIT, Stem
from cns_bridge.bus.timing.clock import Setting, Step, steady, steady_origin
from cns_bridge.protocol.packet import Header

log = logging.getLogger(__name__)

_LEAST_STEP = 0.005
_NOTE_EVERY = 10.0
_RETRY_NOTE = 2.0
_MOST_STEPS = 200
_FILE_CLOCK_TICK = 0.05
_UNNOTICED = 3.0
_NOTED_WAIT = 0.05
_STAMP_STEP = 256  # nanoseconds, which leaves a stamp's last byte free for the mark of a `--latest` copy


class Timekeeper:
    """`next_batch` gives the number of the journal's next batch."""

    def __init__(self, home: Home, next_batch: Callable[[], int]) -> None:
        self._home, self._next_batch = home, next_batch
        kept = home.clock.setting()
        # While nobody looked, a step forward cannot be told from time passing. The bus's time never goes back.
        by_wall, by_kernel = time.time() + kept.ahead - steady(), kept.now() and kept.offset
        offset = by_kernel if by_kernel and by_wall < by_kernel + _LEAST_STEP else by_wall
        if steady() + offset < kept.reached:
            offset = kept.reached + 2 * _NOTE_EVERY - steady()  # past any stamp made since it was noted
        self.setting = Setting(steady_origin(), offset, 0.0, kept.steps)
        # A machine with no battery in its clock can boot at the time at which it was shut down.
        self.knows_the_outage = kept.origin in ("", steady_origin())
        self.set_back_by = 0.0  # while the transport was down
        self.ahead = self.setting.ahead
        self.stamps: Iterator[int] = (
            count()
        )  # the bus's time at the last `look`, in nanoseconds, and on from it
        self._first_stamp = 0
        self._stamped, self._unsaved, self._saved_at = 0.0, True, 0.0
        self.look()
        self.set_back_by = max(0.0, self.setting.ahead - kept.ahead)

    def now(self) -> float:
        return steady() + self.setting.offset

    def date(self, seen: float, changed: float) -> float:
        """When a local file came. `seen` errs by up to an idle wait; its own time, `changed`, is exact.

        That is on the wall clock, which may have been stepped about then: the latest reading that fits is taken.
        """
        if abs(changed + self.ahead - seen) <= _FILE_CLOCK_TICK:
            return seen
        setting, since, now = self.setting, seen - _UNNOTICED, self.now()
        aheads = setting.ahead_at(since), *(step.ahead for step in setting.steps if step.at > since)
        until = min(seen + _UNNOTICED, now + _FILE_CLOCK_TICK)
        written = max((changed + ahead for ahead in aheads if since < changed + ahead < until), default=seen)
        return min(written, now) if abs(written - seen) > _FILE_CLOCK_TICK else seen

    def look(self) -> bool:
        """Call it before each batch. Says whether the wall clock has been stepped."""
        now = self.now()
        ahead = now - time.time()
        if (unused := next(self.stamps)) != self._first_stamp:
            self._stamped = unused / 1e9
        self._first_stamp = max(int(now * 1e9) // _STAMP_STEP * _STAMP_STEP, unused)
        self.stamps = count(self._first_stamp, _STAMP_STEP)
        stepped = abs(ahead - self.ahead) > _LEAST_STEP and self.now() - now < _LEAST_STEP / 5
        if stepped:
            self._note_step(Step(now, self._next_batch(), ahead))
        elif self._stamped > self.setting.reached + _NOTE_EVERY:
            self._unsaved = True
        if stepped or (self._unsaved and now >= self._saved_at + _RETRY_NOTE):
            self.setting, self._saved_at, self._unsaved = self.setting._replace(reached=now), now, True
            flush = self._home.settings.flushes and bool(self.setting.steps)
            with suppress(OSError):  # a full disk need not stop the mail
                write_file(self._home.clock.path, self.setting.to_bytes(), flush=flush)
                self._unsaved = False
        return stepped

    def _note_step(self, step: Step) -> None:
        if abs(back := step.ahead - self.setting.ahead) >= 1:
            log.warning("the clock was set %s by %.0f s", "back" if back > 0 else "forward", abs(back))
        steps = [*self.setting.steps, step]
        if len(steps) > _MOST_STEPS:
            del steps[min(range(1, _MOST_STEPS), key=lambda n: abs(steps[n].ahead - steps[n - 1].ahead))]
        self.setting = self.setting._replace(steps=tuple(steps))
        self.ahead = step.ahead


class Timing:
    """When a packet's age began and when it ends, on the bus's clock. Its copies carry both in their names.

    Unless the packet was `seen` to arrive, `began` is a guess, too poor for a reflex to act on.
    """

    __slots__ = ("_clock", "_seen", "began", "deadline")

    def __init__(self, clock: Timekeeper, began: float, seen: bool = True, deadline: float = inf) -> None:
        self._clock = clock
        self.began = began
        self._seen = seen
        self.deadline = deadline

    def has_expired(self) -> bool:
        return self.deadline != inf and self.deadline <= self._clock.now()

    def without_deadline(self) -> "Timing":
        return self if self.deadline == inf else Timing(self._clock, self.began, self._seen)

    def stem(self, header: Header, latest: bool = False) -> Stem:
        """For a copy that is made now."""
        stamp = next(self._clock.stamps)
        now = stamp / 1e9
        if not self._seen:
            waited = UNKNOWN_WAIT
        else:
            waited = int((now - self.began) * 1e3) if now - self.began >= _NOTED_WAIT else 0
        ttl = None if self.deadline == inf else self.deadline - now
        return Stem.new(header.priority, stamp, header.origin_id, header.correlation_id, waited, ttl, latest)
