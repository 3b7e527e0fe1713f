"""Asks a relay, such as a bridge, to answer once it has passed on all that was sent to it until now."""

from typing import Any, NamedTuple, Self

from cns_bridge.contracts.schemas import CATCH_UP_SCHEMA
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.packet import Packet

_IMPRECISION = 0.1  # of the time at which a packet arrived; a relay pauses for longer between connections


def query(relay: str) -> dict[str, Any]:
    """Keywords of Agent.send. It is urgent, so that it passes what waits to go out."""
    return {
        "destination_id": relay,
        "intent": Intent.COMMAND,
        "priority": Priority.HIGH,
        "schema": CATCH_UP_SCHEMA,
    }


class Answer(NamedTuple):
    """On the bus's clock: since when the relay has been connected, and since when its mail has been kept for it."""

    listening_since: float
    kept_since: float

    @classmethod
    def of(cls, packet: Packet) -> Self:
        return cls(*(float(packet.data[key]) for key in cls._fields))

    def may_have_lost(self, since: float, *, unassured: bool) -> bool:
        """`unassured` says that the publisher's messages are not kept for a relay that is away."""
        return (self.listening_since if unassured else self.kept_since) > since + _IMPRECISION
