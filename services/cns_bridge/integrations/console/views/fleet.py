"""Fleet: services, agents, pools and links, with pictures of the last minutes."""

import time
from typing import Any

from cns_bridge.bus.presence import instances
from cns_bridge.guardian.mood.dials import DEFAULT_DIALS
from cns_bridge.integrations.console import drawing
from cns_bridge.integrations.console.views.common import Fields, paged
from cns_bridge.integrations.console.watching.recent import WINDOW
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.integrations.mqtt import state as mqtt
from cns_bridge.operating.figures import BUDGET_SECONDS

_SMOOTHED_OVER = 5  # seconds
_STUCK_SHOWN = 8


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    fleet, traffic, measured = watch.fleet.value, watch.traffic.value, watch.meters.value
    wanted, start = query["name"].strip().lower(), time.time() - WINDOW
    agents = paged([one for one in fleet.agents if wanted in one.name] if wanted else fleet.agents, query)
    steps = (traffic.rate[at : at + _SMOOTHED_OVER] for at in range(0, len(traffic.rate), _SMOOTHED_OVER))
    rate = [(step[0][0], sum(count for _, count in step) / len(step)) for step in steps] or [(0, 0)]
    bridge = watch.settings.value.mqtt
    return {
        "services": watch.services.value,
        "fleet": fleet,
        "stuck": list(fleet.stuck.items())[:_STUCK_SHOWN],
        "agents": agents,
        "profiles": {one.name: instances.profile(watch.home.path, one.name) for one in agents["rows"]},
        "mqtt": bridge and (mqtt.trouble(watch.home) or "connected"),
        "talk": drawing.talk(traffic.talk),
        "rate": {"now": rate[-1][1], "peak": max(y for _, y in rate), "line": drawing.line(rate)},
        "latency": {
            service: [
                (round(100 * (at - start) / WINDOW, 1), drawing.latency_height(took)) for at, took in points
            ]
            for service, points in measured.latency.items()
        },
        "budget": {"ms": round(BUDGET_SECONDS * 1000), "y": drawing.latency_height(BUDGET_SECONDS)},
        "reflexes": measured.since_start,
        "disk": watch.disk.value,
        "mood": watch.mood.value,
        "dials": DEFAULT_DIALS,
    }
