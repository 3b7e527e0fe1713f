"""BusSpace: reads traffic of any dialect as the talk in a room. It needs no home and no services."""

import time
from typing import Any, Self

from cns_bridge.guardian.mood import handshake
from cns_bridge.guardian.mood.dials import DialBank
from cns_bridge.guardian.mood.field import Ring, RoomField
from cns_bridge.guardian.mood.room import CAPACITY, Message, Room, to_message
from cns_bridge.protocol.text import one_line


class BusSpace:
    """Holds the latest 1,000 messages, so neither its memory nor a reading's cost grows with history."""

    def __init__(self, name: str, deadband: float = 0.25, bank: DialBank | None = None) -> None:
        self.name = name
        self.deadband = _checked("deadband", deadband)
        self.bank = DialBank() if bank is None else bank
        self.room = Room(name)
        self.skipped = 0
        self.status = ""
        self._references: dict[str, float] = {}

    def ingest(self, *packets: object) -> Self:
        """Takes packets, dicts, strings and (author, text) pairs, and counts the rest in `skipped`."""
        for packet in packets:
            self.packet(packet)
        return self

    def packet(self, packet: object) -> Message | None:
        """Ingests one, and returns its message, or None if it was skipped."""
        message = to_message(packet, time.time())
        if message is None:
            self.skipped += 1
        else:
            self.room.add(message)
        return message

    def read_field(self, bank: DialBank | None = None) -> RoomField:
        return RoomField((self.bank if bank is None else bank).readings(self.room))

    read = read_field

    def handshake(self, window: int | None = None) -> float:
        """(cargo - receipts) / all, over the room or its last `window` messages."""
        return handshake.balance(self._cargo(window))

    def handshake_kind(self, window: int | None = None) -> str:
        return handshake.kind_of(self._cargo(window))

    def deadband_check(self, metric: str = "warmth", threshold: float | None = None) -> Ring | None:
        """Rings if `metric` has moved by `threshold` since the first call, or since its last ring."""
        threshold = self.deadband if threshold is None else _checked("threshold", threshold)
        field = self.read_field()
        value = field.value_of(metric)
        previous = self._references.setdefault(metric, value)
        if value == previous or abs(value - previous) < threshold:
            return None
        self._references[metric] = value
        direction = "up" if value > previous else "down"
        text = f"{self.name}: {metric} went {direction} from {previous:+.2f} to {value:+.2f} ({field.feel()})"
        return Ring(
            direction, metric, value, previous, threshold, field.readings, text, time.time(), self.handshake()
        )

    def tint(self, field: RoomField | None = None) -> str:
        """A status line for `field`, or for the room as it is now."""
        field = field or self.read_field()
        feel = field.feel() if self.room or field != self.read_field() else "quiet"
        return (
            f"{one_line(self.name)} is {feel}: warmth {field.warmth():+.2f}, "
            f"kappa {field.concentration():.2f}, handshake {self.handshake_kind()}"
        )

    def send_back(self, field: RoomField | None = None) -> str:
        """Returns the status line, and keeps it in `status`."""
        self.status = self.tint(field)
        return self.status

    def tint_target(self) -> str:
        """What `send_back` writes to."""
        return "the bus status line"

    def to_dict(self) -> dict[str, Any]:
        field = self.read_field()
        return {
            "status": self.tint(field),
            "dials": field.readings,
            "warmth": field.warmth(),
            "kappa": field.concentration(),
            "handshake": self.handshake(),
            "handshake_kind": self.handshake_kind(),
            "messages": len(self),
            "agents": len({message.author.lower() for message in self.room.messages}),
            "skipped": self.skipped,
        }

    def __len__(self) -> int:
        return len(self.room)

    def _cargo(self, window: int | None) -> list[bool]:
        if window is not None and window < 0:
            raise ValueError(f"window must not be negative, not {window}")
        return [message.is_cargo for message in self.room.newest(CAPACITY if window is None else window)]


def _checked(name: str, value: float) -> float:
    if not value >= 0:
        raise ValueError(f"{name} must be a number from 0 up, not {value}")
    return value
