"""The id of a schedule's turn. Its end is made from its start, so a turn is known whoever its sender is."""

from cns_bridge.protocol.ids import derived_id

_START = 24  # characters, which leaves 48 bits for the end


def turn_id(schedule: str, due_ns: int) -> str:
    return _completed(derived_id("schedule", schedule, str(due_ns))[:_START])


def is_a_turn(packet_id: str) -> bool:
    return packet_id == _completed(packet_id[:_START])


def _completed(start: str) -> str:
    return start + derived_id("turn", start)[_START:]
