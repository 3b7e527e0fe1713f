"""A throw-away running bus, for your own tests."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from cns_bridge.bus.home import Home
from cns_bridge.client.connection import BusAgent, connect
from cns_bridge.errors import HomeError
from cns_bridge.protocol.names import HUMAN
from cns_bridge.runtime import control, roster

__all__ = ["Bus", "bus"]

_READY_WITHIN, _STOPPED_WITHIN = 120.0, 15.0


class Bus:
    """`home` is its folder. The object itself also serves wherever a path does."""

    def __init__(self, home: Path, stack: ExitStack) -> None:
        self.home, self._stack = home, stack

    def connect(self, name: str = HUMAN) -> BusAgent:
        """An agent that is closed with the bus."""
        agent = connect(name, self.home)
        self._stack.callback(agent.close)
        return agent

    def __fspath__(self) -> str:
        return str(self.home)


@contextmanager
def bus(*, services: Iterable[str] = tuple(roster.SERVICE_CLASSES), settings: str = "") -> Iterator[Bus]:
    """Runs `services` on a new home, and afterwards stops them and deletes it. `settings` ends its cns.toml.

    Meanwhile CNS_HOME names that home, so that the code under test cannot reach your real one.
    """
    names = list(dict.fromkeys([services] if isinstance(services, str) else services))
    if unknown := set(names) - set(roster.SERVICE_CLASSES):
        raise ValueError(
            f"there is no service {min(unknown)!r}; choose from {', '.join(roster.SERVICE_CLASSES)}"
        )
    with ExitStack() as stack:
        home = Home(Path(stack.enter_context(TemporaryDirectory(prefix="cns-")), "home"))
        stack.enter_context(patch.dict(os.environ, CNS_HOME=str(home.path)))
        os.environ.setdefault("CNS_EMBEDDER", "hashed")  # which downloads nothing
        home.init("process")
        with home.settings_file.open("a", encoding="utf-8") as file:
            file.write(f"\n{settings}\n")
        control.prepare(Home(home.path))
        running: dict[str, subprocess.Popen[bytes]] = {}
        stack.callback(_stop, running.values())
        for name in names:
            with (home.logs / f"{name}.txt").open("wb") as output:
                command = [sys.executable, "-P", "-m", "cns_bridge", "run", name]
                running[name] = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
        for name, process in running.items():
            _await_ready(home, name, process)
        yield Bus(home.path, stack)


def _await_ready(home: Home, name: str, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _READY_WITHIN
    while (state := roster.state_of(home, name)).state != "running":
        if process.poll() is not None or time.monotonic() > deadline:
            said = (home.logs / f"{name}.txt").read_text(errors="replace").strip()
            raise HomeError(
                f"{name} did not start: {state.error or said[-500:] or 'it was not ready in time'}"
            )
        time.sleep(0.02)


def _stop(processes: Iterable[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(_STOPPED_WITHIN)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
