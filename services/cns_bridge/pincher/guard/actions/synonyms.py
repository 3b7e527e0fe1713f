"""Asks the embedder whether two words that no list joins mean the same."""

from functools import lru_cache

from cns_bridge.pincher.embedders import Embedder
from cns_bridge.pincher.guard.opposites import contradiction
from cns_bridge.pincher.language import grammar
from cns_bridge.pincher.language.utterance import Term

# Things of one sort come near this ("oven" and "stove" have 0.68), and most synonyms of things lie above it.
_LEAST_COSINE = 0.72


class Synonyms:
    """Only an embedder with a vocabulary can tell, and only of words in it: any two others may embed alike."""

    def __init__(self, embedder: Embedder) -> None:
        self._knows = getattr(embedder, "knows", lambda word: False)
        self._vector = lru_cache(maxsize=4096)(embedder.embed)

    def __call__(self, one: Term, other: Term) -> bool:
        if (one.is_listed and other.is_listed) or (
            one.form != other.form and {one.form, other.form} != {"", "s"}
        ):
            return False
        for term in (one, other):
            is_closed = (
                term.part not in ("word", "verb") or term.word in grammar.TEMPORAL | grammar.AUXILIARIES
            )
            if is_closed or not self._knows(term.word):
                return False
        # "Heat" and "reheat", or "print" and "printer", embed alike for their spelling.
        if one.word in other.word or other.word in one.word:
            return False
        cosine = float(self._vector(one.word) @ self._vector(other.word))
        return cosine >= _LEAST_COSINE and contradiction(one.word, [other.word]) is None
