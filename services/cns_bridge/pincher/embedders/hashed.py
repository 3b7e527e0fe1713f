"""Words, word pairs and character n-grams, hashed into a fixed width. It sees spelling, not meaning.

Any change to the features changes the vector space: raise the number in `name`, and fit the calibration again.
"""

import unicodedata
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray

from cns_bridge.pincher.embedders import Kind

# Scripts that put no spaces between words are read one character at a time, and so are symbols.
_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{S}]|[[\w']--[_\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+",
    regex.V1,
)
# Weights learnt from the examples would change every stored vector at each lesson, so English function
# words are given a fixed low one.
FUNCTION_WORDS = frozenset(
    regex.findall(
        r"\S+",
        """a about am an and any are as at be been but by can could did do does for from get give had has have
        how i i'd i'll i'm i've if in into is it it's its just know let like may me might my need now of or our
        please should so some tell that the their them there these they this to us want was we were what what's
        whats when which will with would you your""",
    )
)
_FUNCTION_WEIGHT = 0.35
_WORD_WEIGHT = 0.5
_PAIR_WEIGHT = 0.4


def words_of(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return _WORD.findall(folded) or folded.split()


def _hash(feature: str) -> int:
    # A CRC is linear, so similar features would collide together; the multiplication breaks that up.
    return (crc32(feature.encode("utf-8", "surrogatepass")) * 0x9E3779B1 & 0xFFFFFFFF) >> 8


@lru_cache(maxsize=2048)
def _spelling(word: str) -> tuple[int, ...]:
    marked = f"<{word}>"
    return tuple(_hash(marked[at : at + n]) for n in (3, 4) for at in range(min(len(marked) - n + 1, 32)))


class Hashed:
    kind: Kind = "hashed"

    def __init__(self, width: int = 2048) -> None:
        self.width = width
        self.name = f"hashed-1-{width}"

    def embed(self, text: str) -> NDArray[np.float32]:
        words = [(word, _FUNCTION_WEIGHT if word in FUNCTION_WORDS else 1.0) for word in words_of(text)]
        hashes: list[int] = []
        weights: list[float] = []
        for word, weight in words:
            grams = _spelling(word)
            hashes += (_hash(f" {word}"), *grams)
            weights += [weight * _WORD_WEIGHT, *[weight * len(grams) ** -0.4] * len(grams)]
        for (left, left_weight), (right, right_weight) in pairwise(words):
            hashes.append(_hash(f"{left} {right}"))
            weights.append(_PAIR_WEIGHT * (left_weight + right_weight) / 2)
        codes = np.array(hashes, dtype=np.int64)
        # With a sign from the hash, collisions cancel out instead of making all texts a little alike.
        signed = np.where(codes >> 23, weights, np.negative(weights))
        vector = np.bincount(codes % self.width, signed, self.width).astype(np.float32)
        return vector / (np.linalg.norm(vector) or np.float32(1))
