"""Starts, restarts and stops the services. It carries no message.

Each child watches the pipe that multiprocessing gives it to its parent, and ends when that closes, so
even a supervisor that is killed leaves no orphan.
"""

import logging
import multiprocessing
import os
import signal
import sys
import time
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError
from cns_bridge.runtime import roster
from cns_bridge.runtime.logs import start_logging
from cns_bridge.runtime.settings import settings_of
from cns_bridge.runtime.settings.operations import LogSettings

log = logging.getLogger(__name__)

_FIRST_DELAY, _LONGEST_DELAY, _HEALTHY_AFTER = 0.05, 5.0, 5.0
_STOP_GRACE = 10.0
_ORPHANS_LEAVE_WITHIN = 5.0


def restart_delay(previous: float, uptime: float) -> float:
    """Doubles while a service keeps dying young."""
    return _FIRST_DELAY if uptime >= _HEALTHY_AFTER else min(max(2 * previous, _FIRST_DELAY), _LONGEST_DELAY)


@dataclass
class _Child:
    name: str
    process: BaseProcess | None = None
    since: float = 0.0
    delay: float = 0.0


def supervise(home: Home, *, echo: bool) -> None:
    """Runs every service until SIGTERM, SIGINT or SIGHUP."""
    settings = settings_of(home)
    stop_read, stop_write = os.pipe()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGTERM:  # nohup is respected
            signal.signal(number, lambda *_: os.write(stop_write, b"."))
    with roster.sole_copy(home, roster.SUPERVISOR):
        refuse_lone_services(home)
        start_logging(home, roster.SUPERVISOR, settings.logs, echo=echo)
        children = [_Child(name) for name in roster.SERVICE_CLASSES]
        try:
            while True:
                pauses = [pause for child in children if (pause := _tend(child, home, echo)) is not None]
                sentinels = [child.process.sentinel for child in children if child.process]
                if stop_read in wait([stop_read, *sentinels], min(pauses, default=None)):
                    break
        finally:
            _stop([child.process for child in children if child.process])
            log.info("stopped")


def refuse_lone_services(home: Home) -> None:
    deadline = time.monotonic() + _ORPHANS_LEAVE_WITHIN
    while running := [state.name for state in roster.states(home) if state.state != "stopped"]:
        if time.monotonic() >= deadline:
            raise roster.already_running(home, running[0])
        time.sleep(0.05)


def _tend(child: _Child, home: Home, echo: bool) -> float | None:
    """Starts the child if that is due, else returns the seconds until it is."""
    now = time.monotonic()
    if child.process and wait([child.process.sentinel], 0):
        child.process.join()
        child.delay = restart_delay(child.delay, now - child.since)
        log.warning(
            "%s ended with code %s; restarting in %.2f s", child.name, child.process.exitcode, child.delay
        )
        child.process.close()
        child.process, child.since = None, now
    if child.process is None:
        if now < child.since + child.delay:
            return child.since + child.delay - now
        spawn = multiprocessing.get_context("spawn")
        child.process = spawn.Process(
            target=_run_child, args=(str(home.path), child.name, echo), name=child.name
        )
        child.process.start()
        child.since = now
    return None


def _stop(processes: list[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _STOP_GRACE
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        if process.is_alive():
            log.warning("%s did not stop within %.0f s, and is killed", process.name, _STOP_GRACE)
            process.kill()
            process.join()


def _run_child(home: str, name: str, echo: bool) -> None:
    from cns_bridge.runtime.runner import Runner

    parent = multiprocessing.parent_process()
    try:
        try:
            runner = Runner(Home(home), name)
        except CnsError as error:
            # cns.toml was spoilt after the start, so it cannot say how to log.
            start_logging(Home(home), name, LogSettings(), echo=False)
            log.error("cannot start: %s", error)
            raise
        runner.run(echo=echo, parent_gone=parent.join if parent else None)
    except CnsError as error:
        sys.exit(f"{name}: {error}")
