"""Finds what embeddings cannot see: that a stimulus says the opposite of what a reflex was taught.

`contradiction` is pure and needs no model. docs/reference/services/opposites.md gives the rules and the languages.
"""

from collections.abc import Sequence
from functools import lru_cache

from cns_bridge.pincher.guard import arguments, polarity
from cns_bridge.pincher.guard.reading import read

__all__ = ["MAX_CHARACTERS", "contradiction"]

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
_read_taught = lru_cache(maxsize=16384)(read)


def contradiction(stimulus: str, examples: Sequence[str]) -> str | None:
    """Why `stimulus` must not fire the reflex that was taught `examples` (nearest first), or None if it may."""
    if not examples or stimulus in examples:
        return None
    if len(stimulus) > MAX_CHARACTERS:
        return f"it has {len(stimulus)} characters, and at most {MAX_CHARACTERS} can be checked"
    reading = read(stimulus)
    if max(len(reading.numbers), *map(len, reading.poles.values()), 0) > MAX_TERMS:
        return f"it has more than {MAX_TERMS} numbers or opposed words, which is too many to check"
    taught = [_read_taught(example) for example in examples]
    if any(example.tokens == reading.tokens for example in taught):
        return None
    for check in _CHECKS:
        if reason := check(reading, taught):
            return reason
    return None
