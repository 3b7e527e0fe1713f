"""Which services there are, and what each is doing on a home.

A running process holds state/run/NAME.lock, which has its pid. Once ready it writes NAME.json, and
touches that file for as long as its loop turns.

state/metrics/NAME.json tells Prometheus where to scrape the service. It outlives the process, so that a dead
service is seen as down instead of vanishing.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.fs.locks import is_locked, lock_file
from cns_bridge.bus.home import Home
from cns_bridge.errors import HomeError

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


def state_of(home: Home, name: str) -> ServiceState:
    lock, report = home.run / f"{name}.lock", home.run / f"{name}.json"
    if not is_locked(lock):
        return ServiceState(name)
    pid = None
    with suppress(OSError, ValueError):
        pid = int(lock.read_bytes())
        reported = json.loads(report.read_bytes())
        if reported["pid"] == pid:
            stalled = time.time() - report.stat().st_mtime > STALLED_AFTER
            state: State = "failing" if reported["error"] else "stalled" if stalled else "running"
            return ServiceState(name, pid, state, reported["metrics_url"], reported["error"])
    return ServiceState(name, pid, "starting")


def states(home: Home) -> list[ServiceState]:
    return [state_of(home, name) for name in SERVICE_CLASSES]


@contextmanager
def sole_copy(home: Home, name: str, patience: float = 1.0) -> Iterator[None]:
    """Holds the name on this home, or raises HomeError if a copy is running."""
    with ExitStack() as stack:
        try:
            fd = stack.enter_context(lock_file(home.run / f"{name}.lock", patience))
        except BlockingIOError:
            raise already_running(home, name) from None
        os.pwrite(fd, b"%-10d\n" % os.getpid(), 0)  # in place, so that it works on a full disk
        try:
            yield
        finally:
            (home.run / f"{name}.json").unlink(missing_ok=True)
            os.pwrite(fd, b" " * 10, 0)


def already_running(home: Home, name: str) -> HomeError:
    what = "the bus" if name == SUPERVISOR else name
    return HomeError(
        f"{what} is already running on {home.path} (pid {state_of(home, name).pid}); stop it with 'cns down'"
    )


def report(home: Home, name: str, metrics_url: str | None, error: str | None = None) -> None:
    content = {"version": 1, "pid": os.getpid(), "metrics_url": metrics_url, "error": error}
    write_file(home.run / f"{name}.json", json.dumps(content).encode(), flush=False)


def publish(home: Home, name: str, metrics_url: str) -> None:
    """Writes the service's target in Prometheus's file_sd format."""
    # Left alone, `instance` would be the address, and every new port would begin new series.
    labels = {"service": name, "instance": name, "__meta_cns_version": "1"}
    content = [{"targets": [urlsplit(metrics_url).netloc], "labels": labels}]
    write_file(home.state_of("metrics") / f"{name}.json", json.dumps(content).encode())


def touch(home: Home, name: str) -> None:
    os.utime(f"{home.run}/{name}.json")
