"""A packet, its parts and its builder."""

from cns_bridge.protocol import Body, Header, Intent, Packet, PacketBuilder, Priority, Signature

__all__ = ["Body", "Header", "Intent", "Packet", "PacketBuilder", "Priority", "Signature"]
