"""Makes a reply from a handler's result. pydantic and numpy are recognised without being imported."""

import dataclasses
import json
import sys
from collections import deque
from collections.abc import Mapping, MappingView, Set
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from cns_bridge.client.sender import Sender
from cns_bridge.contracts.jobs import JobKey, reply_id
from cns_bridge.errors import PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.envelope import Attachment
from cns_bridge.protocol.limits import SIGNATURE_ROOM, Limits
from cns_bridge.protocol.packet import Packet

_PLAIN = frozenset((str, int, float, bool, type(None)))


@dataclasses.dataclass(frozen=True)
class Reply:
    """A result with both text and data. Unlike any other, it also answers a publication."""

    message: str
    data: dict[str, Any]


def compose_reply(sender: Sender, packet: Packet, result: object) -> Packet | None:
    """The reply, or None if none is due. Raises PacketError if it can never be sent.

    Its id is the same on every attempt, so that it is routed once.
    """
    if result is None or isinstance(result, Packet):  # a Packet is what `reply` and `tell` return
        return None
    if packet.header.intent == Intent.RESPONSE:  # answering an answer could go on for ever
        return None
    if packet.topic and not isinstance(result, Reply):
        return None
    try:
        message, keywords = _content_of(result)
    except RecursionError:
        raise PacketError("it is nested too deeply, or contains itself") from None
    except Exception as error:  # converting it may run the result's own code
        raise PacketError(str(error)) from error
    keywords["packet_id"] = reply_id(JobKey(packet.sender, packet.id, sender.agent_id))
    reply = sender.compose(**sender.reply_keywords(packet, message, keywords) or {})
    check_routable(reply, sender.transport.settings.limits)
    return reply


def _content_of(result: object) -> tuple[str, dict[str, Any]]:
    """The reply's message, and its other keywords."""
    if isinstance(result, str):
        return plain(result), {}
    if isinstance(result, Mapping):
        return "", {"data": envelope.admit(plain(result))}
    if isinstance(result, Attachment):
        return "", {"attachments": [result]}
    if isinstance(result, Reply):
        return result.message, {"data": result.data}
    return json.dumps(plain(result), ensure_ascii=False, allow_nan=False), {}


def check_routable(reply: Packet, limits: Limits) -> None:
    """Raises PacketError for what the transport would refuse for its size or its nesting."""
    if len(reply.to_bytes(limits)) + SIGNATURE_ROOM <= limits.max_packet_bytes:
        return
    data, author = reply.body.data, reply.signature.key_id
    if author != reply.sender:  # the transport names the member in a pool's answer
        data = envelope.wrap(data, author=author)
    routed = Packet(reply.header, dataclasses.replace(reply.body, data=data))
    limits.check_size(len(routed.signing_payload()) + SIGNATURE_ROOM)


def plain(value: Any) -> Any:
    """The value in JSON's own types. Raises TypeError for what has no such form."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Mapping):
        members = {_key(key): plain(member) for key, member in value.items()}
        if len(members) < len(value):
            raise TypeError("two keys of a dict are the same as text")
        return members
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(_simpler(value))


def _key(key: object) -> str:
    simple = plain(key)
    if isinstance(simple, str):
        return simple
    if isinstance(simple, list | dict):
        raise TypeError(f"a {type(key).__name__} cannot be a key in JSON")
    return "null" if simple is None else str(simple).lower()


def _simpler(value: Any) -> object:
    if isinstance(value, Enum):
        return value.value
    if _is_a(value, "pydantic", "BaseModel") and hasattr(value, "model_dump"):
        with suppress(ValueError):  # it holds something that pydantic has no JSON for, such as an array
            return value.model_dump(mode="json")
        return value.model_dump()
    if _is_a(value, "pydantic", "BaseModel") or _is_a(value, "pydantic.v1", "BaseModel"):
        return value.dict()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if _is_a(value, "numpy", "ndarray") or _is_a(value, "numpy", "generic"):
        return _from_numpy(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, UUID | Decimal | PurePath):  # a Decimal would lose digits as a number
        return str(value)
    if isinstance(value, Set):
        with suppress(TypeError):
            return sorted(value)
    if isinstance(value, Set | MappingView | deque | range):
        return list(value)  # type: ignore[arg-type]
    if isinstance(value, str):  # a subclass, whose own __str__ may say something else
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


def _from_numpy(value: Any) -> object:
    """`tolist` would give fine times as bare counts of nanoseconds, and a long double as itself."""
    coarser = {"M": str, "m": "timedelta64[us]", "f": float, "c": complex}.get(value.dtype.kind)
    return (value.astype(coarser) if coarser else value).tolist()


def _is_a(value: object, module: str, name: str) -> bool:
    """No value can be of a class whose module was never imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
