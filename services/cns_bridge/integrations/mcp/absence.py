"""What a tool's result says of a recipient that is not there."""

import time
from datetime import datetime
from typing import Any

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.presence import instances, online
from cns_bridge.protocol.names import HUMAN
from cns_bridge.runtime.settings.agents import PollerSettings


def of(home: Home, to: str) -> dict[str, Any]:
    """Nothing if it is online, or if this host cannot tell. A person is never said to be offline."""
    name = home.resolve(to)
    if home.is_joined or name == HUMAN or not (home.registry.has(name) and home.registry.is_local(name)):
        return {}
    if online.is_online(
        home, name, Place(home.registry.get(name).inbox), time.time(), PollerSettings().presence_seconds
    ):
        return {}
    seen = max(
        filter(None, [instances.last_alive(home.path, name), online.last_seen(home, name)]), default=None
    )
    since = datetime.fromtimestamp(seen).astimezone().isoformat(timespec="seconds") if seen else None
    state = f"has been offline since {since}" if since else "is offline, and it is not known since when"
    return {"offline": True, "since": since, "note": f"{name} {state}. The mail waits in its inbox."}
