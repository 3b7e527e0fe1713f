"""Packets and counts in a few words."""

import json
import time

from cns_bridge.contracts import confirm
from cns_bridge.contracts.schemas import MEMORY_SCHEMAS, PASSED_SCHEMA, QUESTION_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Priority
from cns_bridge.protocol.packet import Body, Packet
from cns_bridge.protocol.text import error_line, one_line
from cns_bridge.timing.spans import rough_span


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    """With every digit that a sensor would send. Ten decimals or more come from arithmetic, and are rounded."""
    if isinstance(value, int) and abs(value) < 1 << 64:
        return f"{value:,}"
    text = f"{value:,.15g}"
    return f"{value:,.8g}" if len(text.partition(".")[2]) >= 10 else text


def short_id(packet_id: str) -> str:
    return packet_id[:8] if len(packet_id) == 36 and packet_id[:8].isalnum() else one_line(packet_id, 40)


def is_question(packet: Packet) -> bool:
    """Put by the escalator. From anyone else, the names in its data would be mere claims."""
    return packet.body.schema == QUESTION_SCHEMA and packet.header.origin_id == "escalator"


def best_answer(packet: Packet, width: int) -> str | None:
    """Of a question: what a model offered without being sure enough."""
    data = packet.body.data
    if not (is_question(packet) and data.get("best_answer")):
        return None
    return f"{one_line(data['best_answer'], width)} ({data.get('best_tier')}, {data.get('best_confidence')})"


def sender(packet: Packet) -> str:
    origin, data = one_line(packet.header.origin_id, 64), packet.body.data
    if origin == "escalator" and packet.body.schema in (QUESTION_SCHEMA, PASSED_SCHEMA):
        return f"{one_line(str(data.get('asker') or data.get('sender')), 64)} (via escalator)"
    if not packet.is_loose:
        return origin if packet.author == packet.sender else f"{origin} (by {one_line(packet.author, 64)})"
    claimed = packet.body.data.get("sender")
    return f"{one_line(str(claimed), 40)} (unverified, via {origin})" if claimed else f"{origin} (unverified)"


def kind(packet: Packet) -> str:
    header = packet.header
    name = "bounce" if packet.is_bounce else "question" if is_question(packet) else str(header.intent)
    if confirm.is_request(packet):
        left = packet.body.data["deadline"] - time.time()
        name = f"confirm, {rough_span(left)} left" if left > 0 else "confirm, expired"
    return name if header.priority == Priority.NORMAL else f"{name}, {header.priority}"


def gist(packet: Packet, width: int = 80) -> str:
    if confirm.is_request(packet):  # nobody can say yes to half of it
        return packet.text
    packet = without_notes(packet)
    data = senders_data(packet)
    shortened = error_line if packet.is_bounce else one_line
    text = shortened(packet.body.message or (json.dumps(data, ensure_ascii=False) if data else ""), width)
    files = envelope.listed(packet.body.data)
    return f"{text} ({counted(len(files), 'attachment')})".lstrip() if files else text


def without_notes(packet: Packet) -> Packet:
    """For an onlooker. A memory is its owner's alone, so a packet about one is shown without its content."""
    schema = packet.body.schema
    return (
        Packet(packet.header, Body(message="(memory)", schema=schema)) if schema in MEMORY_SCHEMAS else packet
    )


def senders_data(packet: Packet) -> object:
    """Without the escalator's wrapping."""
    data, schema = packet.data, packet.body.schema
    if packet.header.origin_id == "escalator" and schema in (QUESTION_SCHEMA, PASSED_SCHEMA):
        return data.get("context" if schema == QUESTION_SCHEMA else "data")
    return data
