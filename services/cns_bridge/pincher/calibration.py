"""Turns what the search saw into a confidence that means the same however much has been taught.

A raw cosine does not: it rises with the number of examples, and with many reflexes some reflex is always
near. A logistic model gives the odds that the best reflex is the right one, from the score, its lead over
the runner-up, and the numbers of examples and reflexes. tests/bench/fit_calibration.py makes WEIGHTS.
"""

import math

from cns_bridge.contracts.reflex import EXACT_FROM, SIMILAR_FROM
from cns_bridge.pincher.embedders import Kind
from cns_bridge.pincher.index import Evidence

WEIGHTS: dict[Kind, tuple[float, ...]] = {
    "minilm": (-16.3, 8.45, 11.2, -2.14, 5.9, 6.78, -4.17, 4.17, -4.25, -1.57, -2.36, -2.31, 16.32),
    "hashed": (-8.28, 8.38, -1.45, 4.29, 5.29, 5.19, -1.95, 2.53, -3.94, -1.02, -2.78, -2.3, -0.27),
}
# The modelled chances of being right at which the similar and the exact band begin. They were chosen on
# held-out data, so that nine in ten of all that fires is right, and nineteen in twenty of the exact band.
BAND_CHANCES: dict[Kind, tuple[float, float]] = {"minilm": (0.53, 0.885), "hashed": (0.63, 0.91)}
# Unrelated short commands reach scores below these, which the model would accept from a lone example.
LEAST_SCORE: dict[Kind, float] = {"minilm": 0.37, "hashed": 0.27}
# A lead counts for less and less beyond this, so that having no rival is no proof of a match.
_TELLING_LEAD = 0.1
# From this cosine on, a stimulus is little more than an example said again.
NEAR_COPY = 0.8
# The largest numbers that the fit saw.
_MOST_EXAMPLES, _MOST_REFLEXES = 100, 150


def features(seen: Evidence) -> tuple[float, ...]:
    lead = 1 - math.exp((seen.rival - seen.score) / _TELLING_LEAD) if seen.score > seen.rival else 0.0
    sparse = min(seen.examples, _MOST_EXAMPLES) ** -0.5
    crowded = math.log(min(seen.reflexes, _MOST_REFLEXES), _MOST_REFLEXES)
    return (
        1.0,
        seen.score,
        math.sqrt(max(seen.score, 0.0)),
        seen.nearest,
        lead,
        sparse,
        sparse * seen.score,
        crowded,
        crowded * seen.score,
        crowded * lead,
        crowded * sparse,
        sparse * lead,
        max(seen.nearest - NEAR_COPY, 0.0),
    )


def _logit(chance: float) -> float:
    return math.log(chance / (1 - chance))


def confidence(kind: Kind, seen: Evidence) -> float:
    """From 0 to 1."""
    log_odds = sum(weight * value for weight, value in zip(WEIGHTS[kind], features(seen), strict=True))
    similar, exact = map(_logit, BAND_CHANCES[kind])
    across = (log_odds - similar) / (exact - similar)
    modelled = 1 / (1 + math.exp(-(1 - across) * _logit(SIMILAR_FROM) - across * _logit(EXACT_FROM)))
    return modelled if seen.score >= LEAST_SCORE[kind] else min(modelled, SIMILAR_FROM - 0.01)


def doubted(confidence: float) -> float:
    """For a match that looks better than it is: a strong one is then only similar, and a weak one novel."""
    return min(round(confidence**4, 3), EXACT_FROM - 0.01)
