"""Reads the mood of any messages, with no bus. Start with `BusSpace`."""

from cns_bridge.guardian.mood.dials import DEFAULT_DIALS, Dial, DialBank
from cns_bridge.guardian.mood.field import Ring, RoomField
from cns_bridge.guardian.mood.handshake import classify_handshake
from cns_bridge.guardian.mood.room import Message, Room
from cns_bridge.guardian.mood.space import BusSpace

__all__ = [
    "DEFAULT_DIALS",
    "BusSpace",
    "Dial",
    "DialBank",
    "Message",
    "Ring",
    "Room",
    "RoomField",
    "classify_handshake",
]
