"""How each link stands, for `link list`, `status` and `doctor`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.peers import Peers, masked
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.errors import CnsError
from cns_bridge.integrations.bridging.state import StateFile

_FORMAT = RecordFormat(dict)  # version 2 adds fields that have defaults
# up: the far link answers. stalled: it does, but mail does not move. waiting: only the broker answers.
# down: neither does. stopped: `link` is not running.
Standing = Literal["up", "stalled", "waiting", "down", "stopped"]


@dataclass(frozen=True)
class Report:
    """`agents` are those that the peer exported when it was last heard, each with whether it was online.

    `twin` says that two buses run under the name of either. `far_instance` is the one that gets the mail.
    """

    state: Standing = "down"
    error: str | None = "connecting"
    round_trip_seconds: float | None = None
    agents: dict[str, bool] = field(default_factory=dict)
    twin: bool = False
    far_instance: str | None = None


@dataclass(frozen=True)
class LinkState:
    """`lag_seconds` is the age of the oldest packet in the `backlog`. `agents` have their full names."""

    name: str
    state: Standing
    error: str | None
    backlog: int = 0
    lag_seconds: float = 0.0
    round_trip_seconds: float | None = None
    agents: dict[str, bool] = field(default_factory=dict)
    own_name: str | None = None
    urls: list[str] = field(default_factory=list)
    exports: list[str] = field(default_factory=list)
    topics: list[str] = field(default_factory=list)
    rotating: bool = False
    twin: bool = False


def state_file(home: Home, name: str) -> StateFile[Report]:
    return StateFile(home, "link", name, Report, _FORMAT)


def parts_folder(home: Home, peer: str) -> Path:
    return home.state / "link" / f"{peer}.parts"


def link_states(home: Home) -> list[LinkState]:
    return [link_state(home, name) for name in Peers(home).names()]


def link_state(home: Home, name: str) -> LinkState:
    peers, file = Peers(home), state_file(home, name)
    report = file.read()
    try:
        peer, mailbox = peers.get(name), mailbox_state(home, home.registry.get(name), home.clock.now(), 0)
    except CnsError as error:
        return LinkState(name, "down", str(error))
    if not file.is_current:
        report = Report("stopped", "link is not running; run 'cns up' or 'cns reload'", None, report.agents)
    return LinkState(
        name,
        report.state,
        report.error,
        mailbox.waiting,
        mailbox.oldest_seconds or 0.0,
        report.round_trip_seconds,
        {f"{name}.{agent}": online and report.state == "up" for agent, online in report.agents.items()},
        peer.own_name,
        list(map(masked, peer.urls)),
        peer.exports,
        peer.topics,
        peers.key(name).old.path.exists(),
        report.twin,
    )
