from cns_bridge.escalator.tiers.budget import TierBudget
from cns_bridge.escalator.tiers.engine import EscalationEngine, EscalationOutcome
from cns_bridge.escalator.tiers.ladder import EscalationTier, TierResult

__all__ = ["EscalationEngine", "EscalationOutcome", "EscalationTier", "TierBudget", "TierResult"]
