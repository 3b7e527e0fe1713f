"""Finds what embeddings cannot see: that a stimulus says the opposite of what a reflex was taught.

`contradiction` is pure and needs no model. docs/reference/services/opposites.md gives the rules and the languages.
"""

from collections.abc import Sequence
from functools import lru_cache

from cns_bridge.pincher.guard.opposites import arguments, polarity
from cns_bridge.pincher.language.sentence import Sentence, read
from cns_bridge.pincher.language.stance import Stance

MAX_CHARACTERS = 2000
MAX_TERMS = 24
_CHECKS = (
    polarity.negation,
    polarity.opposite,
    polarity.affix,
    polarity.halting,
    arguments.number,
    arguments.swap,
)


@lru_cache(maxsize=16384)
def _taught(example: str, language: str) -> Stance:
    return Sentence(example, language).stance


def contradiction(stimulus: str, examples: Sequence[str], *, language: str = "en") -> str | None:
    """Why `stimulus` must not fire the reflex that was taught `examples` (nearest first), or None if it may."""
    if not examples or stimulus in examples:
        return None
    if len(stimulus) > MAX_CHARACTERS:
        return f"it has {len(stimulus)} characters, and at most {MAX_CHARACTERS} can be checked"
    stance = read(stimulus, language).stance
    if max(len(stance.numbers), *map(len, stance.poles.values()), 0) > MAX_TERMS:
        return f"it has more than {MAX_TERMS} numbers or opposed words, which is too many to check"
    taught = [_taught(example, language) for example in examples]
    if any(example.tokens == stance.tokens for example in taught):
        return None
    for check in _CHECKS:
        if reason := check(stance, taught):
            return reason
    return None
