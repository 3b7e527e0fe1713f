"""The tokeniser: a text as words. Only pauses and hyphens are left out, so that no symbol goes unnoticed."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from cns_bridge.contracts.slots import Value
from cns_bridge.pincher.language.spelling import fold

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_LETTERS = rf"{_LETTER}+(?:\p{{Cf}}+{_LETTER}+)*"
_DASH = r"[\-\u2010-\u2013\u2212]"
_TOKEN = regex.compile(
    rf"""(?P<word>{_LETTERS}(?:['\u2019]{_LETTERS})*(?:(?<=[sS])['\u2019])?
        | (?:(?<![\w%°]){_DASH})?(?:\d+(?:[.,:/]\d+)*|(?<![\w.])\.\d+)(?:(?:st|nd|rd|th)\b)?
        | (?<!\w){_DASH}(?=\s+\d))
    | (?P<pause>[,;:.!?\n\u00a1\u00bf\u2014\u2026\u3001\u3002\uff01\uff0c\uff1f]|(?<=\s){_DASH})
    | (?P<hyphen>{_DASH}|[_\p{{Cf}}])
    | (?P<word>\S)""",
    regex.V1 | regex.VERBOSE,
)
_ASKING = regex.compile(r"[?\u00bf\uff1f\u061f]")


class Phrase(NamedTuple):
    """`words` are folded. `pauses` has the place of each word that follows a comma or the like, as has `hyphens`."""

    text: str
    words: list[str]
    spans: list[tuple[int, int]]
    pauses: set[int]
    hyphens: set[int]
    asks: bool

    def source(self, start: int, end: int) -> str:
        """Those words as they were written, with the punctuation between them."""
        return self.text[self.spans[start][0] : self.spans[end - 1][1]]


class Mention(NamedTuple):
    """Words that could fill a slot that `takes` them. `value` is None if they could be read in two ways."""

    start: int
    end: int
    takes: str
    value: Value | None
    said: str


def outermost(mentions: Sequence[Mention]) -> list[Mention]:
    """Without the "5" of "5 minutes", or the "galley" of "galley light"."""
    return [one for one in mentions if not any(_is_inside(one, other) for other in mentions)]


def _is_inside(one: Mention, other: Mention) -> bool:
    return other.start <= one.start and one.end <= other.end and one[:2] != other[:2]


def split(text: str) -> Phrase:
    phrase = Phrase(text, [], [], set(), set(), _ASKING.search(text) is not None)
    for found in _TOKEN.finditer(text):
        if found.lastgroup == "word":
            phrase.words.append(fold(found[0]) or found[0])  # a lone accent folds to nothing
            phrase.spans.append(found.span())
        else:
            (phrase.pauses if found.lastgroup == "pause" else phrase.hyphens).add(len(phrase.words))
    return phrase
