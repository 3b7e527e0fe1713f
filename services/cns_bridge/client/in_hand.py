"""The packet that a handler has in hand. It is the cause of whatever the handler sends."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, Protocol

from cns_bridge.protocol import envelope, lineage
from cns_bridge.protocol.packet import Packet


class Holder(Protocol):
    @property
    def packet(self) -> Packet: ...


IN_HAND: ContextVar[Holder | None] = ContextVar("cns_bridge.in_hand", default=None)


@contextmanager
def holding(packet: Packet) -> Iterator[None]:
    """For a handler that is no job's."""
    token = IN_HAND.set(SimpleNamespace(packet=packet))
    try:
        yield
    finally:
        IN_HAND.reset(token)


def with_cause(data: dict[str, Any], correlation_id: str | None) -> dict[str, Any]:
    """`data` of a packet that is being sent. A reply to the packet in hand names its cause already."""
    holder = IN_HAND.get()
    cause = holder.packet.id if holder else lineage.OWN_CAUSE
    if not cause or cause == correlation_id or not envelope.is_name(cause):
        return data
    if not isinstance(data, dict) or not isinstance(data.get(envelope.KEY, {}), dict):
        return data  # which is refused later, with the reason
    return data if "cause" in envelope.of(data) else envelope.wrap(data, cause=cause)
