"""An agent on the bus: its mailbox and key come from the home."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox.filenames import is_packet
from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.bus.topics.sparing import seconds_unflushed
from cns_bridge.client.agent import Agent
from cns_bridge.client.filesystem import FileSystemTransport, StrPath
from cns_bridge.client.verbs.base import Query
from cns_bridge.client.verbs.ledger import LEDGER
from cns_bridge.contracts.jobs import kind_of
from cns_bridge.contracts.schemas import ERASE_SCHEMA
from cns_bridge.errors import CnsError, HomeError
from cns_bridge.protocol.context import ProtocolContext
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN, SERVICES, TRANSPORT, legal_name
from cns_bridge.protocol.packet import Body, Header, Packet

if TYPE_CHECKING:
    from cns_bridge.bus.dead.letters import DeadLetter
    from cns_bridge.bus.mailbox.reader import Policy


class BusMailbox(FileSystemTransport):
    def place(self, path: Path) -> Place:
        """A mailbox may be shared, so a link in its path is refused."""
        return Place(path)


class BusAgent(Agent):
    """Follows its key file through rotations, and tells the sender of a packet that it fails on.

    `author` is whose outbox and key it sends with: its own, unless it is a pool.
    """

    is_on_the_bus = True

    def __init__(
        self,
        home: Home,
        record: AgentRecord,
        context: ProtocolContext | None = None,
        *,
        author: AgentRecord | None = None,
    ) -> None:
        author = author or record
        self.home, self._record, self.author = home, record, author.name
        self._key = home.registry.key(author.name)
        mailbox = BusMailbox(record.inbox, author.outbox, create_dirs=False, settings=home.settings)
        mailbox.outbox.clock = home.clock
        mailbox.outbox.may_wait = partial(seconds_unflushed, home)
        super().__init__(record.name, mailbox, context, self._key.secret())

    def redeliver(self, packet_id: str, *, sender: str | None = None) -> Packet:
        from cns_bridge.bus.journal.redelivery import redeliver

        return redeliver(self.home, self.agent_id, packet_id, sender and sender.lower())

    def for_jobs(self) -> "BusAgent":
        return self

    def unrouted(self) -> set[str]:
        """The names of the packets in its outbox."""
        with self.transport.place(self.transport.outbox_path).open() as folder:
            return set(filter(is_packet, folder.names()))

    def take_settings(self) -> None:
        """Follows the limits in `home.settings` as they now are."""
        self.transport.take_settings(self.home.settings)
        self.reader.take_limits(self.home.settings.limits)

    def _put(self, packet: Packet) -> None:
        self.transport.outbox.put(packet)  # spares making a Path, a tenth of the work

    def _signing_secret(self) -> str:
        secret = self.secret = self._key.recent()
        return secret

    def _policy(self) -> "Policy":
        from cns_bridge.bus.mailbox import claims
        from cns_bridge.client.policies import dead_letters, failure_notice, start_heartbeats
        from cns_bridge.contracts.schemas import SIGHTING_SCHEMA

        # Not bound to self: with no cycle, an agent that is dropped goes offline at once.
        name, author = self.agent_id, self.author
        key, mailbox = self._key, self.transport
        inbox_key = key if author == name else self.home.registry.key(name)

        def tell_sender(packet: Packet, letter: "DeadLetter") -> None:
            if not (packet.is_notice or packet.topic) and (
                packet.header.origin_id != name or kind_of(packet)
            ):
                mailbox.send(failure_notice(name, packet, letter).sign(key.secret(), author))

        def beat() -> None:
            with mailbox.place(mailbox.inbox_path).open() as folder:
                data = {"host": claims.host_name(), "place": "".join(claims.whereabouts(folder))}
            header = Header(name, intent=Intent.HEARTBEAT, destination_id="poller")
            mailbox.send(Packet(header, Body(data, schema=SIGHTING_SCHEMA)).sign(key.secret(), name))

        return replace(
            super()._policy(),
            secrets=lambda header: inbox_key.recent_or_accepted(),
            dead=dead_letters(mailbox, self._record.dead_letters),
            on_dead=tell_sender,
            clock=self.home.clock,
            on_online=(lambda reader: start_heartbeats(reader, beat)) if self._record.remote else None,
            shared=self._record.adopted,
        )

    def answer_locally(self, query: Query[Any]) -> Packet | None:
        """On the services' host, a query about topics, or an erasure, need not wait for a bus that is down."""
        if query.keywords.get("schema") == ERASE_SCHEMA and not self.home.is_joined:
            from pkgutil import resolve_name

            # Named, not imported: the ledger lies above this layer.
            outcome = resolve_name("cns_bridge.ledger.erasing:erase_if_down")(self, query.keywords["data"])
            return Packet(Header(LEDGER), Body(outcome)) if outcome else None
        if query.keywords["destination_id"] != TRANSPORT or self.home.is_joined:
            return None
        from cns_bridge.bus.topics.requests import answer_if_down

        body = answer_if_down(self.home, self.compose(**query.keywords), self.send)
        return Packet(Header(TRANSPORT), body) if body else None

    def _resolve(self, name: str) -> str:
        return self.home.resolve(name)

    def audience(self) -> int | None:
        if self.home.is_joined:
            return None
        local = filter(self.home.registry.reservations().hears_broadcasts, self.home.registry.names())
        others = set(local).difference(SERVICES, [self.agent_id])
        if HUMAN in others and not self._is_reading(HUMAN):
            others.remove(HUMAN)
        return len(others) or None

    def why_silent(self, name: str) -> str:
        if self.home.is_joined:
            return "; 'cns doctor' checks the way to the bus"
        name = self._resolve(name)
        if not is_locked(self.home.run / "transport.lock"):
            return ": the bus is not running, so the query is still in the outbox; start it with 'cns up --detach'"
        if (peer := self.home.registry.reservations().peer_of(name)) and not self._is_reading(peer):
            return f": the link to {peer} is not up, so the query waits here; see 'cns link list'"
        if self.home.registry.has(name) and not self._is_reading(name):
            return f": nothing is reading the inbox of {name}, where the query waits; see 'cns status'"
        return ""

    def _is_reading(self, name: str) -> bool:
        from cns_bridge.bus.presence.online import is_online

        return is_online(self.home, name, Place(self.home.registry.get(name).inbox), time.time(), 0)


class PoolAgent(BusAgent):
    """A pool as one member sees it. It answers through the member's outbox, so that the bus knows who did."""

    def __init__(self, home: Home, pool: str, member: str, context: ProtocolContext | None = None) -> None:
        super().__init__(home, home.registry.get(pool), context, author=home.registry.get(member))
        self._member = BusAgent(home, home.registry.get(member), context)

    def for_jobs(self) -> BusAgent:
        """The member, since only answers go in the name of a pool."""
        return self._member

    def may_answer(self) -> bool:
        try:
            return self.agent_id in pools_of(self.home.path, self.author)
        except HomeError:  # finished work is not given up on a doubt
            return True

    def close(self) -> None:
        super().close()
        self._member.close()

    def signed(self, packet: Packet) -> Packet:
        if packet.header.intent != Intent.RESPONSE or not packet.header.correlation_id:
            raise CnsError(f"only answers go in the name of a pool; send other mail as {self.author}")
        return packet.sign(self._signing_secret(), self.author)

    def _policy(self) -> "Policy":
        policy = super()._policy()
        home, pool, member = self.home.path, self.agent_id, self.author  # not bound to self, as above
        return replace(policy, wants=lambda header: policy.wants(header) and pool in pools_of(home, member))


def connect(
    name: str | None = None,
    home: StrPath | Home | None = None,
    *,
    context: ProtocolContext | None = None,
    pool: str | None = None,
) -> BusAgent:
    """The agent `name` on the bus, added if it is new.

    `name` defaults to $CNS_AGENT, then the agent that this host joined as, or "human". `home` defaults to
    $CNS_HOME, then ~/.cns, and is made if it is missing. Mail moves while the services run (`cns up`), and
    waits safely until they do.

    With `pool` it joins that, making it if it is new, and what is returned takes the pool's tasks and
    answers in its name.
    """
    home = home if isinstance(home, Home) else Home(home)
    name = legal_name(name or home.default_agent)
    if not (home.is_joined or home.exists):
        home.init()
    if pool is not None:
        from cns_bridge.bus.pools.managing import join

        join(home, pool, name)
        return PoolAgent(home, pool, name, context)
    if home.is_joined:
        return BusAgent(home, home.own_agent(name), context)
    return BusAgent(home, home.registry.ensure(name), context)
