"""The metrics of jobs. Open ones are counted only when the page is asked for, a slice at a time."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

from cns_bridge.contracts.jobs import State
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.transport.jobs.index import Entry
from cns_bridge.transport.upkeep.chores import Chore

_SLICE = 0.002
_PATIENCE = 0.5  # seconds that a scrape waits for the count, before it takes the last one
_OPEN = [state for state in State if state.is_open]

# Each open job's state and start. It may yield None, to let mail through.
Census = Iterator[tuple[State, float] | None]


class JobMeters:
    """`wake` ends the transport's wait, from any thread."""

    def __init__(self, metrics: Metrics, census: Callable[[], Census], wake: Callable[[], None]) -> None:
        self._census, self._wake = census, wake
        ended = [state for state in State if not state.is_open]
        self._jobs_ended = metrics.counters("jobs_ended_total", "Jobs that have ended.", "state", ended)
        self._steps_ended = metrics.counters(
            "job_steps_total", "Tries of steps that have ended.", "state", ended
        )
        self._open, self._oldest = Counter[State](), 0.0
        self._counted = threading.Event()
        self._counted.set()
        self._counting: Iterator[None] | None = None
        self.chore = Chore(self._advance)
        descriptions = {f"jobs_{state}": f"Jobs in the state {state}." for state in _OPEN}
        metrics.sampled(
            {**descriptions, "oldest_job_seconds": "The age of the oldest open job."}, self._sample
        )

    def note_end(self, entry: Entry) -> None:
        if entry.outcome:
            (self._steps_ended if entry.parent else self._jobs_ended)[entry.outcome].inc()

    def _sample(self) -> dict[str, float]:
        """On the server's thread."""
        self._counted.clear()
        self.chore.hasten()
        self._wake()
        self._counted.wait(_PATIENCE)
        counts: dict[str, float] = {f"jobs_{state}": self._open[state] for state in _OPEN}
        return {**counts, "oldest_job_seconds": self._oldest}

    def _advance(self) -> float | None:
        if self._counted.is_set():
            return None
        self._counting = self._counting or self._count()
        until = time.monotonic() + _SLICE
        for _ in self._counting:
            if time.monotonic() >= until:
                return 0.0
        self._counting = None
        self._counted.set()
        return None

    def _count(self) -> Iterator[None]:
        counts, now = Counter[State](), time.time()
        earliest = now
        for found in self._census():
            if found:
                counts[found[0]] += 1
                earliest = min(earliest, found[1])
            yield None
        self._open, self._oldest = counts, now - earliest
