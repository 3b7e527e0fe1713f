"""The climb of one question: which tier is next, and whether its answer counts. No I/O and no clock.

A driver calls `next_tier`, then `begin`, asks the tier in its own way, and ends with `judge` or `fail`.
Every tier leaves exactly one attempt, so the attempts also say how far the question has come.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from enum import IntEnum, StrEnum
from math import inf
from numbers import Real
from typing import Any

from cns_bridge.escalator.tiers.budget import TierBudget

_MOST_TOKENS = 10**12


class EscalationTier(IntEnum):
    MECHANICAL = 0
    SMALL_LM = 1
    BIG_LM = 2
    HUMAN = 3

    @property
    def label(self) -> str:
        """As packets and metrics spell it."""
        return _LABELS[self]


_LABELS = [tier.name.lower() for tier in EscalationTier]


class Verdict(StrEnum):
    ANSWERED = "answered"
    UNSURE = "unsure"
    NO_ANSWER = "no_answer"
    FAILED = "failed"
    LATE = "late"
    UNSET = "unset"
    OVER_BUDGET = "over_budget"
    SKIPPED = "skipped"


NOT_ASKED = frozenset((Verdict.UNSET, Verdict.OVER_BUDGET, Verdict.SKIPPED))


@dataclass
class TierResult:
    response: Any = None
    confidence: float = 0.0
    tokens_used: int = 0
    metadata: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class Attempt:
    tier: str
    outcome: str
    reason: str = ""
    confidence: float = 0.0
    tokens_used: int = 0
    seconds: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass
class Climb:
    """`best_answer` is the most confident response that did not count, and `best_tier` gave it."""

    attempts: list[Attempt] = field(default_factory=list)
    best_answer: Any = None
    best_confidence: float = 0.0
    best_tier: str | None = None

    @property
    def tier(self) -> EscalationTier:
        return EscalationTier(len(self.attempts))

    @property
    def tokens_used(self) -> int:
        return sum(attempt.tokens_used for attempt in self.attempts)

    def so_far(self) -> dict[str, Any]:
        """As it is shown to the next tier, and to a person."""
        return {
            "tier": self.tier.label,
            "best_answer": self.best_answer,
            "best_confidence": self.best_confidence if self.best_tier else None,
            "best_tier": self.best_tier,
            "attempts": [attempt.to_dict() for attempt in self.attempts],
        }


def confidence_in(value: object) -> float | None:
    """None unless it is a number from 0 to 1."""
    number = _number(value)
    return number if 0 <= number <= 1 else None


def tokens_in(value: object) -> int:
    """0 unless it is a count."""
    number = _number(value)
    return int(min(number, _MOST_TOKENS)) if 0 < number < inf else 0


def _number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, float | int | Real):
        return -1.0
    return float(min(max(value, -1), 10 * _MOST_TOKENS) if isinstance(value, int) else value)


class Ladder:
    def __init__(
        self, threshold: float, budgets: dict[EscalationTier, TierBudget], observe: Callable[[Attempt], None]
    ) -> None:
        self.threshold, self.budgets, self._observe = threshold, budgets, observe

    def next_tier(
        self, climb: Climb, barred: Callable[[EscalationTier], tuple[Verdict, str] | None], now: float
    ) -> EscalationTier | None:
        """The lowest tier left that may be asked. Those passed over on the way are noted, with the reason."""
        while len(climb.attempts) < len(EscalationTier):
            tier = climb.tier
            obstacle = barred(tier) or self._over_budget(tier, now)
            if obstacle is None:
                return tier
            self.pass_over(climb, *obstacle)
        return None

    def must_wait(self, tier: EscalationTier, now: float) -> bool:
        """Whether calls in flight have to report their usage before another may begin."""
        return tier in self.budgets and self.budgets[tier].is_committed(now=now)

    def pass_over(self, climb: Climb, verdict: Verdict, reason: str) -> None:
        self._note(climb, Attempt(climb.tier.label, verdict, reason))

    def begin(self, tier: EscalationTier, now: float) -> None:
        if budget := self.budgets.get(tier):
            budget.charge(1, 0, now=now)
            budget.in_flight += 1

    def charge(self, tier: EscalationTier, tokens: int, now: float) -> None:
        if budget := self.budgets.get(tier):
            budget.charge(0, tokens, now=now)

    def judge(
        self, climb: Climb, result: TierResult, seconds: float, now: float, *, final: bool = False
    ) -> bool:
        """Ends a call, charges it, and says whether its answer counts. A `final` one needs no confidence."""
        tier, confidence = climb.tier, confidence_in(result.confidence)
        if result.response is None:
            verdict, reason = Verdict.NO_ANSWER, str(result.metadata.get("reason", "it gave no answer"))
        elif final or (confidence or 0.0) >= self.threshold:
            verdict, reason = Verdict.ANSWERED, ""
        elif confidence is None:
            verdict, reason = Verdict.UNSURE, "its confidence was not a number from 0 to 1"
        else:
            verdict, reason = Verdict.UNSURE, f"confidence {confidence:g} is below {self.threshold:g}"
        attempt = Attempt(tier.label, verdict, reason, confidence or 0.0, tokens_in(result.tokens_used))
        if verdict == Verdict.UNSURE and attempt.confidence >= climb.best_confidence:
            climb.best_answer, climb.best_confidence = result.response, attempt.confidence
            climb.best_tier = tier.label
        self.charge(tier, attempt.tokens_used, now)
        self._end(climb, tier, attempt, seconds)
        return verdict == Verdict.ANSWERED

    def fail(self, climb: Climb, verdict: Verdict, reason: str, seconds: float) -> None:
        """Ends a call that gave no result."""
        self._end(climb, climb.tier, Attempt(climb.tier.label, verdict, reason), seconds)

    def _end(self, climb: Climb, tier: EscalationTier, attempt: Attempt, seconds: float) -> None:
        if budget := self.budgets.get(tier):
            budget.in_flight = max(budget.in_flight - 1, 0)
        attempt.seconds = max(seconds, 0.0)
        self._note(climb, attempt)

    def _note(self, climb: Climb, attempt: Attempt) -> None:
        climb.attempts.append(attempt)
        self._observe(attempt)

    def _over_budget(self, tier: EscalationTier, now: float) -> tuple[Verdict, str] | None:
        budget = self.budgets.get(tier)
        if budget is None or budget.can_afford(now=now):
            return None
        calls, tokens = budget.spent(now=now)
        if 0 < budget.max_calls_per_hr <= calls:
            used = f"{calls:,} of {budget.max_calls_per_hr:,} calls"
        else:
            used = f"{tokens:,} of {budget.max_tokens_per_hr:,} tokens"
        return Verdict.OVER_BUDGET, f"over budget: {used} used in the last hour"
