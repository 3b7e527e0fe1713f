"""CNS Bridge: signed packets between agents, through directories. Start with `connect`."""

import os

from cns_bridge._lazy import lazy_exports

__version__ = "1.0.0"

# Makes the module paths of 0.2, such as cns_bridge.packet, importable.
__path__.append(os.path.join(os.path.dirname(__file__), "_aliases"))

TYPE_CHECKING = False  # importing typing for this would slow every start
if TYPE_CHECKING:
    from cns_bridge.client.agent import Agent
    from cns_bridge.client.async_agent import AsyncAgent
    from cns_bridge.client.connection import connect
    from cns_bridge.client.filesystem import FileSystemTransport
    from cns_bridge.client.heartbeat import HeartbeatPoller
    from cns_bridge.errors import (
        AgentNameError,
        BounceError,
        CnsError,
        HomeError,
        LimitError,
        MalformedError,
        PacketError,
        SettingsError,
        SignatureError,
    )
    from cns_bridge.protocol.builder import PacketBuilder
    from cns_bridge.protocol.context import EscalationRule, ProtocolContext
    from cns_bridge.protocol.enums import Intent, Priority, higher_priority
    from cns_bridge.protocol.packet import Body, Header, Packet, Signature
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "cns_bridge.client.agent": "Agent",
            "cns_bridge.client.async_agent": "AsyncAgent",
            "cns_bridge.client.connection": "connect",
            "cns_bridge.client.filesystem": "FileSystemTransport",
            "cns_bridge.client.heartbeat": "HeartbeatPoller",
            "cns_bridge.errors": "AgentNameError BounceError CnsError HomeError LimitError MalformedError "
            "PacketError SettingsError SignatureError",
            "cns_bridge.protocol.builder": "PacketBuilder",
            "cns_bridge.protocol.context": "EscalationRule ProtocolContext",
            "cns_bridge.protocol.enums": "Intent Priority higher_priority",
            "cns_bridge.protocol.packet": "Body Header Packet Signature",
        },
    )

__all__ = [
    "Agent",
    "AgentNameError",
    "AsyncAgent",
    "Body",
    "BounceError",
    "CnsError",
    "EscalationRule",
    "FileSystemTransport",
    "Header",
    "HeartbeatPoller",
    "HomeError",
    "Intent",
    "LimitError",
    "MalformedError",
    "Packet",
    "PacketBuilder",
    "PacketError",
    "Priority",
    "ProtocolContext",
    "SettingsError",
    "Signature",
    "SignatureError",
    "connect",
    "higher_priority",
]
