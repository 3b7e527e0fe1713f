"""Topics: last values and ages, with a plot of each number. Those that have gone silent come first."""

from contextlib import closing
from math import inf
from typing import Any

from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.integrations.console import drawing
from cns_bridge.integrations.console.views.common import Fields, paged
from cns_bridge.integrations.console.watching.recent import Reading, Series, numbers_in
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating.wording import gist


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    wanted, readings = query["name"].strip().lower(), watch.traffic.value.readings
    found = [one for one in watch.topics.value if wanted in one["topic"].lower()]
    page = paged(sorted(found, key=lambda one: not one["silent"]), query)
    kept: dict[str, Reading | None] = {}
    # A snapshot reads the end of the journal, which in a flood is dear.
    if unheard := [
        one["topic"] for one in page["rows"] if one["age"] is not None and one["topic"] not in readings
    ]:
        with closing(TopicStore.snapshot(watch.home)) as store:
            kept = {topic: _last(store, topic, watch.home.clock.now()) for topic in unheard}
    page["rows"] = [_shown(one, readings.get(one["topic"]) or kept.get(one["topic"])) for one in page["rows"]]
    return {"topics": page}


def _last(store: TopicStore, topic: str, now: float) -> Reading | None:
    if not (kept := store.last(topic, now)):
        return None
    packet = kept.replay(now)
    series: dict[str, Series] = {name: [(kept.time, value)] for name, value in numbers_in(packet).items()}
    return Reading(gist(packet, 200), kept.time, series)


def _shown(topic: dict[str, Any], reading: Reading | None) -> dict[str, Any]:
    series = sorted(reading.series.items()) if reading else []
    plots = [_plot(topic, name, points) for name, points in series]
    has_number = any(plot["last"] is not None for plot in plots)
    return {**topic, "value": reading and reading.text, "plots": plots, "has_number": has_number}


def _plot(topic: dict[str, Any], name: str, points: Series) -> dict[str, Any]:
    values = [value for _, value in points if value is not None]
    silent_after = topic["silent_after"] or inf
    silence = topic["age"] if (topic["age"] or 0.0) > silent_after else 0.0
    return {
        "name": name,
        "last": points[-1][1],
        "low": min(values),
        "high": max(values),
        "seconds": points[-1][0] - points[0][0],
        **drawing.broken_line(points, silent_after, silence),
    }
