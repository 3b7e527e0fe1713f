"""The ladder as a library: each tier is a function, and no bus is needed."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from cns_bridge.escalator.tiers.budget import TierBudget
from cns_bridge.escalator.tiers.ladder import (
    NOT_ASKED,
    Attempt,
    Climb,
    EscalationTier,
    Ladder,
    TierResult,
    Verdict,
)

__all__ = ["EscalationEngine", "EscalationOutcome", "EscalationTier", "TierBudget", "TierResult"]

log = logging.getLogger(__name__)

Handler = Callable[[Any], TierResult | None]

_LONGEST_WAIT = 20.0


@dataclass
class EscalationOutcome:
    """With no answer, `response` is None and `resolved_by` is HUMAN: it is the caller who must ask one."""

    response: Any = None
    confidence: float = 0.0
    resolved_by: EscalationTier = EscalationTier.HUMAN
    escalated_from: EscalationTier = EscalationTier.MECHANICAL
    tiers_tried: list[EscalationTier] = field(default_factory=list)
    tokens_used: int = 0
    attempts: list[Attempt] = field(default_factory=list, compare=False)
    best_answer: Any = field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class _Tally:
    calls: int = 0
    tokens: int = 0
    confidence: float = 0.0
    escalations: int = 0


class EscalationEngine:
    """Safe to share between threads; handlers run outside its lock."""

    def __init__(
        self, confidence_threshold: float = 0.7, budgets: Mapping[EscalationTier, TierBudget] | None = None
    ) -> None:
        self.budgets = {EscalationTier(tier): budget for tier, budget in (budgets or {}).items()}
        self._ladder = Ladder(0.0, self.budgets, self._count)
        self.confidence_threshold = confidence_threshold
        self._handlers: dict[EscalationTier, Handler] = {}
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._turn = threading.Condition()

    @property
    def confidence_threshold(self) -> float:
        return self._ladder.threshold

    @confidence_threshold.setter
    def confidence_threshold(self, threshold: float) -> None:
        """No answer reaches a threshold above 1, so that forces the climb."""
        if isinstance(threshold, bool) or not (isinstance(threshold, int | float) and threshold >= 0):
            raise ValueError(f"confidence_threshold must be a number from 0 up, not {threshold!r}")
        self._ladder.threshold = threshold

    @property
    def configured_tiers(self) -> list[EscalationTier]:
        return sorted(self._handlers)

    def register_handler(self, tier: EscalationTier, fn: Handler) -> None:
        self._handlers[EscalationTier(tier)] = fn

    def set_budget(self, tier: EscalationTier, budget: TierBudget) -> None:
        self.budgets[EscalationTier(tier)] = budget

    def handle(self, query: Any) -> EscalationOutcome:
        """Asks each tier in turn until an answer counts. A handler that raises passes to the next."""
        climb = Climb()
        outcome = EscalationOutcome(
            escalated_from=min(self._handlers, default=EscalationTier.MECHANICAL), attempts=climb.attempts
        )
        while (tier := self._begin(climb)) is not None:
            outcome.tiers_tried.append(tier)
            if result := self._call(tier, query, climb):
                outcome.response, outcome.resolved_by = result.response, tier
                outcome.confidence = climb.attempts[-1].confidence
                break
        outcome.tokens_used, outcome.best_answer = climb.tokens_used, climb.best_answer
        return outcome

    def stats(self) -> dict[str, Any]:
        with self._turn:
            used = {
                tier.name: self._tallies[tier.label] for tier in EscalationTier if tier.label in self._tallies
            }
            calls = sum(tally.calls for tally in used.values())
            return {
                "tiers": {
                    name: {
                        "calls": tally.calls,
                        "tokens": tally.tokens,
                        "avg_confidence": tally.confidence / tally.calls,
                        "escalation_rate": tally.escalations / tally.calls,
                    }
                    for name, tally in used.items()
                },
                "total_calls": calls,
                "overall_escalation_rate": sum(tally.escalations for tally in used.values()) / max(calls, 1),
                "configured_threshold": self.confidence_threshold,
            }

    export_metrics = stats

    def reset_metrics(self) -> None:
        """Leaves the budgets as they are."""
        with self._turn:
            self._tallies.clear()

    def _begin(self, climb: Climb) -> EscalationTier | None:
        ladder = self._ladder
        with self._turn:
            while (tier := ladder.next_tier(climb, self._barred, time.time())) is not None:
                if not ladder.must_wait(tier, time.time()):
                    ladder.begin(tier, time.time())
                    return tier
                if not self._turn.wait(_LONGEST_WAIT):
                    ladder.pass_over(
                        climb, Verdict.OVER_BUDGET, "calls in flight hold the rest of the budget"
                    )
        return None

    def _call(self, tier: EscalationTier, query: Any, climb: Climb) -> TierResult | None:
        """The tier's result, if it counts."""
        began = time.monotonic()
        try:
            result = self._handlers[tier](query)
            if not isinstance(result, TierResult | None):
                raise TypeError(f"a handler must return a TierResult, not {type(result).__name__}")
        except BaseException as error:
            reason = f"{type(error).__name__}: {error}"
            with self._turn:
                self._ladder.fail(climb, Verdict.FAILED, reason, time.monotonic() - began)
            if not isinstance(error, Exception):
                raise
            log.warning("the %s tier is passed over: %s", tier.label, reason)
            return None
        with self._turn:
            counts = self._ladder.judge(climb, result or TierResult(), time.monotonic() - began, time.time())
        return result if counts else None

    def _barred(self, tier: EscalationTier) -> tuple[Verdict, str] | None:
        return None if tier in self._handlers else (Verdict.UNSET, "no handler is registered")

    def _count(self, attempt: Attempt) -> None:
        if attempt.outcome not in NOT_ASKED:
            tally = self._tallies[attempt.tier]
            tally.calls += 1
            tally.tokens += attempt.tokens_used
            tally.confidence += attempt.confidence
            tally.escalations += attempt.outcome != Verdict.ANSWERED
            self._turn.notify_all()
