"""Settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TierSettings:
    pass


@dataclass(frozen=True)
class RuleSettings:
    pass


@dataclass(frozen=True)
class EscalatorSettings:
    pass
