"""Brings a home's services up in the background, and down again."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.config import Durability
from cns_bridge.errors import HomeError
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings, settings_of

_READY_WITHIN = 120.0
_STOPPED_WITHIN = 15.0
_GIVE_UP_AFTER_STARTS = 4


def prepare(home: Home, durability: Durability = "disk") -> Settings:
    """Makes the home if needed, checks its settings, and adds the agents that they declare."""
    home.init(durability)
    settings = settings_of(home)
    add_declared_agents(home, settings)
    return settings


def add_declared_agents(home: Home, settings: Settings) -> None:
    if settings.mqtt:
        from cns_bridge.bus.naming import reserve

        home.registry.ensure("mqtt", reserve(home, "mqtt", "bridge"))
    for name in (*settings.agents, *settings.models):
        home.registry.ensure(name)


def start_detached(home: Home) -> None:
    """Returns once every service is ready. If one cannot start, stops them all and raises HomeError."""
    if roster.state_of(home, roster.SUPERVISOR).state != "stopped":
        raise roster.already_running(home, roster.SUPERVISOR)
    wanted = roster.wanted(home, settings_of(home))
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
        states = roster.states(home, wanted)
        ours = roster.state_of(home, roster.SUPERVISOR).pid == supervisor.pid
        if ours and all(
            state.state == "running" and _in_session(state.pid, supervisor.pid) for state in states
        ):
            supervisor.returncode = 0  # it is meant to outlive this object
            return
        said = output.read_text(errors="replace").splitlines()
        if said and said.count(said[-1]) >= _GIVE_UP_AFTER_STARTS:
            break
        time.sleep(0.02)
    faults = [f"{state.name} is {state.state}: {state.error}" for state in roster.states(home) if state.error]
    supervisor.terminate()
    supervisor.wait()
    cause = faults or output.read_text(errors="replace").splitlines()[-1:] or ["they were not ready in time"]
    raise HomeError(f"the services did not start: {cause[0].removeprefix('Error: ')}; see 'cns logs'")


def stop(home: Home) -> list[str]:
    """Stops the supervisor and any service that runs alone, and returns the names of what was running."""
    names = [roster.SUPERVISOR, *roster.every_name()]
    running = [name for name in names if roster.state_of(home, name).state != "stopped"]
    for group in (names[:1], names[1:]):
        for number in (signal.SIGTERM, signal.SIGKILL):
            _signal_and_wait(home, group, number)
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
