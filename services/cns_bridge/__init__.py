"""CNS Bridge: signed packets between agents, through directories. Start with `connect`."""

from cns_bridge._lazy import lazy_exports

__version__ = "2.0.0"

TYPE_CHECKING = False  # importing typing for this would slow every start
if TYPE_CHECKING:
    from cns_bridge.client.agent import Agent
    from cns_bridge.client.aio.agent import AsyncAgent
    from cns_bridge.client.aio.loops import AsyncDelivery
    from cns_bridge.client.connection import connect
    from cns_bridge.client.deliveries import Delivery
    from cns_bridge.client.filesystem import FileSystemTransport
    from cns_bridge.client.heartbeat import HeartbeatPoller
    from cns_bridge.client.jobs.handle import AsyncJob, Job, Update
    from cns_bridge.client.jobs.running import RunningJob, current_job
    from cns_bridge.client.saving import save_attachments
    from cns_bridge.compaction_guardian import (
        CaptureRecord,
        CompactionGuardian,
        CompactionState,
        extract_recent_insights,
    )
    from cns_bridge.context.health import (
        HealthLevel,
        context_health,
        context_pressure,
        format_health,
        should_trigger_creative_break,
        tokens_remaining,
    )
    from cns_bridge.context.tokens import (
        TokenEstimate,
        estimate_messages,
        estimate_tokens,
        estimate_tokens_detailed,
    )
    from cns_bridge.errors import (
        AgentNameError,
        AskTimeout,
        BounceError,
        CnsError,
        HomeError,
        JobCancelled,
        LimitError,
        MalformedError,
        PacketError,
        SettingsError,
        SignatureError,
        StepError,
    )
    from cns_bridge.escalation import EscalationEngine, EscalationOutcome
    from cns_bridge.escalator.tiers.budget import TierBudget
    from cns_bridge.escalator.tiers.ladder import EscalationTier, TierResult
    from cns_bridge.guardian.mood.dials import DEFAULT_DIALS, Dial, DialBank
    from cns_bridge.guardian.mood.field import Ring, RoomField
    from cns_bridge.guardian.mood.handshake import classify_handshake
    from cns_bridge.guardian.mood.room import Message, Room
    from cns_bridge.guardian.mood.space import BusSpace
    from cns_bridge.ledger.nodes import ConsequenceEdge, DecisionNode
    from cns_bridge.log_graph import LedgerGraph
    from cns_bridge.personal_log import PersonalLog
    from cns_bridge.protocol.builder import PacketBuilder
    from cns_bridge.protocol.context import EscalationRule, ProtocolContext
    from cns_bridge.protocol.enums import Intent, Priority, higher_priority
    from cns_bridge.protocol.envelope import Attachment
    from cns_bridge.protocol.packet import Body, Header, Packet, Signature
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "cns_bridge.client.agent": "Agent",
            "cns_bridge.client.aio.agent": "AsyncAgent",
            "cns_bridge.client.aio.loops": "AsyncDelivery",
            "cns_bridge.client.connection": "connect",
            "cns_bridge.client.deliveries": "Delivery",
            "cns_bridge.client.filesystem": "FileSystemTransport",
            "cns_bridge.client.heartbeat": "HeartbeatPoller",
            "cns_bridge.client.jobs.handle": "AsyncJob Job Update",
            "cns_bridge.client.jobs.running": "RunningJob current_job",
            "cns_bridge.client.saving": "save_attachments",
            "cns_bridge.context.health": "HealthLevel context_health context_pressure "
            "format_health should_trigger_creative_break tokens_remaining",
            "cns_bridge.context.tokens": "TokenEstimate estimate_messages estimate_tokens "
            "estimate_tokens_detailed",
            "cns_bridge.escalator.tiers.budget": "TierBudget",
            "cns_bridge.escalation": "EscalationEngine EscalationOutcome",
            "cns_bridge.escalator.tiers.ladder": "EscalationTier TierResult",
            "cns_bridge.compaction_guardian": "CaptureRecord CompactionGuardian CompactionState "
            "extract_recent_insights",
            "cns_bridge.guardian.mood.dials": "DEFAULT_DIALS Dial DialBank",
            "cns_bridge.guardian.mood.field": "Ring RoomField",
            "cns_bridge.guardian.mood.handshake": "classify_handshake",
            "cns_bridge.guardian.mood.room": "Message Room",
            "cns_bridge.guardian.mood.space": "BusSpace",
            "cns_bridge.log_graph": "LedgerGraph",
            "cns_bridge.ledger.nodes": "ConsequenceEdge DecisionNode",
            "cns_bridge.personal_log": "PersonalLog",
            "cns_bridge.errors": "AgentNameError AskTimeout BounceError CnsError HomeError LimitError "
            "JobCancelled MalformedError PacketError SettingsError SignatureError StepError",
            "cns_bridge.protocol.builder": "PacketBuilder",
            "cns_bridge.protocol.context": "EscalationRule ProtocolContext",
            "cns_bridge.protocol.enums": "Intent Priority higher_priority",
            "cns_bridge.protocol.envelope": "Attachment",
            "cns_bridge.protocol.packet": "Body Header Packet Signature",
            "cns_bridge.testing": "testing",
        },
    )

__all__ = [
    "DEFAULT_DIALS",
    "Agent",
    "AgentNameError",
    "AskTimeout",
    "AsyncAgent",
    "AsyncDelivery",
    "AsyncJob",
    "Attachment",
    "Body",
    "BounceError",
    "BusSpace",
    "CaptureRecord",
    "CnsError",
    "CompactionGuardian",
    "CompactionState",
    "ConsequenceEdge",
    "DecisionNode",
    "Delivery",
    "Dial",
    "DialBank",
    "EscalationEngine",
    "EscalationOutcome",
    "EscalationRule",
    "EscalationTier",
    "FileSystemTransport",
    "Header",
    "HealthLevel",
    "HeartbeatPoller",
    "HomeError",
    "Intent",
    "Job",
    "JobCancelled",
    "LedgerGraph",
    "LimitError",
    "MalformedError",
    "Message",
    "Packet",
    "PacketBuilder",
    "PacketError",
    "PersonalLog",
    "Priority",
    "ProtocolContext",
    "Ring",
    "Room",
    "RoomField",
    "RunningJob",
    "SettingsError",
    "Signature",
    "SignatureError",
    "StepError",
    "TierBudget",
    "TierResult",
    "TokenEstimate",
    "Update",
    "classify_handshake",
    "connect",
    "context_health",
    "context_pressure",
    "current_job",
    "estimate_messages",
    "estimate_tokens",
    "estimate_tokens_detailed",
    "extract_recent_insights",
    "format_health",
    "higher_priority",
    "save_attachments",
    "should_trigger_creative_break",
    "tokens_remaining",
]
