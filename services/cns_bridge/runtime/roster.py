"""Which services there are, and what each is doing on a home.

A running process holds state/run/NAME.lock, which has its pid. Once ready it writes NAME.json, and
touches that file for as long as its loop turns. NAME.failure says why the last process ended, until one has
run for a few seconds or the bus is stopped.

state/metrics/NAME.json tells Prometheus where to scrape the service. It outlives the process, so that a dead
service is seen as down instead of vanishing.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.fs.locks import is_locked, lock_file
from cns_bridge.bus.fs.losses import identity_of
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.errors import HomeError
from cns_bridge.protocol.text import one_line

if TYPE_CHECKING:
    from cns_bridge.runtime.settings import Settings

_REPORT = RecordFormat()
# Named, not imported: the runtime lies below the services.
SERVICE_CLASSES = {
    "transport": "cns_bridge.transport.service:Transport",
    "poller": "cns_bridge.poller.service:Poller",
    "escalator": "cns_bridge.escalator.service:Escalator",
    "ledger": "cns_bridge.ledger.service:Ledger",
    "guardian": "cns_bridge.guardian.service:Guardian",
    "nmi": "cns_bridge.nmi.service:Nmi",
    "pincher": "cns_bridge.pincher.service:Pincher",
}
# These run only while they are configured.
OPTIONAL = {
    "link": "cns_bridge.integrations.link.service:Link",
    "mqtt": "cns_bridge.integrations.mqtt.service:Bridge",
    "wyoming": "cns_bridge.integrations.wyoming.service:Wyoming",
    "a2a": "cns_bridge.integrations.a2a.service:A2a",
}
SUPERVISOR = "supervisor"
STALLED_AFTER = 20.0

State = Literal["running", "starting", "failing", "stalled", "stopped"]


@dataclass(frozen=True)
class ServiceState:
    name: str
    pid: int | None = None
    state: State = "stopped"
    metrics_url: str | None = None
    error: str | None = None


def every_name() -> list[str]:
    return [*SERVICE_CLASSES, *OPTIONAL]


def class_of(name: str) -> str:
    return SERVICE_CLASSES.get(name) or OPTIONAL[name]


def wanted(home: Home, settings: "Settings") -> list[str]:
    """The seven, and the optional ones that are configured."""
    from cns_bridge.bus.peers import has_peers

    link = ["link"] if has_peers(home) else []
    return [*SERVICE_CLASSES, *link, *settings.bridges]


def report_of(home: Home, name: str) -> dict[str, Any] | None:
    """What the process that last took the name has reported, if it has."""
    with suppress(OSError, ValueError):
        reported = _REPORT.read(home.run / f"{name}.json")
        if reported["pid"] == int((home.run / f"{name}.lock").read_bytes()):
            return reported
    return None


def state_of(home: Home, name: str) -> ServiceState:
    lock, report = home.run / f"{name}.lock", home.run / f"{name}.json"
    if not is_locked(lock):
        return ServiceState(name, error=failure_of(home, name))
    pid = None
    with suppress(OSError, ValueError):
        pid = int(lock.read_bytes())
        if reported := report_of(home, name):
            stalled = time.time() - report.stat().st_mtime > STALLED_AFTER
            state: State = "failing" if reported["error"] else "stalled" if stalled else "running"
            return ServiceState(name, pid, state, reported["metrics_url"], reported["error"])
    return ServiceState(name, pid, "starting", error=failure_of(home, name))


def is_alive(home: Home, name: str) -> bool:
    """Whether a process holds the name, ready or not."""
    return is_locked(home.run / f"{name}.lock")


def living(home: Home) -> list[str]:
    return [name for name in (SUPERVISOR, *every_name()) if is_alive(home, name)]


def failure_of(home: Home, name: str) -> str | None:
    with suppress(OSError):
        return os.fsdecode((home.run / f"{name}.failure").read_bytes())
    return None


def failed_at(home: Home, name: str) -> int | None:
    """Differs for each failure that is noted."""
    with suppress(OSError):
        return (home.run / f"{name}.failure").stat().st_mtime_ns
    return None


def note_failure(home: Home, name: str, why: str) -> None:
    with suppress(OSError):  # on a full disk, the log is all that there is
        write_file(home.run / f"{name}.failure", one_line(why, 2000).encode(errors="replace"), flush=False)


def forget_failures(home: Home, names: Iterable[str]) -> None:
    for name in names:
        with suppress(OSError):
            (home.run / f"{name}.failure").unlink()


def states(home: Home, expected: Iterable[str] = SERVICE_CLASSES) -> list[ServiceState]:
    """Of those in `expected`, such as the `wanted`, and of any other that runs."""
    found, listed = (state_of(home, name) for name in every_name()), set(expected)
    return [state for state in found if state.name in listed or state.state != "stopped"]


class Hold:
    """A process's hold on its name. Without it, nobody can see the process or stop it."""

    def __init__(self, home: Home, name: str) -> None:
        self._home, self._lock = home.path, home.run / f"{name}.lock"
        self._identities = identity_of(self._home), identity_of(self._lock)

    def why_lost(self) -> str | None:
        try:
            if identity_of(self._lock) == self._identities[1]:
                return None
            home = identity_of(self._home)
        except OSError:  # a disk that fails to answer may yet be there
            return None
        if home == self._identities[0]:
            return f"the home {self._home} has lost {self._lock.relative_to(self._home)}: it was deleted or moved"
        return f"the home {self._home} was {'replaced' if home else 'deleted or moved'}"


@contextmanager
def sole_copy(home: Home, name: str) -> Iterator[Hold]:
    """Holds the name on this home, or raises HomeError if a copy is running."""
    with ExitStack() as stack:
        try:
            fd = stack.enter_context(lock_file(home.run / f"{name}.lock", 1.0))
        except BlockingIOError:
            raise already_running(home, name) from None
        os.pwrite(fd, b"%-10d\n" % os.getpid(), 0)  # in place, so that it works on a full disk
        hold = Hold(home, name)
        try:
            yield hold
        finally:
            if not hold.why_lost():
                (home.run / f"{name}.json").unlink(missing_ok=True)
            os.pwrite(fd, b" " * 10, 0)


def already_running(home: Home, name: str) -> HomeError:
    what = "the bus" if name == SUPERVISOR else name
    return HomeError(
        f"{what} is already running on {home.path} (pid {state_of(home, name).pid}); stop it with 'cns down'"
    )


def report(
    home: Home, name: str, metrics_url: str | None, error: str | None = None, reload: Any = None
) -> None:
    """`reload` is the answer to the last request for one."""
    import multiprocessing  # a command only reads reports, and need not pay for this

    content = {"pid": os.getpid(), "metrics_url": metrics_url, "error": error, "reload": reload}
    content["supervised"] = multiprocessing.parent_process() is not None
    _REPORT.write(home.run / f"{name}.json", content, flush=False)


def publish(home: Home, name: str, metrics_url: str) -> None:
    """Writes the service's target in Prometheus's file_sd format."""
    # Left alone, `instance` would be the address, and every new port would begin new series.
    labels = {"service": name, "instance": name, "__meta_cns_version": "1"}
    content = [{"targets": [urlsplit(metrics_url).netloc], "labels": labels}]
    write_file(home.state_of("metrics") / f"{name}.json", json.dumps(content).encode())


def withdraw(home: Home, name: str) -> None:
    """Takes a service off Prometheus's list, so that it does not count as down."""
    (home.state / "metrics" / f"{name}.json").unlink(missing_ok=True)


def touch(home: Home, name: str) -> None:
    os.utime(f"{home.run}/{name}.json")
