"""The agents that cns.toml declares, kept in step with it."""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any

from cns_bridge.bus.fs.database import DamagedError
from cns_bridge.bus.home import Home
from cns_bridge.client.connection import BusAgent, connect
from cns_bridge.runtime.workers.hosted_agent import HostedAgent

log = logging.getLogger(__name__)

Build = Callable[[BusAgent, Any], HostedAgent]


class Hosted:
    """An agent whose table changes or goes takes no more mail, and finishes the jobs that it has in hand."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._declared: dict[str, tuple[Build, Any]] = {}
        self._serving: dict[str, HostedAgent] = {}
        self._retiring: list[HostedAgent] = []
        self._damaged: set[str] = set()

    def declare(self, declared: Mapping[str, tuple[Build, Any]]) -> None:
        """For each name, what builds its agent, and its table."""
        for name in list(self._serving):
            if name in declared and declared[name][1] == self._declared[name][1]:
                self._serving[name].agent.take_settings()
            else:
                outdated = self._serving.pop(name)
                outdated.stop_taking()
                self._retiring.append(outdated)
        self._declared = dict(declared)
        self.tend()

    def tend(self) -> None:
        for hosted in [one for one in self._retiring if not one.living_threads()]:
            self._retiring.remove(hosted)
            hosted.stop()
        for name in self._declared.keys() - self._serving.keys():
            self._start(name)

    def close(self) -> None:
        everyone = [*self._serving.values(), *self._retiring]
        for hosted in everyone:
            hosted.ask_to_stop()
        for hosted in everyone:
            hosted.stop()

    def _start(self, name: str) -> None:
        build, table = self._declared[name]
        try:
            hosted = build(connect(name, self._home), table)
        except DamagedError as error:  # its mail waits, and the other agents go on
            if name not in self._damaged:
                log.error("%s cannot start: %s", name, error)
            self._damaged.add(name)
            return
        self._damaged.discard(name)
        earlier: list[threading.Thread] = []
        for old in self._retiring:
            if old.name == hosted.name:
                earlier += old.living_threads()
        self._serving[name] = hosted
        hosted.start(after=earlier)
