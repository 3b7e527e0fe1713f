"""Splits text into the words of the full-text index, and runs that must be found as substrings."""

import re
from unicodedata import normalize

# Thai, Lao, Tibetan, Burmese, Khmer, kana, Han and emoji put no spaces between words, and Hangul joins its
# particles to them. SQLite takes a run of any of these, with the letters that touch it, for one word.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u318f\u3400-\u9fff\uac00-\ud7af"
    "\U0001f000-\U0001faff\U00020000-\U0003ffff]+"
)


def split(text: str) -> tuple[str, list[str]]:
    """The text without its unspaced runs, and those runs. Full-width and decomposed forms become the usual."""
    text = normalize("NFKC", text)
    return _UNSPACED.sub(" ", text), _UNSPACED.findall(text)


def unspaced_characters(text: str) -> set[str]:
    return set("".join(_UNSPACED.findall(text)))


def respelt(text: str) -> str:
    """What must be indexed beside `text`, for a search that was `split` to find it."""
    spaced, runs = split(text)
    return "" if spaced == text else " ".join([spaced, *(() if runs == _UNSPACED.findall(text) else runs)])
