"""The optional process `mqtt`. It publishes what the broker sends, and sends the broker what it subscribes to."""

import asyncio
import hashlib
import logging
import time
from dataclasses import replace
from pathlib import Path

from cns_bridge import _extras
from cns_bridge.bus.clock import steady
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.connection import connect
from cns_bridge.errors import BounceError, PacketError
from cns_bridge.integrations.mqtt import state, translation
from cns_bridge.integrations.racing import race
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.topics import matches
from cns_bridge.runtime.service import Context, Service
from cns_bridge.runtime.settings.mqtt import NAME

_extras.require("mqtt", "the MQTT bridge")

from aiomqtt import Client  # noqa: E402

from cns_bridge.integrations.mqtt.broker import Arrival, BrokerError, connected  # noqa: E402

log = logging.getLogger(__name__)

_STEP = 0.25
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_STARTS_WITHIN = 5.0
_A_STALL = 1.0  # seconds between steps, past which what waits in the socket is not fresh


class Bridge(Service):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        assert self.settings.mqtt
        self._mqtt = replace(
            self.settings.mqtt,
            ca_file=(file := self.settings.mqtt.ca_file) and str(self.home.path / Path(file).expanduser()),
        )
        self._agent = connect(NAME, self.home)
        self._outcomes = self.metrics.counters(
            "mqtt_messages_total",
            "Messages that crossed the bridge.",
            "outcome",
            ("received", "sent", "dropped"),
        )
        self._up = self.metrics.gauge("mqtt_up", "1 while the bridge is connected.")
        self._trouble: str | None = "connecting"
        self._stepped, self._stall = steady(), 0.0
        state.report(self.home, self._trouble)
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._run())
        deadline = time.monotonic() + _STARTS_WITHIN
        while self._trouble == "connecting" and time.monotonic() < deadline:  # so that ready means listening
            self.step()

    def step(self) -> None:
        self._loop.run_until_complete(asyncio.wait([self._task], timeout=_STEP))
        if self._task.done():
            self._task.result()
        now = steady()
        self._stepped, self._stall = now, now - self._stepped

    def wake(self) -> None:
        """A step is short anyway."""

    def reload(self, context: Context) -> bool:
        return (context.settings.mqtt, context.settings.topics) == (self.settings.mqtt, self.settings.topics)

    def close(self) -> None:
        self._task.cancel()
        self._loop.run_until_complete(asyncio.wait([self._task]))
        self._loop.close()
        self._agent.close()

    async def _run(self) -> None:
        # A session keeps its subscriptions, so other filters get another.
        identity = "\0".join([self._agent.secret or "", *sorted(self._mqtt.subscribe)])
        identifier, pause = f"cns{hashlib.sha256(identity.encode()).hexdigest()[:20]}", _FIRST_PAUSE
        async with AsyncAgent(self._agent) as agent:
            refusal = self._subscribe()
            while True:
                began = time.monotonic()
                try:
                    async with connected(self._mqtt, identifier, self._take) as client:
                        self._report(refusal)
                        await race(self._forward(agent, client), _until_cut_off(client))
                except BrokerError as error:
                    self._report(str(error))
                pause = _FIRST_PAUSE if time.monotonic() - began > 10 else min(2 * pause, _LONGEST_PAUSE)
                await asyncio.sleep(pause)

    def _subscribe(self) -> str | None:
        """Says why, if [topics] shuts the bridge out of a pattern."""
        refusal = None
        for pattern in self._agent.subscriptions().keys() - self._mqtt.publish:
            self._agent.unsubscribe(pattern)
        for pattern in self._mqtt.publish:
            try:
                self._agent.subscribe(pattern)
            except (BounceError, PacketError) as error:
                refusal = str(error)
        return refusal

    def _report(self, trouble: str | None) -> None:
        if trouble != self._trouble:
            log.log(
                logging.WARNING if trouble else logging.INFO,
                "%s",
                trouble or f"connected to {self._mqtt.url}",
            )
            state.report(self.home, trouble)
        self._trouble = trouble
        self._up.set(not trouble)

    def _take(self, arrival: Arrival) -> None:
        age = max(steady() - self._stepped, self._stall)
        try:
            message, data = translation.content_of(arrival.payload, self.settings.limits)
            data = envelope.wrap(
                data,
                publish=translation.topic_of(arrival.name),
                retain=arrival.retain or None,
                retained=arrival.is_replay or None,
                untimed=arrival.waited or None,
                age=round(age, 3) if age > _A_STALL else None,
            )
            self._agent.send(Intent.SENSE, data, message, destination_id=TRANSPORT)
            self._outcomes["received"].inc()
        except PacketError as error:
            log.warning("dropped a message on %.200r: %s", arrival.name, error)
            self._outcomes["dropped"].inc()

    async def _forward(self, agent: AsyncAgent, client: Client) -> None:
        """A packet is removed only once the broker has acknowledged it."""
        while claim := await agent.take(None):
            packet = claim.packet
            try:
                if packet.topic:
                    await self._send(client, packet, packet.topic)
                elif packet.is_bounce:
                    log.warning("%s", packet.text)
                    self._outcomes["dropped"].inc()
                elif packet.header.intent in (Intent.QUERY, Intent.COMMAND):
                    claim.fail("it takes no mail; publish on a topic that `publish` under [mqtt] names")
                claim.finish()
            finally:
                claim.release()
            await asyncio.sleep(0)

    async def _send(self, client: Client, packet: Packet, topic: str) -> None:
        if packet.sender != NAME and any(matches(pattern, topic) for pattern in self._mqtt.publish):
            retain = bool(envelope.of(packet.body.data).get("retaining"))
            name = self._mqtt.names.get(topic) or topic.replace(".", "/")
            await client.publish(name, translation.payload_of(packet), qos=1, retain=retain)
            self._outcomes["sent"].inc()


async def _until_cut_off(client: Client) -> None:
    """No message is ever queued, so this only raises."""
    await anext(client.messages)
