"""The optional process `mqtt`. It publishes what the broker sends, and sends the broker what it subscribes to."""

import logging
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from cns_bridge import _extras
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.connection import connect
from cns_bridge.contracts import catch_up
from cns_bridge.contracts.schemas import CATCH_UP_SCHEMA
from cns_bridge.errors import BounceError, PacketError
from cns_bridge.integrations.bridging.connecting import keep_trying, race
from cns_bridge.integrations.bridging.service import BridgeService
from cns_bridge.integrations.mqtt.identity import take_identity
from cns_bridge.integrations.mqtt.session import Session
from cns_bridge.integrations.mqtt.state import Report, state_file
from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings.mqtt import NAME, MqttSettings

_extras.require("mqtt", "the MQTT bridge")

from cns_bridge.integrations.mqtt.broker import Arrival, BrokerError, Connection, connected  # noqa: E402
from cns_bridge.integrations.mqtt.incoming import Incoming  # noqa: E402
from cns_bridge.integrations.mqtt.outgoing import Outgoing  # noqa: E402
from cns_bridge.integrations.mqtt.probing import Probing  # noqa: E402

log = logging.getLogger(__name__)

_STARTS_WITHIN = 5.0
_FASTEST_PROBES, _USUAL_PROBES, _IDLE_PROBES = 0.02, 1.0, 10.0  # seconds apart


class Bridge(BridgeService):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        assert self.settings.mqtt
        self._mqtt = self.settings.mqtt
        self._agent = connect(NAME, self.home)
        self._identity = take_identity(self.home, self._agent.secret or "", self._mqtt.subscribe)
        outcomes = self.metrics.counters(
            "mqtt_messages_total",
            "Messages that crossed the bridge.",
            "outcome",
            ("received", "sent", "dropped", "refused"),
        )
        self._up = self.metrics.gauge("mqtt_up", "1 while the bridge is connected.")
        self._trouble: str | None = "connecting"
        self._is_listening = False
        state_file(self.home).write(Report(self._trouble))
        self._shut_out = self._subscribe()
        self._session = Session(self.home.state_of(NAME) / "session", self._identity.identifier)
        self._mail = AsyncAgent(self._agent)
        self._incoming = Incoming(self._agent, self._session, outcomes)
        self._outgoing = Outgoing(self._mail, self._agent.reply, self._mqtt, outcomes)
        self.start_task(NAME, self._run)
        deadline = time.monotonic() + _STARTS_WITHIN
        while self._trouble == "connecting" and time.monotonic() < deadline:  # so that ready means listening
            self.step()

    def reload(self, context: Context) -> bool:
        """Keeps the connection if it can, since messages at QoS 0 are lost while there is none."""
        wanted = context.settings.mqtt
        if not wanted or _for_connecting(wanted) != _for_connecting(self._mqtt):
            return False
        is_same = (wanted.publish, context.settings.topics) == (self._mqtt.publish, self.settings.topics)
        self.context, self.settings = context, context.settings
        self._mqtt = self._outgoing.settings = wanted
        self._agent.take_settings()
        if not is_same:
            self._shut_out = self._subscribe()
            if self._is_listening:
                self._report(self._shut_out)
        return True

    def close(self) -> None:
        super().close()
        self._agent.close()
        self._session.close()

    async def _run(self) -> None:
        ca_file = self._mqtt.ca_file and str(self.home.path / Path(self._mqtt.ca_file).expanduser())
        attempt = partial(self._attempt, replace(self._mqtt, ca_file=ca_file))
        async with self._mail:
            await keep_trying(attempt, first_pause=0.25, longest_pause=5.0)

    async def _attempt(self, settings: MqttSettings) -> None:
        began, ending = self.home.clock.now(), None
        try:
            async with connected(settings, self._identity.identifier) as connection:
                await self._serve(connection, began)
        except BrokerError as error:
            ending = error
            self._report(f"{settings.url}: {error}")
        finally:
            self._is_listening = False
            self._outgoing.cut_off(ending)
        self._incoming.write()  # what came just before the end, while its age is still true

    async def _serve(self, connection: Connection, began: float) -> None:
        self._session.resume(began, was_kept=connection.terms.has_session)
        probing = Probing(connection, self.home.clock, self._incoming.clear_until)

        def take(arrival: Arrival) -> None:
            probing.messages += bool(arrival.number) and not arrival.is_replay
            if arrival.is_replay:  # the answer to the subscription may be far behind
                self._note_listening()
            self._incoming.take(arrival)

        def on_catch_up(claim: Claim) -> None:
            probing.probe(partial(self._answer_catch_up, claim, began))

        connection.take, connection.keep = take, self._incoming.write
        probing.probe()  # behind what the broker held, and ahead of what it replays
        if unwanted := [one for one in self._identity.filters if one not in self._mqtt.subscribe]:
            connection.unsubscribe(unwanted)
        if self._mqtt.subscribe:
            connection.subscribe()
        probing.probe(self._note_listening)
        await race(
            connection.listen(),
            probing.keep_on(self._seconds_between_probes),
            self._outgoing.forward(connection, on_catch_up),
        )

    def _answer_catch_up(self, claim: Claim, listening_since: float) -> None:
        answer = catch_up.Answer(listening_since, self._session.kept_since or listening_since)
        self._agent.reply(claim.packet, data=answer._asdict(), schema=CATCH_UP_SCHEMA)
        self._outgoing.finish(claim)

    def _seconds_between_probes(self) -> float:
        """A reading counts as being as old as the last probe, which must leave it most of `max_age`."""
        if not self._mqtt.subscribe:
            return _IDLE_PROBES
        return min(max(self.settings.pincher.max_age / 5, _FASTEST_PROBES), _USUAL_PROBES)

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

    def _note_listening(self) -> None:
        if not self._is_listening:
            self._is_listening = True
            self._report(self._shut_out)

    def _report(self, trouble: str | None) -> None:
        if trouble != self._trouble:
            log.log(
                logging.WARNING if trouble else logging.INFO,
                "%s",
                trouble or f"connected to {self._mqtt.url}",
            )
            state_file(self.home).write(Report(trouble))
        self._trouble = trouble
        self._up.set(not trouble)


def _for_connecting(settings: MqttSettings) -> MqttSettings:
    return replace(settings, publish=[], names={})
