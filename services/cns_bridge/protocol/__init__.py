"""Packets, intents, priorities and signing (USCP 1.0). Nothing here does I/O."""

from cns_bridge.protocol.builder import PacketBuilder
from cns_bridge.protocol.context import EscalationRule, ProtocolContext
from cns_bridge.protocol.enums import Intent, Priority, higher_priority
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Body, Header, Packet, Signature

__all__ = [
    "Body",
    "EscalationRule",
    "Header",
    "Intent",
    "Limits",
    "Packet",
    "PacketBuilder",
    "Priority",
    "ProtocolContext",
    "Signature",
    "higher_priority",
]
