"""CNS Bridge: signed packets between agents, through directories. Start with `connect`."""

from cns_bridge._lazy import lazy_exports

__version__ = "2.0.0"

TYPE_CHECKING = False  # importing typing for this would slow every start
if TYPE_CHECKING:
    from cns_bridge.client.agent import Agent as Agent
    from cns_bridge.client.aio.agent import AsyncAgent as AsyncAgent
    from cns_bridge.client.aio.loops import AsyncDelivery as AsyncDelivery
    from cns_bridge.client.connection import connect as connect
    from cns_bridge.client.deliveries import Delivery as Delivery
    from cns_bridge.client.filesystem import FileSystemTransport as FileSystemTransport
    from cns_bridge.client.heartbeat import HeartbeatPoller as HeartbeatPoller
    from cns_bridge.client.jobs.handle import AsyncJob as AsyncJob
    from cns_bridge.client.jobs.handle import Job as Job
    from cns_bridge.client.jobs.handle import Update as Update
    from cns_bridge.client.jobs.running import RunningJob as RunningJob
    from cns_bridge.client.jobs.running import current_job as current_job
    from cns_bridge.client.saving import save_attachments as save_attachments
    from cns_bridge.compaction_guardian import CaptureRecord as CaptureRecord
    from cns_bridge.compaction_guardian import CompactionGuardian as CompactionGuardian
    from cns_bridge.compaction_guardian import CompactionState as CompactionState
    from cns_bridge.compaction_guardian import extract_recent_insights as extract_recent_insights
    from cns_bridge.context.health import HealthLevel as HealthLevel
    from cns_bridge.context.health import context_health as context_health
    from cns_bridge.context.health import context_pressure as context_pressure
    from cns_bridge.context.health import format_health as format_health
    from cns_bridge.context.health import should_trigger_creative_break as should_trigger_creative_break
    from cns_bridge.context.health import tokens_remaining as tokens_remaining
    from cns_bridge.context.tokens import TokenEstimate as TokenEstimate
    from cns_bridge.context.tokens import estimate_messages as estimate_messages
    from cns_bridge.context.tokens import estimate_tokens as estimate_tokens
    from cns_bridge.context.tokens import estimate_tokens_detailed as estimate_tokens_detailed
    from cns_bridge.errors import AgentNameError as AgentNameError
    from cns_bridge.errors import AskTimeout as AskTimeout
    from cns_bridge.errors import BounceError as BounceError
    from cns_bridge.errors import CnsError as CnsError
    from cns_bridge.errors import HomeError as HomeError
    from cns_bridge.errors import JobCancelled as JobCancelled
    from cns_bridge.errors import LimitError as LimitError
    from cns_bridge.errors import MalformedError as MalformedError
    from cns_bridge.errors import PacketError as PacketError
    from cns_bridge.errors import SettingsError as SettingsError
    from cns_bridge.errors import SignatureError as SignatureError
    from cns_bridge.errors import StepError as StepError
    from cns_bridge.escalation import EscalationEngine as EscalationEngine
    from cns_bridge.escalation import EscalationOutcome as EscalationOutcome
    from cns_bridge.escalator.tiers.budget import TierBudget as TierBudget
    from cns_bridge.escalator.tiers.ladder import EscalationTier as EscalationTier
    from cns_bridge.escalator.tiers.ladder import TierResult as TierResult
    from cns_bridge.guardian.mood.dials import DEFAULT_DIALS as DEFAULT_DIALS
    from cns_bridge.guardian.mood.dials import Dial as Dial
    from cns_bridge.guardian.mood.dials import DialBank as DialBank
    from cns_bridge.guardian.mood.field import Ring as Ring
    from cns_bridge.guardian.mood.field import RoomField as RoomField
    from cns_bridge.guardian.mood.handshake import classify_handshake as classify_handshake
    from cns_bridge.guardian.mood.room import Message as Message
    from cns_bridge.guardian.mood.room import Room as Room
    from cns_bridge.guardian.mood.space import BusSpace as BusSpace
    from cns_bridge.ledger.nodes import ConsequenceEdge as ConsequenceEdge
    from cns_bridge.ledger.nodes import DecisionNode as DecisionNode
    from cns_bridge.log_graph import LedgerGraph as LedgerGraph
    from cns_bridge.personal_log import PersonalLog as PersonalLog
    from cns_bridge.protocol.builder import PacketBuilder as PacketBuilder
    from cns_bridge.protocol.context import EscalationRule as EscalationRule
    from cns_bridge.protocol.context import ProtocolContext as ProtocolContext
    from cns_bridge.protocol.enums import Intent as Intent
    from cns_bridge.protocol.enums import Priority as Priority
    from cns_bridge.protocol.enums import higher_priority as higher_priority
    from cns_bridge.protocol.envelope import Attachment as Attachment
    from cns_bridge.protocol.packet import Body as Body
    from cns_bridge.protocol.packet import Header as Header
    from cns_bridge.protocol.packet import Packet as Packet
    from cns_bridge.protocol.packet import Signature as Signature
else:
    __getattr__, __dir__, __all__ = lazy_exports(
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
