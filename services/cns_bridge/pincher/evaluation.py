"""Scores a matcher on labelled stimuli. Nothing is fired or learnt."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from cns_bridge.contracts.reflex import MatchType
from cns_bridge.pincher.matcher import Match, Matcher

LABELS = {
    "top1": "in-scope inputs whose nearest reflex is right (top-1)",
    "fire_rate": "in-scope inputs that fire",
    "precision": "of all that fires, right",
    "escalation_rate": "out-of-scope inputs that escalate",
    "exact_rate": "in-scope inputs in the exact band",
    "exact_precision": "of all in the exact band, right",
}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


@dataclass
class Evaluation:
    """Counts, and the shares made from them. A share of nothing is None.

    An out-of-scope input that fires counts against precision, like one that fires the wrong reflex.
    """

    in_scope: int = 0
    out_of_scope: int = 0
    nearest_right: int = 0
    fired_in_scope: int = 0
    fired_out_of_scope: int = 0
    fired_right: int = 0
    exact_in_scope: int = 0
    exact_out_of_scope: int = 0
    exact_right: int = 0
    # How often each (expected, fired) pair of different reflexes came up.
    confusions: Counter[tuple[str | None, str]] = field(default_factory=Counter)

    def count(self, expected: str | None, found: Match) -> None:
        fired, exact = found.reflex is not None, found.match is MatchType.EXACT
        if found.reflex is not None and found.reflex != expected:
            self.confusions[expected, found.reflex] += 1
        if expected is None:
            self.out_of_scope += 1
            self.fired_out_of_scope += fired
            self.exact_out_of_scope += exact
            return
        self.in_scope += 1
        self.nearest_right += found.nearest == expected
        self.fired_in_scope += fired
        self.fired_right += found.reflex == expected
        self.exact_in_scope += exact
        self.exact_right += exact and found.reflex == expected

    @property
    def top1(self) -> float | None:
        return _share(self.nearest_right, self.in_scope)

    @property
    def fire_rate(self) -> float | None:
        return _share(self.fired_in_scope, self.in_scope)

    @property
    def precision(self) -> float | None:
        return _share(self.fired_right, self.fired_in_scope + self.fired_out_of_scope)

    @property
    def escalation_rate(self) -> float | None:
        return _share(self.out_of_scope - self.fired_out_of_scope, self.out_of_scope)

    @property
    def exact_rate(self) -> float | None:
        return _share(self.exact_in_scope, self.in_scope)

    @property
    def exact_precision(self) -> float | None:
        return _share(self.exact_right, self.exact_in_scope + self.exact_out_of_scope)

    def rows(self) -> list[tuple[str, float | None]]:
        """Each share with its label, for a table."""
        return [(label, getattr(self, name)) for name, label in LABELS.items()]

    def to_dict(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in ("in_scope", "out_of_scope", *LABELS)}


def evaluate(matcher: Matcher, cases: Iterable[tuple[str, str | None]]) -> Evaluation:
    """Each case is a stimulus and the reflex that it should fire, or None if it should escalate."""
    result = Evaluation()
    for text, expected in cases:
        result.count(expected, matcher.match(text))
    return result
