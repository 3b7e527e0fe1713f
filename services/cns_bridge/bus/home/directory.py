"""A long-running process's view of the registry, reloaded when it changes."""

import logging
import os
import time
from pathlib import Path

from cns_bridge._native.signing import Key
from cns_bridge.bus.fs.folder import Fingerprint, fingerprint_of
from cns_bridge.bus.home.keys import KeyFile
from cns_bridge.bus.home.registry import AgentRecord, Registry
from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.bus.pools.membership import readable_pools_of
from cns_bridge.errors import CnsError
from cns_bridge.protocol.signed import key_for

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


class _HeldKey(KeyFile):
    """Looks at its file again only once `held` has been emptied."""

    def __init__(self, path: Path, held: dict[KeyFile, str]) -> None:
        super().__init__(path)
        self._held = held

    def secret(self) -> str:
        if (secret := self._held.get(self)) is None:
            secret = self._held[self] = super().secret()
        return secret


class _SigningKeys(dict[str, Key]):
    """Each agent's present key, ready for use. A lookup raises HomeError if its file is missing or damaged."""

    def __init__(self, files: dict[str, KeyFile]) -> None:
        self._files = files

    def __missing__(self, name: str) -> Key:
        key = self[name] = key_for(self._files[name].secret())
        return key


class Directory:
    """The agents and their keys, as they were at the last `refresh`."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._sensor = ChangeSensor(registry.folder)
        self._files: dict[str, Fingerprint] = {}
        self._secrets: dict[KeyFile, str] = {}
        self.agents: dict[str, AgentRecord] = {}
        self.keys: dict[str, KeyFile] = {}
        self.signing_keys = _SigningKeys(self.keys)
        self.reserved = Reservations()
        self.pools: dict[str, list[str]] = {}  # of each agent

    def refresh(self) -> bool:
        """Says whether any agent, reservation or membership of a pool was added, removed or changed."""
        self._secrets.clear()
        self.signing_keys.clear()
        if not self._sensor.changed():
            return False
        files = {}
        for name in self._registry.names():
            try:
                files[name] = fingerprint_of(f"{self._registry.folder}/{name}.json")
                if files[name] != self._files.get(name):
                    self.agents[name] = self._registry.get(name)
                    self.keys[name] = _HeldKey(self._registry.key(name).path, self._secrets)
            except (CnsError, FileNotFoundError) as error:
                log.error("passing over the agent %s: %s", name, error)
        for name in self.agents.keys() - files.keys():
            del self.agents[name], self.keys[name]
        reserved = self._registry.reservations()
        pools = self.pools
        if any(one.kind == "pool" for one in reserved):
            pools = {name: readable_pools_of(self._registry.folder.parent, name) for name in files}
        changed = (files, reserved, pools) != (self._files, self.reserved, self.pools)
        self._files, self.reserved, self.pools = files, reserved, pools
        return changed
