"""Finds the reflex that a stimulus is nearest to in meaning, and fires it unless the guard sees a contradiction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cns_bridge.contracts.reflex import EXACT_FROM, SIMILAR_FROM
from cns_bridge.pincher import calibration
from cns_bridge.pincher.embedders import Kind
from cns_bridge.pincher.guard import contradiction
from cns_bridge.pincher.index import Evidence, Index
from cns_bridge.pincher.substitution import swaps_a_word
from cns_bridge.protocol.text import one_line

_GUARD_FIRST, _GUARD_EXAMPLES = 4, 16
# Twins are reflexes that embed alike and differ in what the guard sees, such as "lights on" and "lights off".
_MOST_TWINS = 4
_TWIN_GAP = 0.15
_TIE_GAP = 0.05
# A confidence of 1 is kept for a phrase that was taught.
_MOST_UNTAUGHT = 0.999


class Recalled(NamedTuple):
    seen: Evidence
    confidence: float
    reason: str


def unfitting(nearest: str) -> str:
    return f"no reflex fits well enough; the nearest is {nearest}"


@dataclass
class Recall:
    """For one stimulus. `worded` turns a stored example into the words to compare it with."""

    index: Index
    kind: Kind
    text: str
    vector: bytes
    worded: Callable[[str, str], str]

    def verdict(self, seen: Evidence) -> Recalled:
        """`seen` is the best reflex, which may yield to a twin."""
        examples = self.examples(seen.reflex)
        objection = self.objection(self.text, examples)
        ruled_out: list[str] = []
        if objection is not None:
            if (twin := self._agreeing_twin(seen, ruled_out)) is None:
                return Recalled(seen, 0.0, unfitting(seen.reflex) if self.is_unrelated(seen) else objection)
            seen, examples = twin, self.examples(twin.reflex)
        confidence = self._confidence_among_twins(seen, examples[0], ruled_out)
        if seen.nearest < calibration.NEAR_COPY and swaps_a_word(self.text, examples):
            confidence = calibration.doubted(confidence)
        fits = confidence >= SIMILAR_FROM
        return Recalled(
            seen, confidence, f'close to "{one_line(examples[0])}"' if fits else unfitting(seen.reflex)
        )

    def is_unrelated(self, seen: Evidence) -> bool:
        """A guard's reason would mislead if the stimulus is about something else altogether."""
        return self._confidence(seen._replace(rival=0.0)) < SIMILAR_FROM / 2

    def examples(self, reflex: str) -> list[str]:
        return [
            self.worded(reflex, text)
            for text in self.index.nearest_texts(reflex, self.vector, _GUARD_EXAMPLES)
        ]

    @staticmethod
    def objection(text: str, examples: list[str]) -> str | None:
        """The nearest few examples may object, and the rest may then show that the stimulus's form was taught.

        Reading all of them for every stimulus would take as long as embedding it.
        """
        reason = contradiction(text, examples[:_GUARD_FIRST])
        return contradiction(text, examples) if reason and len(examples) > _GUARD_FIRST else reason

    def _agreeing_twin(self, best: Evidence, ruled_out: list[str]) -> Evidence | None:
        """A reflex that ties with the contradicted `best`, has a nearer example, and passes the guard."""
        seen = best
        while len(ruled_out) < _MOST_TWINS and seen.runner_up and best.score - seen.rival <= _TIE_GAP:
            ruled_out.append(seen.reflex)
            seen = self.index.best(self.vector, ruled_out) or seen
            if self.objection(self.text, self.examples(seen.reflex)) is None:
                return seen if seen.nearest >= best.nearest else None
        return None

    def _confidence_among_twins(self, seen: Evidence, example: str, ruled_out: list[str]) -> float:
        """A close runner-up casts no doubt if it contradicts both the stimulus and the best `example`."""
        while self._confidence(seen) < EXACT_FROM and len(ruled_out) < _MOST_TWINS:
            if seen.runner_up is None or seen.score - seen.rival > _TWIN_GAP:
                break
            theirs = self.examples(seen.runner_up)
            if self.objection(self.text, theirs) is None or self.objection(example, theirs) is None:
                break
            ruled_out.append(seen.runner_up)
            seen = self.index.best(self.vector, ruled_out) or seen
        return self._confidence(seen)

    def _confidence(self, seen: Evidence) -> float:
        return min(round(calibration.confidence(self.kind, seen), 3), _MOST_UNTAUGHT)
