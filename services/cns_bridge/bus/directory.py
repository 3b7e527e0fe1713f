"""A long-running process's view of the registry, reloaded when it changes."""

import logging
import os
import time

from cns_bridge.bus.folder import Fingerprint, fingerprint_of
from cns_bridge.bus.keys import KeyFile
from cns_bridge.bus.registry import AgentRecord, Registry
from cns_bridge.errors import CnsError

log = logging.getLogger(__name__)

_CLOCK_TICK_NS = 20_000_000


class ChangeSensor:
    """Tells from one `stat` whether a local directory may have changed since the last call."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        self._seen: Fingerprint | None = None

    def changed(self) -> bool:
        current = _, _, modified_ns = fingerprint_of(self._path)
        if current == self._seen:
            return False
        # A second change within the same tick of the file clock would look like none.
        settled = abs(time.time_ns() - modified_ns) > _CLOCK_TICK_NS
        self._seen = current if settled else None
        return True


class Directory:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._sensor = ChangeSensor(registry.folder)
        self._files: dict[str, Fingerprint] = {}
        self.agents: dict[str, AgentRecord] = {}
        self.keys: dict[str, KeyFile] = {}

    def refresh(self) -> bool:
        """Says whether any agent was added, removed or changed."""
        if not self._sensor.changed():
            return False
        files = {}
        for name in self._registry.names():
            try:
                files[name] = fingerprint_of(f"{self._registry.folder}/{name}.json")
                if files[name] != self._files.get(name):
                    self.agents[name], self.keys[name] = self._registry.get(name), self._registry.key(name)
            except (CnsError, FileNotFoundError) as error:
                log.error("passing over the agent %s: %s", name, error)
        for name in self.agents.keys() - files.keys():
            del self.agents[name], self.keys[name]
        changed, self._files = files != self._files, files
        return changed
