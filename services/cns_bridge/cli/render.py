"""Packets and tables as a person reads them."""

import json
import time
from collections.abc import Sequence

from cns_bridge.contracts import confirm
from cns_bridge.contracts.schemas import PASSED_SCHEMA, QUESTION_SCHEMA, TELEMETRY_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Priority
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.spans import format_span
from cns_bridge.protocol.text import one_line


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [list(headings), *([("-" if cell is None else str(cell)) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings))]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def clock(moment: float, *, date: bool = True) -> str:
    """In local time, with its zone."""
    return time.strftime(f"{'%Y-%m-%d ' * date}%H:%M:%S %Z", time.localtime(moment))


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
        name = f"confirm, {span(left)} left" if left > 0 else "confirm, expired"
    return name if header.priority == Priority.NORMAL else f"{name}, {header.priority}"


def gist(packet: Packet, width: int = 80) -> str:
    if confirm.is_request(packet):  # nobody can say yes to half of it
        return packet.text
    data = _senders_data(packet)
    text = one_line(packet.body.message or (json.dumps(data) if data else ""), width)
    files = envelope.listed(packet.body.data)
    return f"{text} ({counted(len(files), 'attachment')})".lstrip() if files else text


def in_full(packet: Packet) -> str:
    """The text is indented, so that it cannot pass for the heading of another packet."""
    header, body = packet.header, packet.body
    heading = f"{one_line(header.packet_id)}  from {sender(packet)}  {kind(packet)}"
    if packet.topic:
        heading += f"  on {one_line(str(packet.topic))}"
    if packet.retained:
        heading += f" (retained, {format_span(packet.age or 0)} old)"
    if header.correlation_id:
        heading += f"  re {short_id(header.correlation_id)}"
    if packet.thread:
        heading += f"  thread {one_line(str(packet.thread), 80)}"
    lines = body.message.splitlines()
    if body.schema == TELEMETRY_SCHEMA and body.data.get("say"):
        lines += f"say: {body.data['say']}".splitlines()
    if (data := _senders_data(packet)) and not (packet.is_loose or packet.is_bounce):
        lines.append(f"data: {json.dumps(data, ensure_ascii=False)}")
    lines += [
        f"attachment: {one_line(file['name'])} ({file['media_type']}, {counted(file['bytes'], 'byte')})"
        for file in envelope.listed(body.data)
    ]
    if is_question(packet):
        lines += _climb_so_far(packet)
    if confirm.is_request(packet):
        lines.append(f"answer with: cns reply {short_id(packet.id)} yes")
    return "\n".join([heading, *(f"  {line}".rstrip() for line in lines)])


def _senders_data(packet: Packet) -> object:
    """Without the escalator's wrapping."""
    data, schema = packet.data, packet.body.schema
    if packet.header.origin_id == "escalator" and schema in (QUESTION_SCHEMA, PASSED_SCHEMA):
        return data.get("context" if schema == QUESTION_SCHEMA else "data")
    return data


def _climb_so_far(question: Packet) -> list[str]:
    data = question.body.data
    lines = [f"best answer so far: {best_answer(question, 4000) or 'none'}"]
    lines += [f"{tried['tier']}: {one_line(tried['reason'], 300)}" for tried in data.get("attempts", ())]
    if data.get("actions"):
        lines.append(f"actions: {', '.join(data['actions'])}")
    return [*lines, f"answer with: cns reply {short_id(question.header.packet_id)} TEXT"]
