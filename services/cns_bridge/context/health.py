"""How full a context window is. Every function raises ValueError for a count that cannot be."""

from enum import StrEnum

DEFAULT_LIMIT = 128_000
YELLOW_FROM, RED_FROM = 0.6, 0.8


class HealthLevel(StrEnum):
    GREEN = "green"
    YELLOW = "yellow"
    RED = "red"


def context_pressure(used: int, limit: int) -> float:
    """The share of the window that is used, at most 1.0."""
    if not limit > 0:
        raise ValueError(f"limit must be positive, not {limit}")
    if not used >= 0:
        raise ValueError(f"used must be non-negative, not {used}")
    return min(used, limit) / limit


def context_health(used: int, limit: int) -> HealthLevel:
    pressure = context_pressure(used, limit)
    if pressure >= RED_FROM:
        return HealthLevel.RED
    return HealthLevel.YELLOW if pressure >= YELLOW_FROM else HealthLevel.GREEN


def tokens_remaining(used: int, limit: int) -> int:
    return limit - used if context_pressure(used, limit) < 1 else 0


def should_trigger_creative_break(used: int, limit: int, *, threshold: float = RED_FROM) -> bool:
    if not 0 < threshold <= 1:
        raise ValueError(f"threshold must be above 0 and at most 1, not {threshold}")
    return context_pressure(used, limit) >= threshold


def format_health(used: int, limit: int) -> str:
    level = context_health(used, limit).upper()
    share = f"{used / limit:.1%}".replace(".0%", "%")
    return f"{level}: {used:,} / {limit:,} tokens ({share}), {tokens_remaining(used, limit):,} remaining"
