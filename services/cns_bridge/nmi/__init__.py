"""The neuro-muscular interface: pulses become command chains, and chains become telemetry.

Everything exported here works with no bus. Start with `ClawNmiAdapter.dispatch_pulse`.
"""

from cns_bridge.contracts.chain import AgentState, ClawAction, Command, CommandChain, EquipmentSlot
from cns_bridge.contracts.pulse import Constraint, ConstraintKind, IntentType, ReasoningPulse
from cns_bridge.contracts.reflex import (
    EXACT_FROM,
    SIMILAR_FROM,
    MatchType,
    PincherHook,
    ReflexMatch,
    ReflexTrigger,
)
from cns_bridge.contracts.schemas import PULSE_SCHEMA
from cns_bridge.contracts.telemetry import ContactState, SensorPayload, Status, TelemetryFrame
from cns_bridge.nmi.adapter import ClawNmiAdapter
from cns_bridge.nmi.claw import Claw
from cns_bridge.nmi.dispatcher import NmiDispatcher, PulseRefused
from cns_bridge.nmi.energy import ConservationBudget, Tension
from cns_bridge.runtime.settings.actions import ActionSettings

__all__ = [
    "EXACT_FROM",
    "PULSE_SCHEMA",
    "SIMILAR_FROM",
    "ActionSettings",
    "AgentState",
    "Claw",
    "ClawAction",
    "ClawNmiAdapter",
    "Command",
    "CommandChain",
    "ConservationBudget",
    "Constraint",
    "ConstraintKind",
    "ContactState",
    "EquipmentSlot",
    "IntentType",
    "MatchType",
    "NmiDispatcher",
    "PincherHook",
    "PulseRefused",
    "ReasoningPulse",
    "ReflexMatch",
    "ReflexTrigger",
    "SensorPayload",
    "Status",
    "TelemetryFrame",
    "Tension",
]
