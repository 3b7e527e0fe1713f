"""The half of an agent that makes, signs and writes packets."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from inspect import signature
from typing import Any, Concatenate, ParamSpec, TypedDict, TypeVar, Unpack

from cns_bridge.client.filesystem import FileSystemTransport
from cns_bridge.client.in_hand import with_cause
from cns_bridge.errors import PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.builder import PacketBuilder
from cns_bridge.protocol.context import ProtocolContext
from cns_bridge.protocol.enums import Intent, Priority, to_intent, to_priority
from cns_bridge.protocol.envelope import Attachment
from cns_bridge.protocol.ids import new_id, new_reading_id
from cns_bridge.protocol.names import HERMES
from cns_bridge.protocol.packet import PLAIN, Body, Header, Packet

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Extras(TypedDict, total=False):
    """`send`'s keywords, but for the recipient and the content."""

    intent: Intent | str | None
    priority: Priority | str | None
    correlation_id: str | None
    schema: str | None
    packet_id: str | None
    thread: str | None
    attachments: Iterable[Attachment]
    ttl: float | None
    delay: float | None
    at: datetime | str | None


class Options(Extras, total=False):
    data: dict[str, Any] | None


class SharedOptions(Options, total=False):
    destination_id: str
    message: str


def with_parameters_of(
    model: Callable[Concatenate[Any, Arguments], object],
) -> Callable[[Callable[..., Result]], Callable[Concatenate[Any, Arguments], Result]]:
    """For a method that passes its arguments on to `model`: `help` and type checkers show that one's."""

    def decorate(method: Callable[..., Result]) -> Callable[Concatenate[Any, Arguments], Result]:
        vars(method)["__signature__"] = signature(model)
        return method

    return decorate


@contextmanager
def replying_to(packet: Packet) -> Iterator[None]:
    """Marks an error as the reply's fault, so that a worker does not do the packet's work again."""
    try:
        yield
    except PacketError as error:
        error.reply_to = packet.id
        raise


def _id_for(data: dict[str, Any]) -> str:
    is_publication = isinstance(data, dict) and envelope.KEY in data and "publish" in envelope.of(data)
    return new_reading_id() if is_publication else new_id()


class Sender:
    agent_id: str
    transport: FileSystemTransport
    context: ProtocolContext
    secret: str | None
    is_on_the_bus = False

    def compose(
        self,
        intent: Intent | str | None = None,
        data: dict[str, Any] | None = None,
        message: str = "",
        priority: Priority | str | None = None,
        destination_id: str = HERMES,
        correlation_id: str | None = None,
        schema: str | None = None,
        *,
        packet_id: str | None = None,
        thread: str | None = None,
        attachments: Iterable[Attachment] = (),
        ttl: float | None = None,
        delay: float | None = None,
        at: datetime | str | None = None,
    ) -> Packet:
        """The signed packet that `send` would write."""
        intent = to_intent(intent or self.context.default_intent)
        priority = to_priority(priority or self.context.default_priority)
        data = {} if data is None else data
        if attachments or (thread, ttl, delay, at) != (None, None, None, None):
            files = envelope.encoded(attachments, self.transport.settings.limits) if attachments else None
            when = at.isoformat() if isinstance(at, datetime) else at
            data = envelope.asking(
                data, {"thread": thread, "attachments": files or None, "ttl": ttl, "delay": delay, "at": when}
            )
            if when and not packet_id:  # with one, it may be a resend
                envelope.check_time_to_come(when, time.time())
        if self.is_on_the_bus:
            data = with_cause(data, correlation_id)
        fields = self.agent_id, packet_id or _id_for(data), intent, priority, destination_id
        secret = type(self).signed is Sender.signed and self._signing_secret()
        if secret and (packet := PLAIN.compose(*fields, correlation_id, data, message, schema, secret)):
            return packet
        header = Header(*fields, correlation_id=correlation_id)
        return self.signed(Packet(header, Body(data, message, schema=schema)))

    def compose_many(self, items: Iterable[Mapping[str, Any] | Packet | str], **shared: Any) -> list[Packet]:
        """The signed packets that `send_many` would write."""
        if "attachments" in shared:  # an iterator would serve only the first
            shared["attachments"] = list(shared["attachments"])
        packets = []
        for item in items:
            if isinstance(item, Packet):
                if self.is_on_the_bus:
                    item.body.data = with_cause(item.body.data, item.header.correlation_id)
                packets.append(self.signed(item))
            else:
                own = {"message": item} if isinstance(item, str) else item
                packets.append(self.compose(**{**shared, **own}))
        return packets

    def signed(self, packet: Packet) -> Packet:
        """Signs the packet in place, if this agent has a secret, and returns it."""
        secret = self._signing_secret()
        return packet.sign(secret, self.agent_id) if secret else packet

    @with_parameters_of(compose)
    def send(self, *arguments: Any, **keywords: Any) -> Packet:
        """Writes one packet and returns it. To retry safely, repeat the call with the same `packet_id`."""
        packet = self.compose(*arguments, **keywords)
        self._put(packet)
        return packet

    def tell(self, destination_id: str, message: str = "", **keywords: Unpack[Options]) -> Packet:
        """`send`, with the recipient first."""
        return self.send(message=message, destination_id=destination_id, **keywords)

    def send_many(
        self, items: Iterable[Mapping[str, Any] | Packet | str], **shared: Unpack[SharedOptions]
    ) -> list[Packet]:
        """Sends packets in order, with one flush. If any is invalid, none is sent.

        An item is a mapping of `send`'s keywords, a message, or a packet. `shared` keywords apply to all
        but the packets.
        """
        packets = self.compose_many(items, **shared)
        self.transport.send_many(packets)
        return packets

    def reply(self, packet: Packet, message: str = "", **keywords: Unpack[Options]) -> Packet | None:
        """Answers `packet`, at its priority and in its thread. A bounce, receipt or heartbeat gives None."""
        answer = self.reply_keywords(packet, message, keywords)
        with replying_to(packet):
            return self.send(**answer) if answer else None

    def reply_keywords(
        self, packet: Packet, message: str, keywords: Mapping[str, Any]
    ) -> dict[str, Any] | None:
        """What `reply` passes to `send`."""
        if packet.is_notice:
            return None
        header = packet.header
        fixed = {"message": message, "destination_id": header.origin_id, "correlation_id": header.packet_id}
        thread = {"thread": packet.thread} if packet.thread else {}
        return {"intent": Intent.RESPONSE, "priority": header.priority, **thread, **keywords, **fixed}

    def builder(self) -> PacketBuilder:
        builder = PacketBuilder(self.agent_id)
        builder.with_intent(self.context.default_intent).with_priority(self.context.default_priority)
        secret = self._signing_secret()
        return builder.signed_with(secret, self.agent_id) if secret else builder

    def _put(self, packet: Packet) -> None:
        self.transport.send(packet)

    def _signing_secret(self) -> str | None:
        return self.secret
