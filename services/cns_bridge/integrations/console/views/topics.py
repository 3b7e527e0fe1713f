"""Topics: last values and ages, with a plot of each number."""

from contextlib import closing
from typing import Any

from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.integrations.console import drawing
from cns_bridge.integrations.console.views.common import Fields, paged
from cns_bridge.integrations.console.watching.recent import Reading, numbers_in
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating.wording import gist


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    wanted, readings = query["name"].strip().lower(), watch.traffic.value.readings
    page = paged([one for one in watch.topics.value if wanted in one["topic"].lower()], query)
    with closing(TopicStore.snapshot(watch.home)) as store:
        page["rows"] = [
            _shown(one, readings.get(one["topic"]) or _last(store, one["topic"], watch.home.clock.now()))
            for one in page["rows"]
        ]
    return {"topics": page}


def _last(store: TopicStore, topic: str, now: float) -> Reading | None:
    if not (kept := store.last(topic, now)):
        return None
    packet = kept.replay(now)
    series = {name: [(kept.time, value)] for name, value in numbers_in(packet).items()}
    return Reading(gist(packet, 200), kept.time, series)


def _shown(topic: dict[str, Any], reading: Reading | None) -> dict[str, Any]:
    plots = [
        {
            "name": name,
            "last": points[-1][1],
            "low": min(value for _, value in points),
            "high": max(value for _, value in points),
            "seconds": points[-1][0] - points[0][0],
            "line": drawing.line(points),
        }
        for name, points in sorted(reading.series.items() if reading else ())
    ]
    return {**topic, "value": reading and reading.text, "plots": plots}
