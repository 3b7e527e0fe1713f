"""Scores a matcher on labelled stimuli. Nothing is fired or learnt."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any, NamedTuple

from cns_bridge.contracts.reflex import MatchType
from cns_bridge.contracts.slots import Slots
from cns_bridge.pincher.matcher import Matcher
from cns_bridge.pincher.offer import Offer, offer_field
from cns_bridge.pincher.records import Case, Match, match_fields

LABELS = {
    "top1": "in-scope inputs whose nearest reflex is right (top-1)",
    "fire_rate": "in-scope inputs that fire",
    "precision": "of all that fires, right",
    "escalation_rate": "out-of-scope inputs that escalate",
    "exact_rate": "in-scope inputs in the exact band",
    "exact_precision": "of all in the exact band, right",
}
OUTCOMES = ("fired", "offered", "passed_on")


class Failure(NamedTuple):
    """`kind` is "wrong reflex", "wrong slots" or "missed"."""

    kind: str
    case: Case
    found: Match
    offers: Sequence[Offer] = ()

    def to_dict(self) -> dict[str, Any]:
        expected = {"text": self.case.text, "expected": self.case.reflex, "expected_slots": self.case.slots}
        return {"failure": self.kind, **expected, **match_fields(self.found), **offer_field(self.offers)}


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
    # Of the cases that give their slots and fired the right reflex.
    slots_checked: int = 0
    slots_right: int = 0
    failures: list[Failure] = field(default_factory=list)
    # How often each of OUTCOMES was right, and how often wrong. Only the first of two offers counts.
    outcomes: Counter[tuple[str, bool]] = field(default_factory=Counter)

    def count(
        self,
        expected: str | None,
        found: Match,
        text: str = "",
        slots: Slots | None = None,
        offers: Sequence[Offer] = (),
    ) -> None:
        case = Case(text, expected, slots)
        chosen = offers[0] if offers else found
        outcome = "fired" if found.reflex else "offered" if offers else "passed_on"
        has_slots = slots is None or expected is None or chosen.slots == slots
        self.outcomes[outcome, chosen.reflex == expected and has_slots] += 1
        if found.reflex != expected:
            self.failures.append(Failure("wrong reflex" if found.reflex else "missed", case, found, offers))
        elif expected and slots is not None and (slots or found.slots):
            self.slots_checked += 1
            self.slots_right += found.slots == slots
            if found.slots != slots:
                self.failures.append(Failure("wrong slots", case, found))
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

    @property
    def wrong_fires(self) -> int:
        """With the wrong reflex, with the wrong slots, or out of scope."""
        return sum(failure.kind != "missed" for failure in self.failures)

    @property
    def right_rate(self) -> float | None:
        """In-scope inputs that fire the right reflex with the right slots."""
        return _share(self.fired_right - self.slots_checked + self.slots_right, self.in_scope)

    @property
    def slot_accuracy(self) -> float | None:
        return _share(self.slots_right, self.slots_checked)

    def rows(self) -> list[tuple[str, float | None]]:
        """Each share with its label, for a table."""
        return [(label, getattr(self, name)) for name, label in LABELS.items()]

    def to_dict(self) -> dict[str, float | None]:
        names = ("in_scope", "out_of_scope", *LABELS, "right_rate", "slot_accuracy", "wrong_fires")
        counts = {
            f"{outcome}_{verdict}": self.outcomes[outcome, verdict == "right"]
            for outcome in OUTCOMES
            for verdict in ("right", "wrong")
        }
        return {name: getattr(self, name) for name in names} | counts


def _as_read(matcher: Matcher, reflex: str, slots: Slots) -> Slots:
    """The expected values as the reflex's slots would read them, so that "5 minutes" expects 300."""
    forms = matcher.forms(reflex)
    # A name may have another kind in another example, so one with just these slots has the last word.
    forms.sort(key=lambda form: {slot.name for slot in form} == slots.keys())
    kinds = {slot.name: slot for form in forms for slot in form}
    return {
        name: matcher.lists.read(kinds[name], value) if name in kinds else value
        for name, value in slots.items()
    }


def evaluate(
    matcher: Matcher,
    cases: Iterable[tuple[str, str | None] | Case],
    offers: Callable[[str], Sequence[Offer]] = lambda text: (),
) -> Evaluation:
    """Each case is a stimulus and the reflex that it should fire, or None if it should escalate; then any slots."""
    result = Evaluation()
    for text, expected, slots in starmap(Case, cases):
        found = matcher.match(text)
        if expected and slots:
            slots = _as_read(matcher, expected, slots)
        result.count(expected, found, text, slots, () if found.reflex else offers(text))
    return result
