"""Traffic: the newest of the history that matches. A paused list is one whose address names its newest entry."""

from typing import Any

from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views.common import Fields, address, history
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.ledger import queries, tracing
from cns_bridge.operating import searching
from cns_bridge.protocol.enums import Intent

_SHOWN, _SCANNED = 50, 5000
_BEFORE_ALL = "-"  # the id of no node
_KINDS = [*map(str, Intent), "bounce", "cancellation", "refused", "replay"]


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    agent = query["agent"].strip()
    wanted = queries.Filter(
        query["q"],
        agent and watch.home.resolve(agent),
        query["kind"],
        thread=query["thread"].strip(),
        topic=query["topic"].strip(),
        scan=None if query["all"] else _SCANNED,
    )
    found, problem = searching.Results([]), None
    with history(watch) as db:
        try:
            found = searching.search(db, watch.dead.value, wanted, _SHOWN + 1, query["before"], query["upto"])
        except CnsError as error:  # the form must stay, with what was typed
            problem = str(error)
        newest = found.nodes[:1] or queries.search(db, queries.Filter(), 1)
    is_all, is_paused = len(found.nodes) <= _SHOWN and not problem, bool(query["upto"])
    filters = {name: query[name] for name in ("q", "agent", "kind", "topic", "thread")}
    upto = "" if is_paused else newest[0].id if newest else _BEFORE_ALL
    return {
        "nodes": [{**tracing.describe(node), "moment": node.time} for node in found.nodes[:_SHOWN]],
        "has_older": len(found.nodes) > _SHOWN,
        "filters": filters,
        "kept": {**filters, "all": query["all"], "upto": query["upto"]},
        "is_paused": is_paused,
        "toggled": address("/traffic", **filters, all=query["all"], before=query["before"], upto=upto),
        "kinds": _KINDS,
        "scanned": wanted.scan if is_all and wanted.needs_scan() else None,
        "unread": found.unread,
        "not_searched": [] if found.nodes or problem else searching.not_searched(watch.home, wanted),
        "problem": problem,
    }
