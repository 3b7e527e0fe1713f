"""Notices a short command with its subject swapped, as "stop the music" is for "stop the engine".

The shared frame makes the two embed alike. The new word may also be a synonym, so this is a doubt, not a veto.
"""

from collections.abc import Sequence

from cns_bridge.pincher.embedders.hashed import FUNCTION_WORDS, words_of

_SHORT = 4
# Comparing only the start of each word lets "light" stand for "lights".
_STEM = 4


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in words_of(text) if word not in FUNCTION_WORDS}


def swaps_a_word(stimulus: str, examples: Sequence[str]) -> bool:
    """Whether the stimulus is the first example with an untaught word in place of one that most examples have."""
    said, nearest = _stems(stimulus), _stems(examples[0])
    new, missing = said - nearest, nearest - said
    if len(new) != 1 or len(missing) != 1 or not 1 < len(nearest) <= _SHORT:
        return False
    taught = [_stems(example) for example in examples]
    usual = 2 * sum(missing <= stems for stems in taught) > len(taught)
    return usual and not any(new <= stems for stems in taught)
