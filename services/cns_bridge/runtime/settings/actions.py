"""Settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ActionSettings:
    pass


@dataclass(frozen=True)
class NmiSettings:
    pass
