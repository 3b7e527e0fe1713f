"""Text to words, and a word to its stem and affixes."""

import re
from functools import lru_cache

from cns_bridge.pincher.guard import lexicon

_CJK = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    "|".join(
        [
            r"[a-z]+(?![^\W\d_])",
            r"(?:(?<![\w-])[-+])?(?:\d+(?:[.,:/]\d+)*|(?<![\w.])\.\d+)(?:(?:st|nd|rd|th)\b)?",
            rf"[^\W\d_{_CJK}]+",
            r"[,;.!?:()\n%$£€¥°#\u3001\u3002]",
            r"'s\b",
            *lexicon.UNSPACED,
            f"[{_CJK}]",
        ]
    )
)
_REWRITES = {
    "a.m.": "am", "p.m.": "pm", "o'clock": "", "per cent": "percent", "km/h": "kmh", "\u2044": "/",
    "->": " to ", "\u2192": " to ", "out of": "from", "w/o": "without", "<": " below ", ">": " above ",
    "counter-": "counter", "counter clock": "counterclock", "anti clock": "anticlock",
    " - ": ",", " & ": " and ", "&": "", "'n'": "and",
}  # fmt: skip
_WORD_STARTS = (
    r"(?P<prefix>un|de|dis|non|anti|re|pre|post)-|(?P<free>[a-z]+)-free\b|(?P<ne>n')|(?P<no>no\.(?= ?\d))"
)
_IRREGULAR = re.compile("|".join([*map(re.escape, _REWRITES), rf"\b(?:{_WORD_STARTS})", r"'(?!s\b)"]))


def _rewrite(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "prefix":
            return found["prefix"]
        case "free":
            return f"without {found['free']},"
        case "ne":
            return "ne "
        case "no":
            return "#"
    return _REWRITES.get(found[0], "")


def split(text: str) -> list[str]:
    """The words, numbers and punctuation of a text, folded. "Don't" is "dont"."""
    return _TOKEN.findall(_IRREGULAR.sub(_rewrite, lexicon.fold(text)))


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """One spelling for all the inflections of a word."""
    word = lexicon.BASE_FORM.get(word, word)
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    for suffix in ("ing", "ed"):
        if word.endswith(suffix) and len(word) - len(suffix) > 2 and not word.endswith("eed"):
            word = word.removesuffix(suffix)
            if len(word) > 3 and word[-1] == word[-2] and word[-1] not in "lsfz":
                word = word[:-1]
            break
    word = word.removesuffix("e") if len(word) > 3 else word
    return word[:-1] + "z" if len(word) > 6 and word.endswith("is") else word


@lru_cache(maxsize=16384)
def affixes(word: str) -> tuple[tuple[str, str], ...]:
    """Each way to read a word as (root, affix), for the affixes that can make an opposite."""
    found = [(stem(word[: -len(suffix)]), suffix) for suffix in ("ful", "less") if word.endswith(suffix)]
    for prefix in lexicon.PREFIXES:
        root = word.removeprefix(prefix)
        if root != word and len(root) >= (6 if prefix == "a" else 3):
            found.append((stem(root), prefix))
    return tuple((root, affix) for root, affix in found if root)
