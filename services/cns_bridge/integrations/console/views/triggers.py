"""Triggers: how each stands, its last reading and last fire, and why that reading did not fire it."""

import time
from typing import Any

from cns_bridge.integrations.console.views.common import Fields, paged
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating.services import is_running
from cns_bridge.protocol.topics import matches

# Asking pincher is traffic, so it is seldom done while nothing happens.
_ASK_EVERY, _ASK_IF_QUIET = 3.0, 15.0


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    declared, trouble = watch.settings.value.triggers, None
    if not is_running(watch.home):
        trouble = "The bus is down, so no trigger fires."
    elif not is_running(watch.home, "pincher"):
        trouble = "pincher is not running, so no trigger fires."
    elif declared or watch.triggers.value != []:
        trouble = watch.triggers.freshen(_ASK_EVERY if _may_have_changed(watch) else _ASK_IF_QUIET)
    running = watch.triggers.value
    wanted = query["name"].strip().lower()
    found = [one for one in running or () if wanted in f"{one['name']} {one['topic']}".lower()]
    found.sort(key=lambda one: not one["fault"])
    return {
        "triggers": paged(found, query),
        "declared": declared,
        "not_loaded": [] if running is None else sorted(declared.keys() - {one["name"] for one in running}),
        "trouble": trouble,
        "answered_at": watch.triggers.answered_at,
    }


def _may_have_changed(watch: Watch) -> bool:
    triggers, since = watch.triggers.value or [], watch.triggers.answered_at
    if {one["name"] for one in triggers} != watch.settings.value.triggers.keys():
        return True
    heard = [topic for topic, reading in watch.traffic.value.readings.items() if reading.time > since]
    return any(
        one["state"] == "holding"
        or (one["then_at"] and one["then_at"] < time.time())
        or any(matches(one["topic"], topic) for topic in heard)
        for one in triggers
    )
