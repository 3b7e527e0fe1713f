"""What the metrics pages of nmi and pincher say: reflex latency, and whether a confirmation is open."""

import time
from collections import deque
from dataclasses import dataclass, field

from prometheus_client.samples import Sample

from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.confirm import Confirmation
from cns_bridge.integrations.console.watching.recent import WINDOW, Points
from cns_bridge.operating.figures import latency, samples
from cns_bridge.operating.services import is_running
from cns_bridge.runtime import roster

_BUCKETS, _OPEN, _ENDED = (
    "cns_reflex_latency_seconds_bucket",
    "cns_confirmations_open",
    "cns_confirmations_total",
)
_OFF_THE_SCALE = 30.0


@dataclass(frozen=True)
class Measured:
    """`latency` has, for nmi and for pincher, the 99th percentile of each interval that had a reflex."""

    latency: dict[str, Points] = field(default_factory=dict)
    since_start: dict[str, int] | None = None
    confirmations: list[Confirmation] = field(default_factory=list)


class Meters:
    def __init__(self, human: BusAgent) -> None:
        self._human = human
        self._points = {name: deque[tuple[float, float]](maxlen=WINDOW) for name in ("pincher", "nmi")}
        self._before: dict[str, tuple[int | None, list[Sample]]] = {}
        self._asked_at: object = None
        self._confirmations: list[Confirmation] = []

    def read(self, in_inbox: int) -> Measured:
        """`in_inbox` counts the open requests to confirm that the inbox shows.

        nmi is asked only if it has others, and only once for each change, since asking is traffic.
        """
        home, now = self._human.home, time.time()
        for name, points in self._points.items():
            state = roster.state_of(home, name)
            found = samples(state, _BUCKETS, _OPEN, _ENDED)
            if buckets := [one for one in found if one.name == _BUCKETS]:
                pid, before = self._before.get(name, (None, []))
                self._before[name] = state.pid, buckets
                pairs = zip(buckets, before, strict=True) if pid == state.pid else ()
                fresh = latency([new._replace(value=new.value - old.value) for new, old in pairs])
                if fresh and fresh["count"]:
                    points.append((now, fresh["p99_within"] or _OFF_THE_SCALE))
        standing = state.pid, [one.value for one in found if one.name != _BUCKETS]  # nmi comes last
        if sum(one.value for one in found if one.name == _OPEN) <= in_inbox or not is_running(home):
            self._asked_at, self._confirmations = None, []
        elif standing != self._asked_at:
            self._confirmations, self._asked_at = self._human.confirmations(timeout=10), standing
        recent = {name: [one for one in all if one[0] > now - WINDOW] for name, all in self._points.items()}
        return Measured(recent, latency(buckets), self._confirmations)
