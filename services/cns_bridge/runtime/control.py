"""Brings a home's services up in the background, and down again."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path

from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.config import Durability
from cns_bridge.errors import HomeError
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings, settings_of

_READY_WITHIN = 120.0
_STOPPED_WITHIN = 15.0
_GIVE_UP_AFTER_ENDS = 2  # the first may be of a process that began before its fault was mended
_GIVE_UP_AFTER_FAILING = 3.0  # seconds, which span several tries


def prepare(home: Home, durability: Durability = "disk") -> Settings:
    """Makes the home if needed, checks its settings, and adds the agents that they declare."""
    home.init(durability)
    settings = settings_of(home)
    add_declared_agents(home, settings)
    return settings


def add_declared_agents(home: Home, settings: Settings) -> None:
    for name, kind in settings.reserved_names.items():
        from cns_bridge.bus.naming import reserve

        home.registry.ensure(name, reserve(home, name, kind))
    for name in (*settings.agents, *settings.models):
        home.registry.ensure(name)


def start_detached(home: Home) -> None:
    """Returns once every service is ready. Raises HomeError for any that cannot start, and leaves the rest running."""
    wanted = roster.wanted(home, settings_of(home))
    _unfinished(home).unlink(missing_ok=True)
    output = home.logs / "startup.txt"
    with output.open("wb") as stream:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", "cns_bridge", "--home", str(home.path), "up", "--quiet"],
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    deadline = time.monotonic() + _READY_WITHIN
    while supervisor.poll() is None and time.monotonic() < deadline:
        # It reports once it has the home to itself, so the services that are seen after that are its own.
        if (roster.report_of(home, roster.SUPERVISOR) or {}).get("pid") == supervisor.pid:
            break
        if all(_in_session(state.pid, supervisor.pid) for state in roster.states(home, wanted)):
            break  # a full disk takes no report
        time.sleep(0.02)
    try:
        if _await_services(home, wanted, deadline, lambda: supervisor.poll() is None):
            return
    finally:
        supervisor.returncode = 0  # it is meant to outlive this object
    cause = output.read_text(errors="replace").splitlines()[-1:] or ["the supervisor ended"]
    raise HomeError(f"the services did not start: {cause[0].removeprefix('Error: ')}; see 'cns logs'")


def is_supervised(home: Home) -> bool:
    return roster.is_alive(home, roster.SUPERVISOR)


def missing_services(home: Home, settings: Settings) -> list[roster.ServiceState]:
    states = roster.states(home, roster.wanted(home, settings))
    return [state for state in states if state.error or state.state in ("stopped", "starting")]


def await_missing(home: Home, missing: list[str]) -> None:
    """As `start_detached`, for a bus that is up but for some services. Its supervisor keeps trying them.

    Raises HomeError if there is nothing to do: none is missing, and the last start did not fail.
    """
    if not (missing or _unfinished(home).exists()):
        raise roster.already_running(home, roster.SUPERVISOR)
    if not _await_services(home, missing, time.monotonic() + _READY_WITHIN, lambda: is_supervised(home)):
        raise HomeError("the bus stopped before its services had started; see 'cns logs'")
    _unfinished(home).unlink(missing_ok=True)


def _unfinished(home: Home) -> Path:
    """Exists after a start that failed, so that the next succeeds even if the supervisor has got there first."""
    return home.run / "start.unfinished"


class _Tries:
    """Follows one service's tries to start, from now on."""

    def __init__(self, home: Home, name: str) -> None:
        self._home = home
        self._earlier = {None, roster.failed_at(home, name)}
        self._ends: set[int | None] = set()
        self._failing_since = inf

    def are_in_vain(self, service: roster.ServiceState, now: float) -> bool:
        self._ends |= {roster.failed_at(self._home, service.name)} - self._earlier
        if service.state == "failing":
            self._failing_since = min(self._failing_since, now)
            return now - self._failing_since >= _GIVE_UP_AFTER_FAILING
        return bool(service.error) and len(self._ends) >= _GIVE_UP_AFTER_ENDS


def _await_services(home: Home, names: list[str], deadline: float, is_alive: Callable[[], bool]) -> bool:
    """False if the supervisor ends first. Raises HomeError, once the others are ready, for those that fail."""
    tries = {name: _Tries(home, name) for name in names}
    while is_alive():
        now = time.monotonic()
        states = [roster.state_of(home, name) for name in names]
        # One that has just failed must show that it stays up.
        unready = [one for one in states if one.state != "running" or roster.failure_of(home, one.name)]
        if not unready:
            return True
        failed = [one for one in unready if tries[one.name].are_in_vain(one, now)]
        if failed == unready or now >= deadline:
            with suppress(OSError):
                _unfinished(home).touch()
            faults = [
                f"{one.name} did not start: {one.error or 'it was not ready in time'}." for one in unready
            ]
            advice = (
                "The other services are running. Mend that, and run 'cns up --detach' again; see 'cns logs'."
            )
            raise HomeError("\n".join([*faults, advice]))
        time.sleep(0.02)
    return False


def stop(home: Home) -> list[str]:
    """Stops the supervisor and any service that runs alone, and returns the names of what was running."""
    names = [roster.SUPERVISOR, *roster.every_name()]
    running = roster.living(home)
    for group in (names[:1], names[1:]):
        for number in (signal.SIGTERM, signal.SIGKILL):
            _signal_and_wait(home, group, number)
    roster.forget_failures(home, names)
    with suppress(OSError):
        _unfinished(home).unlink()
    return running


def _signal_and_wait(home: Home, names: list[str], number: int) -> None:
    deadline = time.monotonic() + _STOPPED_WITHIN
    signalled: set[int] = set()
    while time.monotonic() < deadline:
        alive = [state for name in names if (state := roster.state_of(home, name)).state != "stopped"]
        if not alive and not any(map(_is_running, signalled)):
            return
        for pid in {state.pid for state in alive if state.pid} - signalled:
            signalled.add(pid)
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        time.sleep(0.02)


def _is_running(pid: int) -> bool:
    """A process lets go of its lock a moment before it ends. One that has ended has no executable."""
    if LINUX:
        return os.path.exists(f"/proc/{pid}/exe")
    try:  # a signal would not tell a zombie from the living
        listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, check=False)
    except FileNotFoundError:
        return False
    return listed.stdout.strip()[:1] not in (b"", b"Z")


def _in_session(pid: int | None, session: int) -> bool:
    try:
        return pid is not None and os.getsid(pid) == session
    except ProcessLookupError:
        return False
