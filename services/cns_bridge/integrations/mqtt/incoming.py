"""Publishes on the bus what the broker sends, each message with a bound on its age."""

import logging
from collections.abc import Mapping

from prometheus_client import Counter

from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import PacketError
from cns_bridge.integrations.mqtt import translation
from cns_bridge.integrations.mqtt.broker import Arrival
from cns_bridge.integrations.mqtt.session import Session, digest
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Packet

log = logging.getLogger(__name__)

_MOST_RETAINED_KNOWN = 100_000
_MOST_UNWRITTEN_BYTES = 1 << 20


class Incoming:
    def __init__(self, agent: BusAgent, session: Session, outcomes: Mapping[str, Counter]) -> None:
        self._agent, self._session, self._outcomes = agent, session, outcomes
        self._unwritten: list[Packet] = []
        self._unwritten_bytes = 0
        self._retained: dict[bytes, bytes] = {}  # digests, of a name and of its last value

    def take(self, arrival: Arrival) -> None:
        content = digest(arrival.name.encode(), arrival.payload)
        if arrival.retain and not self._is_news(arrival, content):
            return
        try:
            self._unwritten.append(self._packet_of(arrival, content))
        except PacketError as error:
            log.warning("dropped a message on %.200r: %s", arrival.name, error)
            self._outcomes["dropped"].inc()
        self._unwritten_bytes += len(arrival.payload)
        if self._unwritten_bytes > _MOST_UNWRITTEN_BYTES:
            self.write()

    def write(self) -> None:
        """All that has been taken goes to the outbox, with one flush."""
        packets, self._unwritten, self._unwritten_bytes = self._unwritten, [], 0
        if packets:
            self._agent.transport.send_many(packets)
            self._outcomes["received"].inc(len(packets))

    def clear_until(self, moment: float) -> None:
        """What came before the proof is written first: after a kill it would come again, and count as younger."""
        self.write()
        self._session.clear_at = moment
        self._session.save()

    def _is_news(self, arrival: Arrival, content: bytes) -> bool:
        """The broker replays every retained value at each connection, and the bus has most of them."""
        name = digest(arrival.name.encode())
        if arrival.is_replay and self._retained.get(name) == content:
            return False
        if name in self._retained or len(self._retained) < _MOST_RETAINED_KNOWN:
            self._retained[name] = content
        return True

    def _packet_of(self, arrival: Arrival, content: bytes) -> Packet:
        home, session = self._agent.home, self._session
        message, data = translation.content_of(arrival.payload, home.settings.limits)
        now = home.clock.now()
        age = None
        if session.clear_at is not None and not arrival.is_replay:
            age = round(min(max(now - session.clear_at, 0.0), envelope.LONGEST_SPAN), 3)
        data = envelope.wrap(
            data,
            publish=translation.topic_of(arrival.name),
            retain=arrival.retain or None,
            retained=arrival.is_replay or None,
            age=age,
            untimed=age is None or None,
            unassured=not arrival.number or arrival.ttl_left is not None or None,
            ttl=_ttl(arrival.ttl_left, age),
        )
        packet_id = None
        if arrival.number:
            packet_id = session.packet_id(arrival.number, content, now, is_again=arrival.is_again)
        packet = self._agent.compose(
            Intent.SENSE, data, message, destination_id=TRANSPORT, packet_id=packet_id
        )
        packet.to_bytes(
            home.settings.limits
        )  # or one that is too large would stop all that are written with it
        return packet


def _ttl(ttl_left: int | None, age: float | None) -> float | None:
    """The broker says how much of its ttl is left, and the bus takes the age from a ttl."""
    return None if ttl_left is None else min(max(ttl_left, 1) + (age or 0.0), envelope.LONGEST_SPAN)
