"""One connection to the MQTT broker, in version 5 of the protocol: paho's client, driven by the event loop.

Bytes that arrive prove that the broker lives, so a long replay or a slow line never ends a connection.
"""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from paho.mqtt.client import Client, ConnectFlags, DisconnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from cns_bridge.runtime.settings.mqtt import MqttSettings

KEPT_FOR = 86400  # seconds for which the broker holds messages for a bridge that is away
KEEPALIVE = 30
_SLOWEST_LINE = 1000  # bytes a second: no answer can come while a publication is still going out
_READ_AT_ONCE = 64
_REPLAYING, _LIVE = 1, 2  # subscription identifiers
_NEVER_SUBSCRIBED = "cns-bridge/probe"
_MOST_IN_FLIGHT = 64
_MARK = "cns-bridge"  # the user property by which the bridge knows its own publications

# Past its `message_size_limit`, Mosquitto answers with a code that the standard keeps for other packets.
ReasonCode.names[0x95]["Packet too large"].append(PacketTypes.PUBACK)

# Called with the broker's answer: why it refuses, or nothing.
Answered = Callable[[str], None]


class BrokerError(Exception):
    """Its text is the one line that `status` and the log show. `said` is the broker's own reason, if any."""

    def __init__(self, text: str, said: str = "") -> None:
        super().__init__(text)
        self.said = said


class Arrival(NamedTuple):
    """`number` is 0 at QoS 0. `is_again` says that the broker has sent it before. `ttl_left` is in seconds."""

    name: str
    payload: bytes
    retain: bool
    is_replay: bool
    number: int
    is_again: bool
    ttl_left: int | None


class Terms(NamedTuple):
    """What the broker states when it accepts a connection."""

    has_session: bool
    most_bytes: int
    most_in_flight: int
    qos: int
    retains: bool
    keepalive: int


class Connection:
    """`take` is called with each message, and `keep` after each run of them. Only then is the broker told."""

    terms: Terms

    def __init__(self, settings: MqttSettings, identifier: str) -> None:
        self._settings, self._identifier = settings, identifier
        self._loop = asyncio.get_running_loop()
        self._accepted: asyncio.Future[Any] = self._loop.create_future()
        self._ended: asyncio.Future[Any] = self._loop.create_future()  # its result is the error
        self._awaited: dict[int, tuple[Answered, int]] = {}  # by packet number, with the bytes that were sent
        self._unacknowledged: list[int] = []
        self._packets_read, self._heard_at = 0, time.monotonic()
        self._is_reading = False
        self._next_read: asyncio.Handle | None = None
        self.take: Callable[[Arrival], None]
        self.keep: Callable[[], None] = lambda: None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, identifier, protocol=MQTTProtocolVersion.MQTTv5, manual_ack=True
        )
        client.max_inflight_messages = 0  # the sender keeps to `terms`

    async def open(self) -> None:
        """Returns when the broker has accepted it. Nothing more is read until `listen`."""
        client, settings, parts = self._client, self._settings, urlsplit(self._settings.url)
        client.username_pw_set(settings.username, _password(settings))
        if parts.scheme == "mqtts":
            client.tls_set_context(_tls(settings))
        port = parts.port or (8883 if parts.scheme == "mqtts" else 1883)
        # With no limit on what is in flight, Mosquitto sends all that it held before it answers a probe.
        wishes = _properties(PacketTypes.CONNECT, SessionExpiryInterval=KEPT_FOR, ReceiveMaximum=65535)
        try:
            await asyncio.to_thread(
                client.connect, parts.hostname or "", port, KEEPALIVE, clean_start=False, properties=wishes
            )
        except (OSError, ValueError) as error:
            raise BrokerError(str(error)) from None
        if not isinstance(opened := client.socket(), socket.socket):
            raise BrokerError("it closed the connection")
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket, self._heard_at = opened, time.monotonic()
        self._hook_up()
        self._loop.add_reader(opened, self._read)
        await asyncio.wait([self._accepted, self._ended], timeout=KEEPALIVE, return_when="FIRST_COMPLETED")
        if self._ended.done():
            raise self._ended.result()
        if not self._accepted.done():
            raise BrokerError(f"it did not answer within {KEEPALIVE} s")

    async def listen(self) -> None:
        """Reads until the connection ends, and raises why."""
        self._is_reading = True
        self._loop.add_reader(self._socket, self._read)
        self._read_again()
        while not self._ended.done():
            patience = KEEPALIVE + sum(size for _, size in self._awaited.values()) / _SLOWEST_LINE
            if time.monotonic() - self._heard_at > patience:
                raise BrokerError(f"it has sent nothing for {patience:.0f} s")
            await asyncio.wait([self._ended], timeout=1)
        raise self._ended.result()

    def subscribe(self) -> None:
        """A replay and a live message with `retain` look alike, but for the subscription that they came by."""
        for number, replay in (
            (_REPLAYING, SubscribeOptions.RETAIN_SEND_ON_SUBSCRIBE),
            (_LIVE, SubscribeOptions.RETAIN_DO_NOT_SEND),
        ):
            options = SubscribeOptions(qos=1, noLocal=True, retainAsPublished=True, retainHandling=replay)
            properties = _properties(PacketTypes.SUBSCRIBE, SubscriptionIdentifier=number)
            self._client.subscribe(
                [(one, options) for one in self._settings.subscribe], properties=properties
            )

    def unsubscribe(self, filters: list[str]) -> None:
        self._client.unsubscribe(filters)

    def probe(self, answered: Callable[[], None]) -> None:
        """A request that changes nothing. Its answer comes behind all that the broker had sent by then."""
        _, number = self._client.unsubscribe(_NEVER_SUBSCRIBED)
        if number:
            self._awaited[number] = lambda _: answered(), 0

    def publish(
        self, name: str, payload: bytes, *, retain: bool, ttl_left: int | None, answered: Answered
    ) -> None:
        """Keeps to the broker's terms, since a packet that breaks one ends the connection."""
        properties = _properties(PacketTypes.PUBLISH, UserProperty=(_MARK, self._identifier))
        if ttl_left is not None:
            properties.MessageExpiryInterval = ttl_left
        qos, retain = self.terms.qos, retain and self.terms.retains
        size = _packet_size(2 + len(name.encode()) + 2 * qos + len(properties.pack()) + len(payload))
        if size > self.terms.most_bytes:
            answered(f"its {size:,} bytes are more than the {self.terms.most_bytes:,} that the broker takes")
            return
        try:
            number = self._client.publish(name, payload, qos, retain, properties).mid
        except ValueError as error:
            answered(str(error))
            return
        if not qos:  # nothing answers it, but the answer to a later request shows that it was read
            number = self._client.unsubscribe(_NEVER_SUBSCRIBED)[1] or number
        self._awaited[number] = answered, size

    def close(self) -> None:
        if self._client.socket():
            self._client.disconnect()
            self._client.loop_write()
        if opened := self._client.socket():  # the line is too full to take the farewell
            self._let_go(opened)
            opened.close()
        self._end(BrokerError("it was closed"))
        self._client.on_socket_close = self._client.on_socket_unregister_write = None

    def _hook_up(self) -> None:
        client, loop = self._client, self._loop
        client.on_socket_register_write = lambda _, __, opened: loop.add_writer(opened, client.loop_write)
        client.on_socket_unregister_write = lambda _, __, opened: loop.remove_writer(opened)  # type: ignore[assignment]
        client.on_socket_close = lambda _, __, opened: self._let_go(opened)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_message, client.on_publish = self._on_message, self._on_publish
        client.on_subscribe, client.on_unsubscribe = self._on_subscribe, self._on_unsubscribe

    def _let_go(self, opened: Any) -> None:
        self._loop.remove_reader(opened)
        self._loop.remove_writer(opened)

    def _end(self, error: Exception) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    def _read(self) -> None:
        if self._ended.done():
            return
        self._heard_at = time.monotonic()
        try:
            if self._read_some() and self._is_reading:
                self._read_again()
            self.keep()
            while self._unacknowledged:
                self._client.ack(self._unacknowledged.pop(0), 1)
        except Exception as error:  # the event loop would only log it
            self._end(error)

    def _read_again(self) -> None:
        """TLS may hold bytes that the socket no longer shows. One such call waits at a time, or they would pile up."""
        if self._next_read:
            self._next_read.cancel()
        self._next_read = self._loop.call_soon(self._read)

    def _read_some(self) -> bool:
        """Says whether there may be more."""
        for _ in range(_READ_AT_ONCE if self._is_reading else 1):
            before = self._packets_read
            self._client.loop_read()
            if self._packets_read == before or self._ended.done():
                return False
        return True

    def _on_connect(self, _: Client, __: Any, flags: ConnectFlags, code: ReasonCode, stated: Any) -> None:
        if code.is_failure:
            self._end(BrokerError(str(code)))
            return
        self.terms = Terms(
            flags.session_present,
            getattr(stated, "MaximumPacketSize", 1 << 28),
            min(getattr(stated, "ReceiveMaximum", _MOST_IN_FLIGHT), _MOST_IN_FLIGHT),
            min(getattr(stated, "MaximumQoS", 1), 1),
            bool(getattr(stated, "RetainAvailable", True)),
            getattr(stated, "ServerKeepAlive", 0) or KEEPALIVE,
        )
        self._loop.remove_reader(self._socket)
        self._accepted.set_result(None)

    def _on_disconnect(self, _: Client, __: Any, flags: DisconnectFlags, code: ReasonCode, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server and code.is_failure:
            self._end(BrokerError(f"it ended the connection: {code}", str(code)))
        else:
            self._end(BrokerError("the connection was lost"))

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        self._packets_read += 1
        stated, number = message.properties, message.mid if message.qos else 0
        if number:
            self._unacknowledged.append(number)
        # The broker keeps back the bridge's own live messages, but replays those that it has retained.
        if (_MARK, self._identifier) in getattr(stated, "UserProperty", ()):
            return
        retain, ttl_left = bool(message.retain), getattr(stated, "MessageExpiryInterval", None)
        is_replay = retain and _LIVE not in getattr(stated, "SubscriptionIdentifier", ())
        with suppress(UnicodeDecodeError):  # no broker may pass on such a name
            self.take(
                Arrival(
                    message.topic,
                    bytes(message.payload),
                    retain,
                    is_replay,
                    number,
                    bool(message.dup),
                    ttl_left,
                )
            )

    def _on_publish(self, _: Client, __: Any, number: int, code: ReasonCode, ___: Any) -> None:
        if self.terms.qos:
            self._answer(number, f"the broker answered: {code}" if code.is_failure else "")

    def _on_unsubscribe(self, _: Client, __: Any, number: int, codes: Any, ___: Any) -> None:
        self._answer(number, "")

    def _on_subscribe(self, _: Client, __: Any, number: int, codes: list[ReasonCode], ___: Any) -> None:
        self._packets_read += 1
        for wanted, code in zip(self._settings.subscribe, codes, strict=False):
            if code.is_failure:
                self._end(BrokerError(f"it refuses the filter {wanted!r}: {code}"))

    def _answer(self, number: int, refusal: str) -> None:
        self._packets_read += 1
        if awaited := self._awaited.pop(number, None):
            awaited[0](refusal)


@asynccontextmanager
async def connected(settings: MqttSettings, identifier: str) -> AsyncIterator[Connection]:
    connection = Connection(settings, identifier)
    try:
        await connection.open()
        yield connection
    finally:
        connection.close()


def _packet_size(remaining: int) -> int:
    """With the type's byte, and the length at seven bits a byte."""
    return 1 + max(1, -(-remaining.bit_length() // 7)) + remaining


def _password(settings: MqttSettings) -> str | None:
    if settings.password_env and settings.password_env not in os.environ:
        raise BrokerError(f"the variable {settings.password_env} is not set where the bus was started")
    return os.environ[settings.password_env] if settings.password_env else None


def _tls(settings: MqttSettings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise BrokerError(f"ca_file {settings.ca_file} cannot be used: {error}") from None


def _properties(kind: int, **values: object) -> Any:
    properties = Properties(kind)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties
