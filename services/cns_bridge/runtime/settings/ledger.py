"""[ledger]."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class LedgerSettings:
    """With `retention_days`, older history is pruned. Without it, nothing is ever deleted."""

    retention_days: float | None = field(default=None, metadata={"max": 36_500})

    def __post_init__(self) -> None:
        if self.retention_days is not None and self.retention_days <= 0:
            raise ValueError("retention_days must be above 0; leave it out to keep everything")
