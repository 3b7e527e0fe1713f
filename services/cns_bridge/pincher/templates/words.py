"""A text as words. Only pauses and hyphens are left out, so that no symbol goes unnoticed."""

from typing import NamedTuple

import regex

from cns_bridge.pincher.guard.lexicon import fold

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTERS = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+"
_DASH = r"[\-\u2010-\u2013\u2212]"
_TOKEN = regex.compile(
    rf"""({_LETTERS}(?:['\u2019]{_LETTERS})*
        | (?:(?<![\w%°]){_DASH})?(?:\d+(?:[.,:/]\d+)*|(?<![\w.])\.\d+)(?:(?:st|nd|rd|th)\b)?
        | (?<!\w){_DASH}(?=\s+\d))
    | ([,;:.!?\u00a1\u00bf\u2014\u2026\u3001\u3002\uff01\uff0c\uff1f]|(?<=\s){_DASH})
    | (?:{_DASH}|[_\p{{Cf}}])
    | (\S)""",
    regex.V1 | regex.VERBOSE,
)
_ASKING = regex.compile(r"[?\u00bf\uff1f\u061f]")


class Phrase(NamedTuple):
    """`words` are folded. `pauses` has the place of each word that follows a comma or the like."""

    text: str
    words: list[str]
    pauses: set[int]
    asks: bool

    def source(self, start: int, end: int) -> str:
        """Those words as they were written, with the punctuation between them."""
        spans = [found.span() for found in _TOKEN.finditer(self.text) if found[1] or found[3]]
        return self.text[spans[start][0] : spans[end - 1][1]]


def split(text: str) -> Phrase:
    words: list[str] = []
    pauses = set()
    for word, pause, symbol in _TOKEN.findall(text):
        if word or symbol:
            words.append(fold(word or symbol) or word or symbol)  # a lone accent folds to nothing
        elif pause:
            pauses.add(len(words))
    return Phrase(text, words, pauses, _ASKING.search(text) is not None)
