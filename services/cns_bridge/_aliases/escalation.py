from cns_bridge.escalator.budget import TierBudget
from cns_bridge.escalator.engine import EscalationEngine, EscalationOutcome
from cns_bridge.escalator.ladder import EscalationTier, TierResult

__all__ = ["EscalationEngine", "EscalationOutcome", "EscalationTier", "TierBudget", "TierResult"]
