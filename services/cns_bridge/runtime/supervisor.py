"""Starts, restarts and stops the services. It carries no message.

Each child watches the pipe that multiprocessing gives it to its parent, and ends when that closes, so
even a supervisor that is killed leaves no orphan. A service that was started alone is left in peace, and
is taken over when it ends.
"""

import logging
import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from math import inf
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError, HomeError
from cns_bridge.runtime import roster
from cns_bridge.runtime.logs import adjust_logging, start_logging
from cns_bridge.runtime.reloads.requests import LOOK_EVERY, LiveSettings
from cns_bridge.runtime.settings import Settings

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
    is_wanted: bool = False
    failure: str | None = None
    failed_at: int | None = None


def supervise(home: Home, *, echo: bool) -> None:
    """Runs every wanted service until SIGTERM, SIGINT or SIGHUP. Raises HomeError if the home goes away."""
    live = LiveSettings(home)
    stop_read, stop_write = os.pipe()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGTERM:  # nohup is respected
            signal.signal(number, lambda *_: os.write(stop_write, b"."))
    with roster.sole_copy(home, roster.SUPERVISOR) as hold:
        _await_orphans(home)
        wanted = roster.wanted(home, live.settings)
        if all(roster.is_alive(home, name) for name in wanted):
            raise roster.already_running(home, wanted[0])
        start_logging(home, roster.SUPERVISOR, live.settings.logs, echo=echo)
        roster.forget_failures(home, roster.every_name())
        children = [_Child(name) for name in roster.every_name()]
        choose = partial(_choose, children, home)
        choose(live.settings)
        reported = None
        try:
            while not (why := hold.why_lost()):
                live.follow(choose)
                if live.answer != reported:
                    with suppress(OSError):
                        roster.report(home, roster.SUPERVISOR, None, None, asdict(live.answer))
                        reported = live.answer
                pauses = [_tend(child, home, live.settings, echo) for child in children]
                sentinels = [child.process.sentinel for child in children if child.process]
                if stop_read in wait([stop_read, *sentinels], min(LOOK_EVERY, *pauses)):
                    return
            log.error("stopping: %s", why)
            raise HomeError(why)
        finally:
            _stop([child.process for child in children if child.process])
            if not hold.why_lost():
                roster.forget_failures(home, roster.every_name())
            log.info("stopped")


def _await_orphans(home: Home) -> None:
    """The children of a supervisor that was killed are about to end, and must not pass for running."""
    deadline = time.monotonic() + _ORPHANS_LEAVE_WITHIN
    for name in roster.every_name():
        while _is_orphan(home, name):
            if time.monotonic() >= deadline:
                raise roster.already_running(home, name)
            time.sleep(0.05)


def _is_orphan(home: Home, name: str) -> bool:
    report = roster.report_of(home, name) or {}
    return bool(report.get("supervised")) and roster.is_alive(home, name)


def _choose(children: list[_Child], home: Home, settings: Settings) -> None:
    """A child that is no longer wanted ends by itself, when it gets the same request."""
    adjust_logging(settings.logs)
    wanted = roster.wanted(home, settings)
    for child in children:
        child.is_wanted = child.name in wanted
        if not child.is_wanted:
            roster.withdraw(home, child.name)


def _tend(child: _Child, home: Home, settings: Settings, echo: bool) -> float:
    """Starts the child if that is due, and returns the seconds until it next is."""
    now = time.monotonic()
    if child.process and wait([child.process.sentinel], 0):
        child.process.join()
        child.delay = restart_delay(child.delay, now - child.since)
        if child.is_wanted:
            _report_end(child, child.process.exitcode, home, echo)
        child.process.close()
        child.process, child.since = None, now
    if child.process is None and child.is_wanted:
        if now < child.since + child.delay:
            return child.since + child.delay - now
        if roster.is_alive(home, child.name):  # it runs alone
            return inf
        spawn = multiprocessing.get_context("spawn")
        child.process = spawn.Process(
            target=_run_child, args=(str(home.path), child.name, settings, echo), name=child.name
        )
        child.process.start()
        child.since = now
    return inf


def _report_end(child: _Child, code: int | None, home: Home, echo: bool) -> None:
    log.warning("%s ended with code %s; restarting in %.2f s", child.name, code, child.delay)
    failure = roster.failure_of(home, child.name)
    if code and roster.failed_at(home, child.name) in (None, child.failed_at):  # it gave no reason
        roster.note_failure(home, child.name, f"it ended with code {code}")
    elif failure and failure != child.failure:  # once, since a detached supervisor's output is not rotated
        log.error("%s cannot run: %s", child.name, failure)
        if not echo:
            with suppress(OSError):
                print(f"{child.name} cannot run: {failure}", file=sys.stderr, flush=True)
    child.failure, child.failed_at = failure, roster.failed_at(home, child.name)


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


def _run_child(home: str, name: str, settings: Settings, echo: bool) -> None:
    from cns_bridge.runtime.runner import Runner

    parent = multiprocessing.parent_process()
    try:
        Runner(Home(home), name, settings).run(echo=echo, parent_gone=parent.join if parent else None)
    except Exception as error:
        if roster.failure_of(Home(home), name):  # the supervisor reports it
            sys.exit(1)
        if isinstance(error, CnsError):
            sys.exit(f"{name}: {error}")
        raise
