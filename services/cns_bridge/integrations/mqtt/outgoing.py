"""Sends the broker what waits in the bridge's inbox. A packet is removed only once the broker has answered."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from functools import partial

from prometheus_client import Counter

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.contracts.schemas import CATCH_UP_SCHEMA, MQTT_PUBLISH_SCHEMA
from cns_bridge.integrations.mqtt import translation
from cns_bridge.integrations.mqtt.broker import BrokerError, Connection
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.topics import matches
from cns_bridge.runtime.settings.mqtt import NAME, MqttSettings

log = logging.getLogger(__name__)

# A broker may refuse a publication by ending the connection. These reasons blame it, and not the broker or the line.
_BLAMING = (
    "Malformed packet",
    "Protocol error",
    "Not authorized",
    "Topic name invalid",
    "Packet too large",
    "Payload format invalid",
    "Retain not supported",
    "QoS not supported",
)
_MOST_CUTS = 5
_MOST_BYTES_IN_FLIGHT = 1 << 20


def _is_an_actions(packet: Packet) -> bool:
    """Only nmi may name the MQTT topic, since it takes that from the settings."""
    is_command = packet.header.intent == Intent.COMMAND and not packet.topic
    return is_command and packet.sender == "nmi" and packet.body.schema == MQTT_PUBLISH_SCHEMA


class Outgoing:
    """A publication that was in flight when a connection ended is a suspect, and goes alone the next time."""

    def __init__(
        self,
        agent: AsyncAgent,
        reply: Callable[..., object],
        settings: MqttSettings,
        outcomes: Mapping[str, Counter],
    ) -> None:
        """`reply` is the agent's, and does not need awaiting."""
        self._reply = reply
        self._agent, self.settings, self._outcomes = agent, settings, outcomes
        self._held: set[Claim] = set()
        self._in_flight: dict[Claim, int] = {}  # with its bytes
        self._cuts: dict[
            str, int
        ] = {}  # by the suspect's stem: the connections that ended while it went alone
        self._answered = asyncio.Event()
        self._has_warned = False

    async def forward(self, connection: Connection, catch_up: Callable[[Claim], None]) -> None:
        """`catch_up` is given each request for one, and finishes it when it has answered."""
        while claim := await self._agent.take(None):
            self._held.add(claim)
            packet = claim.packet
            if _is_an_actions(packet) or (packet.topic and self._is_wanted(packet, packet.topic)):
                await self._send(connection, claim)
            elif packet.body.schema == CATCH_UP_SCHEMA and not packet.topic:
                catch_up(claim)
            else:
                self._dismiss(claim)
            await asyncio.sleep(0)

    def finish(self, claim: Claim) -> None:
        self._held.discard(claim)
        claim.finish()

    def cut_off(self, error: BrokerError | None) -> None:
        """Puts back what the broker has not answered, unless it is what ended the connection."""
        for claim in list(self._in_flight) if error else ():
            is_alone = claim.stem in self._cuts
            cuts = self._cuts[claim.stem] = self._cuts.get(claim.stem, 0) + is_alone
            if error and is_alone and (error.said in _BLAMING or cuts >= _MOST_CUTS):
                self._settle(claim, f"the connection ended each time that it was sent ({error})")
        self._in_flight.clear()
        while self._held:
            self._held.pop().release()

    def _is_wanted(self, packet: Packet, topic: str) -> bool:
        return packet.sender != NAME and any(matches(pattern, topic) for pattern in self.settings.publish)

    def _dismiss(self, claim: Claim) -> None:
        packet = claim.packet
        if packet.is_bounce:
            log.warning("%s", packet.text)
            self._outcomes["dropped"].inc()
        elif packet.header.intent in (Intent.QUERY, Intent.COMMAND) and not packet.topic:
            claim.fail("it takes no mail; publish on a topic that `publish` under [mqtt] names")
        self.finish(claim)

    async def _send(self, connection: Connection, claim: Claim) -> None:
        packet, name = claim.packet, self._name_of(claim.packet)
        is_suspect = claim.stem in self._cuts
        if is_suspect:  # so that a connection which would have ended anyway is not held against it
            works = asyncio.Event()
            connection.probe(works.set)
            await works.wait()
        ttl_left = claim.expires - time.time()
        if ttl_left <= 0:  # the transport takes it away, and counts it
            self._held.discard(claim)
            claim.release()
            return
        if packet.topic:
            data, retain = packet.data, bool(envelope.of(packet.body.data).get("retaining"))
        else:  # its ttl is for the way here, and must not end a retained value
            data, retain, ttl_left = packet.data["data"], packet.data["retain"], math.inf
        if retain and not (connection.terms.retains or self._has_warned):
            self._has_warned = True
            log.warning("the broker retains nothing, so %s and others go as plain messages", name)
        payload = translation.payload_of(packet, data)
        self._in_flight[claim] = len(payload)
        connection.publish(
            name,
            payload,
            retain=retain,
            ttl_left=None if ttl_left == math.inf else math.ceil(ttl_left),
            answered=partial(self._settle, claim),
        )
        most = 1 if is_suspect else connection.terms.most_in_flight
        while len(self._in_flight) >= most or sum(self._in_flight.values()) > _MOST_BYTES_IN_FLIGHT:
            self._answered.clear()
            await self._answered.wait()

    def _name_of(self, packet: Packet) -> str:
        if topic := packet.topic:
            return self.settings.names.get(topic) or topic.replace(".", "/")
        return str(packet.data["name"])

    def _settle(self, claim: Claim, refusal: str) -> None:
        if refusal:
            reason = f"it could not be published as {self._name_of(claim.packet)!r}: {refusal}"
            log.warning("packet %r is a dead letter: %s", claim.packet.id, reason)
            claim.fail(reason)
        elif not claim.packet.topic:
            self._reply(claim.packet, "sent", packet_id=derived_id(NAME, "sent", claim.packet.id))
        self._outcomes["refused" if refusal else "sent"].inc()
        self.finish(claim)
        del self._in_flight[claim]
        self._cuts.pop(claim.stem, None)
        self._answered.set()
