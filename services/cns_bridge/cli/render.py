"""Packets and tables as a person reads them."""

import json
import time
from collections.abc import Sequence

from cns_bridge.protocol.enums import Priority
from cns_bridge.protocol.packet import Packet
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


def clock(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def short_id(packet_id: str) -> str:
    return packet_id[:8] if len(packet_id) == 36 and packet_id[:8].isalnum() else one_line(packet_id, 40)


def sender(packet: Packet) -> str:
    origin = one_line(packet.header.origin_id, 64)
    if not packet.is_loose:
        return origin
    claimed = packet.body.data.get("sender")
    return f"{one_line(str(claimed), 40)} (unverified, via {origin})" if claimed else f"{origin} (unverified)"


def kind(packet: Packet) -> str:
    header = packet.header
    name = "bounce" if packet.is_bounce else str(header.intent)
    return name if header.priority == Priority.NORMAL else f"{name}, {header.priority}"


def gist(packet: Packet, width: int = 80) -> str:
    return one_line(packet.body.message or (json.dumps(packet.body.data) if packet.body.data else ""), width)


def in_full(packet: Packet) -> str:
    """The text is indented, so that it cannot pass for the heading of another packet."""
    header, body = packet.header, packet.body
    heading = f"{one_line(header.packet_id)}  from {sender(packet)}  {kind(packet)}"
    if header.correlation_id:
        heading += f"  re {short_id(header.correlation_id)}"
    lines = body.message.splitlines()
    if body.data and not (packet.is_loose or packet.is_bounce):
        lines.append(f"data: {json.dumps(body.data, ensure_ascii=False)}")
    return "\n".join([heading, *(f"  {line}".rstrip() for line in lines)])
