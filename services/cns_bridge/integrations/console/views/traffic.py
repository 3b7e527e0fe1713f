"""Traffic: the newest of the history that matches."""

from typing import Any

from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views.common import Fields, history
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.ledger import queries, tracing
from cns_bridge.protocol.enums import Intent

_SHOWN, _SCANNED = 50, 5000
_KINDS = [*map(str, Intent), "bounce", "cancellation", "refused", "replay"]


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    agent, problem, found, scanned = query["agent"].strip(), None, [], None
    wanted = queries.Filter(
        query["q"],
        agent and watch.home.resolve(agent),
        query["kind"],
        thread=query["thread"].strip(),
        topic=query["topic"].strip(),
        scan=None if query["all"] else _SCANNED,
    )
    with history(watch) as db:
        try:
            found = queries.search(db, wanted, _SHOWN + 1, query["before"])
            if len(found) <= _SHOWN and wanted.needs_scan():
                scanned = wanted.scan
        except CnsError as error:  # the form must stay, with what was typed
            problem = str(error)
    return {
        "nodes": [{**tracing.describe(node), "moment": node.time} for node in found[:_SHOWN]],
        "has_older": len(found) > _SHOWN,
        "filters": {name: query[name] for name in ("q", "agent", "kind", "topic", "thread")},
        "kinds": _KINDS,
        "scanned": scanned,
        "problem": problem,
    }
