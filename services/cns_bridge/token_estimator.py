"""Estimates a text's tokens, and says how full a context window is."""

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

__all__ = [
    "HealthLevel",
    "TokenEstimate",
    "context_health",
    "context_pressure",
    "estimate_messages",
    "estimate_tokens",
    "estimate_tokens_detailed",
    "format_health",
    "should_trigger_creative_break",
    "tokens_remaining",
]
