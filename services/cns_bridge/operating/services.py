"""Whether a service runs, and what to do if not."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError

if TYPE_CHECKING:
    from cns_bridge.runtime.roster import ServiceState


def is_running(home: Home, service: str = "transport") -> bool:
    """A host that joined cannot tell, and assumes so."""
    return is_locked(home.run / f"{service}.lock") or home.is_joined


def wait_for_transport(home: Home, is_pending: Callable[[], object], seconds: float) -> None:
    """Returns once it has done what was pending, or is not running, or has taken that long."""
    deadline = time.monotonic() + seconds
    while is_running(home) and is_pending() and time.monotonic() < deadline:
        time.sleep(0.01)


def require_pincher(home: Home) -> None:
    if not is_running(home):
        raise CnsError("the bus is not running, and pincher needs it; start it with 'cns up --detach'")
    if not is_running(home, "pincher"):
        raise CnsError("pincher is not running; start it with 'cns up --detach'")


class Ailment(NamedTuple):
    """Services that are in one bad `state`. `command` is the next step. With `is_down`, no mail moves."""

    names: list[str]
    state: str
    error: str | None
    command: str
    is_down: bool


def ailments(states: "list[ServiceState]") -> list[Ailment]:
    """Starting is advised only for a service that has not failed, since it would fail again."""
    groups: dict[tuple[str, str | None], list[str]] = {}
    for one in states:
        if one.state != "running":
            groups.setdefault((one.state, one.error), []).append(one.name)
    found = []
    for (state, error), names in groups.items():
        if error or state != "stopped":
            command = f"cns logs {names[0]}" if len(names) == 1 else "cns logs"
        else:
            command = "cns up --detach"
        is_down = "transport" in names and (state != "starting" or bool(error))
        found.append(Ailment(names, state, error, command, is_down))
    return found
