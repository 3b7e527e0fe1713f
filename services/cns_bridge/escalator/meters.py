"""The escalator's metrics. Gauges read plain values, so a scrape touches no database."""

import time
from collections import Counter
from collections.abc import Mapping
from functools import partial

from cns_bridge.escalator.tiers.budget import TierBudget
from cns_bridge.escalator.tiers.ladder import NOT_ASKED, Attempt, EscalationTier, Verdict
from cns_bridge.runtime.metrics import Metrics

_TIERS = [tier.label for tier in EscalationTier]
_BUCKETS = (0.001, 0.01, 0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0, 900.0, 3600.0, 86400.0)


class Meters:
    """`open` counts the questions at each tier, and `human_since` is when the oldest reached a person."""

    def __init__(self, metrics: Metrics, budgets: Mapping[EscalationTier, TierBudget]) -> None:
        self.open: Counter[int] = Counter()
        self.human_since: float | None = None
        by_tier = partial(metrics.counters, label="tier", values=_TIERS)
        self.calls = by_tier("tier_calls_total", "Questions put to a tier.")
        self.tokens = by_tier("tier_tokens_total", "Tokens that a tier reported, late answers included.")
        self._answers = by_tier("tier_answers_total", "Questions that a tier resolved.")
        self._failures = by_tier("tier_failures_total", "Calls that bounced or were late.")
        self._passed = metrics.counters(
            "tier_passed_over_total",
            "Tiers that left a question to the next.",
            "reason",
            (verdict.value for verdict in Verdict if verdict != Verdict.ANSWERED),
        )
        self._seconds = metrics.histograms(
            "tier_duration_seconds", "How long a tier took over a question.", "tier", _TIERS, _BUCKETS
        )
        self.proposals = metrics.counter("reflex_proposals_total", "Answers proposed as reflexes.")
        gauges = metrics.gauges("open_questions", "Questions that wait at a tier.", "tier", _TIERS)
        for tier in EscalationTier:
            gauges[tier.label].set_function(partial(self.open.__getitem__, tier))
        metrics.gauge(
            "human_question_oldest_age_seconds", "How long the oldest question has waited for a person."
        ).set_function(lambda: self.human_wait(time.time()))
        for unit in ("calls", "tokens"):
            for kind, description in (
                ("spent", "used in the last hour"),
                ("remaining", "left; -1 is no limit"),
            ):
                gauges = metrics.gauges(
                    f"budget_{kind}_{unit}",
                    f"A tier's {unit} {description}.",
                    "tier",
                    (tier.label for tier in budgets),
                )
                for tier, budget in budgets.items():
                    gauges[tier.label].set_function(partial(_budget_figure, budget, f"{unit}_{kind}"))

    def human_wait(self, now: float) -> float:
        since = self.human_since
        return 0.0 if since is None else max(now - since, 0.0)

    def observe(self, attempt: Attempt) -> None:
        tier, outcome = attempt.tier, attempt.outcome
        (self._answers[tier] if outcome == Verdict.ANSWERED else self._passed[outcome]).inc()
        if outcome not in NOT_ASKED:
            self._seconds[tier].observe(attempt.seconds)
        if outcome in (Verdict.FAILED, Verdict.LATE):
            self._failures[tier].inc()


def budget_figures(budget: TierBudget) -> dict[str, int]:
    calls, tokens = budget.spent()
    return {"calls_spent": calls, "tokens_spent": tokens, **budget.remaining()}


def _budget_figure(budget: TierBudget, name: str) -> float:
    return budget_figures(budget)[name]
