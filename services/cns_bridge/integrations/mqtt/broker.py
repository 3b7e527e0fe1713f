"""The connection to the MQTT broker, in version 5 of the protocol, which can keep back one's own messages."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from aiomqtt import Client, Message, MqttError, ProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from cns_bridge.runtime.settings.mqtt import MqttSettings

KEPT_FOR = 86400  # seconds for which the broker holds messages for a bridge that is away
_REPLAYING, _LIVE = 1, 2  # subscription identifiers


class BrokerError(Exception):
    """Its text is the one line that `status` and the log show."""


class Arrival(NamedTuple):
    """`waited` says that the broker may have held it while the bridge was away."""

    name: str
    payload: bytes
    retain: bool
    is_replay: bool
    waited: bool


@asynccontextmanager
async def connected(
    settings: MqttSettings, identifier: str, take: Callable[[Arrival], None]
) -> AsyncIterator[Client]:
    """The broker is told that a message has come only once `take` has returned."""
    catching_up = True

    class Intake(asyncio.Queue[Message]):
        def put_nowait(self, message: Message) -> None:
            is_live = _LIVE in getattr(message.properties, "SubscriptionIdentifier", ())
            is_replay = bool(message.retain) and not is_live
            take(Arrival(message.topic.value, message.payload, bool(message.retain), is_replay, catching_up))

    parts = urlsplit(settings.url)
    try:
        async with Client(
            parts.hostname or "",
            parts.port or (8883 if parts.scheme == "mqtts" else 1883),
            username=settings.username,
            password=_password(settings),
            identifier=identifier,
            protocol=ProtocolVersion.V5,
            clean_start=False,
            keepalive=15,
            queue_type=Intake,
            tls_context=_tls(settings) if parts.scheme == "mqtts" else None,
            # With no limit on what is in flight, all that it held comes before its answer to a subscription.
            properties=_properties(PacketTypes.CONNECT, SessionExpiryInterval=KEPT_FOR, ReceiveMaximum=65535),
        ) as client:
            # A replay and a live message with `retain` look alike, but for the subscription that they came by.
            await _subscribe(client, settings, _REPLAYING, SubscribeOptions.RETAIN_SEND_ON_SUBSCRIBE)
            catching_up = False
            await _subscribe(client, settings, _LIVE, SubscribeOptions.RETAIN_DO_NOT_SEND)
            yield client
    except MqttError as error:
        raise BrokerError(f"{settings.url}: {error.__cause__ or error}") from None


async def _subscribe(client: Client, settings: MqttSettings, number: int, replay: int) -> None:
    if settings.subscribe:
        options = SubscribeOptions(qos=1, noLocal=True, retainAsPublished=True, retainHandling=replay)
        properties = _properties(PacketTypes.SUBSCRIBE, SubscriptionIdentifier=number)
        answers = await client.subscribe(
            [(one, options) for one in settings.subscribe], properties=properties
        )
        for wanted, answer in zip(settings.subscribe, answers, strict=False):
            if getattr(answer, "is_failure", False):
                raise MqttError(f"it refuses the filter {wanted!r}: {answer}")


def _password(settings: MqttSettings) -> str | None:
    if settings.password_env and settings.password_env not in os.environ:
        raise MqttError(f"the variable {settings.password_env} is not set where the bus was started")
    return os.environ[settings.password_env] if settings.password_env else None


def _tls(settings: MqttSettings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise MqttError(f"ca_file {settings.ca_file} cannot be used: {error}") from None


def _properties(kind: int, **values: int) -> Properties:
    properties = Properties(kind)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties
