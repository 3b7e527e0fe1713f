"""Packets and tables as a person reads them."""

import json
from collections.abc import Sequence

from cns_bridge.contracts import confirm
from cns_bridge.contracts.schemas import TELEMETRY_SCHEMA
from cns_bridge.operating.wording import (
    best_answer,
    counted,
    is_question,
    kind,
    sender,
    senders_data,
    short_id,
)
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.spans import format_span


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [list(headings), *([("-" if cell is None else str(cell)) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings))]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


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
    if (data := senders_data(packet)) and not (packet.is_loose or packet.is_bounce):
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


def _climb_so_far(question: Packet) -> list[str]:
    data = question.body.data
    lines = [f"best answer so far: {best_answer(question, 4000) or 'none'}"]
    lines += [f"{tried['tier']}: {one_line(tried['reason'], 300)}" for tried in data.get("attempts", ())]
    if data.get("actions"):
        lines.append(f"actions: {', '.join(data['actions'])}")
    return [*lines, f"answer with: cns reply {short_id(question.header.packet_id)} TEXT"]
