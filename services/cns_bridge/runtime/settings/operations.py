"""[logs], [metrics] and [ledger]: what a bus tells and keeps of its own running."""

from dataclasses import dataclass, field
from typing import Literal

from cns_bridge.protocol.names import SERVICES, did_you_mean


@dataclass(frozen=True)
class LogSettings:
    level: Literal["debug", "info", "warning", "error"] = "info"
    max_bytes: int = field(default=5 << 20, metadata={"min": 1024})
    backups: int = field(default=3, metadata={"min": 1, "max": 100})


@dataclass(frozen=True)
class MetricsSettings:
    ports: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, port in self.ports.items():
            if name not in SERVICES:
                raise ValueError(f"ports.{name} is not a service{did_you_mean(name, SERVICES)}")
            if not 0 <= port <= 65535:
                raise ValueError(f"ports.{name} must be a port from 0 to 65535, not {port}")


@dataclass(frozen=True)
class LedgerSettings:
    """`retention_days` prunes all older history. `max_readings_bytes` bounds that of publications alone."""

    retention_days: float | None = field(default=None, metadata={"max": 36_500})
    max_readings_bytes: int | None = field(default=None, metadata={"min": 0})

    def __post_init__(self) -> None:
        if self.retention_days is not None and self.retention_days <= 0:
            raise ValueError("retention_days must be above 0; leave it out to keep everything")
