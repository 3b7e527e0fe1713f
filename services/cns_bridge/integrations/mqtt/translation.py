"""MQTT's names and payloads as the bus's, and back. No I/O."""

import json
import math
import re
from contextlib import suppress
from functools import partial
from typing import Any

from cns_bridge._native import parser
from cns_bridge.errors import MalformedError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import decode_text
from cns_bridge.protocol.topics import check_topic, word_of
from cns_bridge.runtime.settings.mqtt import NAME

_TOKEN = re.compile(
    r'(?P<text>"(?:[^"\\]|\\.)*+"?)|(?P<number>-?\d++(?:\.\d++)?(?:e[-+]?\d++)?)|[-+]?(?:nan|inf(?:inity)?|ovf)',
    re.IGNORECASE | re.DOTALL,
)


def topic_of(name: str) -> str:
    """Raises PacketError if it is too long."""
    return check_topic(".".join([NAME, *map(word_of, name.split("/"))]))


def content_of(payload: bytes, limits: Limits) -> tuple[str, dict[str, Any]]:
    """The message and the data. Nothing in the payload reaches the envelope, but as an attachment."""
    limits.check_size(len(payload))
    with suppress(MalformedError):
        # Firmware in C often sends a string's end too.
        text = decode_text(payload, only_utf8=True).rstrip("\0")
        if text.lstrip().startswith("{") and (data := _object_in(text, limits)) is not None:
            return "", envelope.without(data)
        if _is_text(text, payload):
            return text, {}
    return "", envelope.wrap({}, attachments=[envelope.Attachment("payload", payload).to_dict()])


def _is_text(text: str, payload: bytes) -> bool:
    """Bytes that end in NUL may as well be a binary number, unless all before it can be printed."""
    if payload.endswith(b"\0"):
        return bool(text) and "".join(text.split()).isprintable()
    return "\0" not in text


def _object_in(text: str, limits: Limits) -> dict[str, Any] | None:
    """A sensor that fails prints `nan` or `inf`. That becomes null, and does not cost the other fields."""
    for attempt in (str, partial(_TOKEN.sub, _finite)):
        with suppress(PacketError):  # two levels are the packet's own
            data: dict[str, Any] = parser.loads(attempt(text).encode(), limits.max_nesting - 2)
            return data
    return None


def _finite(token: re.Match[str]) -> str:
    is_kept = token["text"] or (token["number"] and math.isfinite(float(token["number"])))
    return token[0] if is_kept else "null"


def payload_of(packet: Packet, data: dict[str, Any]) -> bytes:
    """The packet's message, or else `data`, or else its attachment."""
    if text := packet.text or (data and json.dumps(data, ensure_ascii=False)):
        return text.encode(errors="replace")
    return next((attachment.content for attachment in packet.attachments), b"")
