"""Builds a packet one field at a time."""

from typing import Any, Self

from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.packet import Body, Header, Packet


class PacketBuilder:
    """Each `build` gives a new packet, with its own id unless `with_packet_id` fixed one."""

    def __init__(self, origin_id: str) -> None:
        self._header: dict[str, Any] = {"origin_id": origin_id}
        self._body: dict[str, Any] = {}
        self._data: dict[str, Any] = {}
        self._signer: tuple[str, str] | None = None

    def to(self, destination_id: str) -> Self:
        self._header["destination_id"] = destination_id
        return self

    def with_intent(self, intent: Intent | str) -> Self:
        self._header["intent"] = Intent(intent)
        return self

    def with_priority(self, priority: Priority | str) -> Self:
        self._header["priority"] = Priority(priority)
        return self

    def with_packet_id(self, packet_id: str) -> Self:
        self._header["packet_id"] = packet_id
        return self

    def with_correlation_id(self, correlation_id: str | None) -> Self:
        self._header["correlation_id"] = correlation_id
        return self

    def with_data(self, /, **data: Any) -> Self:
        self._data.update(data)
        return self

    def with_message(self, message: str) -> Self:
        self._body["message"] = message
        return self

    def with_schema(self, schema: str | None) -> Self:
        self._body["schema"] = schema
        return self

    def signed_with(self, secret: str, key_id: str = "default") -> Self:
        self._signer = secret, key_id
        return self

    def build(self) -> Packet:
        packet = Packet(Header(**self._header), Body(dict(self._data), **self._body))
        return packet.sign(*self._signer) if self._signer else packet
