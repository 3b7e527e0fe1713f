"""An agent on the bus: its mailbox and key come from the home."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cns_bridge.bus.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.locks import is_locked
from cns_bridge.bus.registry import AgentRecord
from cns_bridge.client.agent import Agent
from cns_bridge.client.filesystem import FileSystemTransport, StrPath
from cns_bridge.protocol.context import ProtocolContext
from cns_bridge.protocol.names import HUMAN, SERVICES, legal_name
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.bus.dead import DeadLetter
    from cns_bridge.bus.reader import Policy


class _Mailbox(FileSystemTransport):
    def place(self, path: Path) -> Place:
        """A mailbox may be shared, so a link in its path is refused."""
        return Place(path)


class BusAgent(Agent):
    """Follows its key file through rotations, and tells the sender of a packet that it fails on."""

    def __init__(self, home: Home, record: AgentRecord, context: ProtocolContext | None = None) -> None:
        self.home = home
        self._key = home.registry.key(record.name)
        mailbox = _Mailbox(record.inbox, record.outbox, create_dirs=False, settings=home.settings)
        super().__init__(record.name, mailbox, context, self._key.secret())

    def _put(self, packet: Packet) -> None:
        self.transport.outbox.put(packet)  # spares making a Path, a tenth of the work

    def _signing_secret(self) -> str:
        secret = self.secret = self._key.secret()
        return secret

    def _policy(self) -> "Policy":
        from cns_bridge.client.policies import failure_notice

        # Not bound to self: with no cycle, an agent that is dropped goes offline at once.
        name, key, mailbox = self.agent_id, self._key, self.transport

        def tell_sender(packet: Packet, letter: "DeadLetter") -> None:
            if not packet.is_notice and packet.header.origin_id != name:
                mailbox.send(failure_notice(name, packet, letter).sign(key.secret(), name))

        return replace(super()._policy(), secrets=lambda header: key.accepted(), on_dead=tell_sender)

    def _resolve(self, name: str) -> str:
        return self.home.resolve(name)

    def _audience(self) -> int | None:
        others = set(self.home.registry.names()).difference(SERVICES, [self.agent_id])
        if HUMAN in others and not self._is_reading(HUMAN):
            others.remove(HUMAN)
        return len(others) or None

    def _why_silent(self, name: str) -> str:
        name = self._resolve(name)
        if not is_locked(self.home.run / "transport.lock"):
            return ": the bus is not running, so the query is still in the outbox; start it with 'cns up --detach'"
        if self.home.registry.has(name) and not self._is_reading(name):
            return f": nothing is reading the inbox of {name}, where the query waits; see 'cns status'"
        return ""

    def _is_reading(self, name: str) -> bool:
        from cns_bridge.bus.presence import is_online

        return is_online(self.home, name, Place(self.home.registry.get(name).inbox), time.time(), 0)


def connect(
    name: str | None = None, home: StrPath | Home | None = None, *, context: ProtocolContext | None = None
) -> BusAgent:
    """The agent `name` on the bus, added if it is new.

    `name` defaults to $CNS_AGENT, then "human". `home` defaults to $CNS_HOME, then ~/.cns, and is made if
    it is missing. Mail moves while the services run (`cns up`), and waits safely until they do.
    """
    name = legal_name(name or os.environ.get("CNS_AGENT") or HUMAN)
    home = home if isinstance(home, Home) else Home(home)
    if not home.exists:
        home.init()
    return BusAgent(home, home.registry.ensure(name), context)
