"""How far back each follower of the journal still needs it. The transport prunes only behind them all."""

import json

from cns_bridge.bus.folder import write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.frames import Cursor


def publish(home: Home, name: str, cursor: Cursor) -> None:
    """`cursor` is the oldest place that the follower would read again after a restart."""
    position = {"version": 1, "segment": cursor.segment, "number": cursor.number}
    write_file(home.state_of("followers") / f"{name}.json", json.dumps(position).encode(), flush=False)
