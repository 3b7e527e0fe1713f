"""Messages, the bounded room that holds them, and how anything on the bus becomes one."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from cns_bridge.errors import PacketError
from cns_bridge.guardian.mood.handshake import classify_handshake
from cns_bridge.guardian.mood.tone import Tone, tone_of
from cns_bridge.protocol import loose
from cns_bridge.protocol.names import RECEIPT_SCHEMA
from cns_bridge.protocol.packet import Packet
from cns_bridge.timing.moments import seconds_or

CAPACITY = 1000
LONGEST_TEXT = 8000
UNKNOWN = "unknown"
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Message:
    """`text` is the intent, if there is one, and then the prose. `ts` is in epoch seconds."""

    author: str
    text: str
    ts: float = 0.0
    intent: str = field(default="", compare=False)
    image: bool = field(default=False, compare=False)

    @property
    def prose(self) -> str:
        return self.text.removeprefix(self.intent).lstrip()

    @cached_property
    def tone(self) -> Tone:
        return tone_of(self.intent.lower(), self.prose[:LONGEST_TEXT])

    @cached_property
    def is_cargo(self) -> bool:
        return classify_handshake(self.intent, self.prose) == "cargo"

    def to_dict(self) -> dict[str, Any]:
        return {"author": self.author, "text": self.text, "ts": self.ts}


class Room:
    """The latest messages, oldest first. `per_minute` is the true rate, where they are only a sample."""

    def __init__(self, name: str, messages: Iterable[Message] = (), per_minute: float | None = None) -> None:
        self.name = name
        self.messages = list(deque(messages, CAPACITY))
        self.per_minute = per_minute

    def add(self, message: Message) -> None:
        self.messages.append(message)
        del self.messages[:-CAPACITY]

    def newest(self, count: int) -> list[Message]:
        """Newest first."""
        return list(islice(reversed(self.messages), count))

    def __len__(self) -> int:
        return len(self.messages)


def to_message(item: object, now: float) -> Message | None:
    """None for what is no message, or says nothing. `now` is the time of one that gives none."""
    match item:
        case Message():
            return item
        case Packet():
            return from_packet(item, seconds_or(item.header.timestamp, now))
        case loose.Loose() if item.prose or item.intent:
            return _made(item.sender, item.intent, item.prose, seconds_or(item.time or "", now))
        case Mapping():
            return to_message(loose.read_value(item), now)
        case str():
            try:
                return to_message(loose.read_file(item.encode(errors="replace"), "text.txt"), now)
            except PacketError:
                return None
        case [str(author), str(text)]:
            return _made(author, None, text, now)
    return None


def from_packet(packet: Packet, ts: float) -> Message:
    header, body = packet.header, packet.body
    if packet.is_loose:  # its intent is only the default, and its data repeats the message
        return _made(header.origin_id, None, body.message, ts)
    prose = loose.prose_of({"message": body.message, "data": packet.data})
    intent = "receipt" if body.schema == RECEIPT_SCHEMA else str(header.intent)
    return _made(header.origin_id, intent, prose, ts, body.mime_type.startswith(("image/", "video/")))


def _made(author: str | None, intent: str | None, prose: str, ts: float, image: bool = False) -> Message:
    intent = (intent or "")[:_LONGEST_NAME].strip()
    text = f"{intent} {prose[:LONGEST_TEXT]}".strip()
    return Message((author or UNKNOWN)[:_LONGEST_NAME], text, ts, intent, image)
