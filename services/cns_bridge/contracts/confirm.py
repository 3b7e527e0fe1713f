"""A request to confirm an action, and what counts as a yes."""

from dataclasses import dataclass, fields
from typing import Any, Self

from cns_bridge.contracts.schemas import CONFIRM_SCHEMA
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet

WITH_RECEIPT = {"receipt": True}  # the data of an answer


@dataclass(frozen=True)
class Confirmation:
    """The `data` of the query whose id is `id`. `asked` may answer until `deadline`, in epoch seconds.

    `cause` is stimulus, trigger, model or pulse, and `sender` is whose it was.
    """

    id: str
    action: str
    description: str
    slots: dict[str, Any]
    stimulus: str | None
    cause: str
    sender: str
    asked: str
    deadline: float

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{key.name: data[key.name] for key in fields(cls)})


def is_request(packet: Packet) -> bool:
    """From anyone but nmi, the schema is a mere claim."""
    return packet.body.schema == CONFIRM_SCHEMA and packet.sender == "nmi"


def wants_receipt(answer: Packet) -> bool:
    """Human may ask to be told that an answer came in time. One that is too late is always told so."""
    return answer.sender == HUMAN and bool(answer.header.correlation_id) and answer.data == WITH_RECEIPT


def is_too_late(reply: Packet) -> bool:
    return reply.sender == "nmi" and reply.data.get("too_late") is True


def is_yes(text: str) -> bool:
    """The one word, in any letter case, as typed or as dictation closes it."""
    return text.strip().rstrip(".!").lower() == "yes"
