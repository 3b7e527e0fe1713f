"""Energy, and the tension that comes of spending it. Nothing here reads a clock."""

from dataclasses import dataclass
from typing import Self

from cns_bridge.contracts.pulse import number

TRIM_ABOVE = 0.7
CRITICAL_ABOVE = 0.8


@dataclass
class ConservationBudget:
    """Work spends it; time and rest restore it."""

    total: float = 10.0
    spent: float = 0.0
    recovery_per_second: float = 0.05

    def __post_init__(self) -> None:
        self.total = number(self.total, "total", least=1e-9)
        self.spent = number(self.spent, "spent", most=self.total)
        self.recovery_per_second = number(self.recovery_per_second, "recovery_per_second")

    @property
    def remaining(self) -> float:
        return round(self.total - self.spent, 9)

    @property
    def share_left(self) -> float:
        return 1.0 - self.spent / self.total

    def can_afford(self, cost: float) -> bool:
        return cost <= self.remaining

    def spend(self, cost: float) -> None:
        """Stops at empty, since a reflex runs whether or not it can be paid for."""
        self.spent = min(self.total, self.spent + number(cost, "cost"))

    def recover(self, seconds: float) -> None:
        """A clock that was set back restores nothing."""
        self.spent = max(0.0, self.spent - self.recovery_per_second * max(0.0, seconds))

    def rest(self) -> None:
        self.spent = 0.0


@dataclass(frozen=True)
class Tension:
    """`level` is from 0 to 1."""

    level: float = 0.0

    def __post_init__(self) -> None:
        number(self.level, "tension", most=1.0)

    @classmethod
    def of(cls, gravity: float, budget: ConservationBudget) -> Self:
        """gravity x (1 - the share of energy left)."""
        return cls(round(gravity * (1.0 - budget.share_left), 9))

    def __float__(self) -> float:
        return float(self.level)

    @property
    def should_trim(self) -> bool:
        return self.level > TRIM_ABOVE

    @property
    def is_critical(self) -> bool:
        return self.level > CRITICAL_ABOVE

    @property
    def fuzziness(self) -> float:
        """0 until tension is critical, then climbing to 1 at full tension."""
        return round(max(0.0, self.level - CRITICAL_ABOVE) / (1.0 - CRITICAL_ABOVE), 9)
