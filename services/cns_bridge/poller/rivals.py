"""Warns when an invited agent's inbox is read from two hosts."""

import logging
from collections.abc import Iterable

from cns_bridge.bus.home import Home
from cns_bridge.bus.presence import reader_hosts
from cns_bridge.client.agent import Agent
from cns_bridge.contracts.schemas import RIVALS_SCHEMA
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN

log = logging.getLogger(__name__)


class Rivals:
    def __init__(self, home: Home, agent: Agent, window: float) -> None:
        self._home, self._agent, self.window = home, agent, window
        self._warned: set[str] = set()

    def check(self, names: Iterable[str], now: float) -> None:
        """Tells `human` once each time that a rivalry begins."""
        for name in names:
            hosts = reader_hosts.rival_hosts(reader_hosts.sightings(self._home, name), now, self.window)
            if not hosts:
                self._warned.discard(name)
            elif name not in self._warned:
                self._warned.add(name)
                warning = reader_hosts.rivalry_warning(name, hosts)
                log.warning("%s", warning)
                data = {"agent": name, "hosts": hosts}
                self._agent.send(Intent.ALERT, data, warning, destination_id=HUMAN, schema=RIVALS_SCHEMA)
