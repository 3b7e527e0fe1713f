"""MQTT's names and payloads as the bus's, and back. No I/O."""

import json
import re
from contextlib import suppress
from typing import Any

from cns_bridge._native import parser
from cns_bridge.errors import PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.topics import check_topic
from cns_bridge.runtime.settings.mqtt import NAME


def topic_of(name: str) -> str:
    """Raises PacketError if it is too long."""
    return check_topic(".".join([NAME, *map(_word, name.split("/"))]))


def _word(level: str) -> str:
    spaced = re.sub("[ .]", "_", level.lower())
    return re.sub("[^a-z0-9_-]", lambda found: "-" + found[0].encode().hex(), spaced) or "_"


def content_of(payload: bytes, limits: Limits) -> tuple[str, dict[str, Any]]:
    """The message and the data. Nothing in the payload reaches the envelope, but as an attachment."""
    limits.check_size(len(payload))
    with suppress(UnicodeDecodeError):
        text = payload.decode("utf-8-sig")
        if text.lstrip().startswith("{"):
            with suppress(PacketError):  # two levels are the packet's own
                return "", envelope.without(parser.loads(text.encode(), limits.max_nesting - 2))
        if "\0" not in text:
            return text, {}
    return "", envelope.wrap({}, attachments=[envelope.Attachment("payload", payload).to_dict()])


def payload_of(packet: Packet) -> bytes:
    if text := packet.text or (packet.data and json.dumps(packet.data, ensure_ascii=False)):
        return text.encode(errors="replace")
    return next((attachment.content for attachment in packet.attachments), b"")
