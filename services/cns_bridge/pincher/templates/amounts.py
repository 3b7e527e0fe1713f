"""Numbers and durations as people say them. What could be read in two ways has no value."""

import re
from collections.abc import Sequence

from cns_bridge.pincher.guard import lexicon
from cns_bridge.pincher.guard.numbers import scaled, spelled
from cns_bridge.pincher.guard.words.quantities import CARDINALS, TENS

Amount = tuple[float | None, int]  # the value, and the place after it

_NUMBER_WORDS = frozenset(f"{CARDINALS} {TENS} hundred thousand million".split())
_DIGIT_WORDS = {word: str(n) for n, word in enumerate(CARDINALS.split()[:10])} | {"oh": "0", "niner": "9"}
_DIGITS = re.compile(r"-?(?:(?:\d{1,12}|[1-9]\d{0,2}(?:,\d{3}){1,3})(?:\.\d{1,12})?|\.\d{1,12})")
_NUMERIC = re.compile(r"-?[\d.,:/]*\d")
_SIGNS = ("minus", "negative")
_SECONDS = {
    word: seconds
    for seconds, words in (
        (0.001, "millisecond milliseconds ms"),
        (1, "second seconds sec secs s"),
        (60, "minute minutes min mins m"),
        (3600, "hour hours hr hrs h"),
        (86400, "day days d"),
        (604800, "week weeks"),
    )
    for word in words.split()
}
_FRACTIONS = {
    ("half",): 0.5, ("a", "half"): 0.5, ("one", "half"): 0.5, ("1/2",): 0.5, ("1\u20442",): 0.5,
    ("quarter",): 0.25, ("a", "quarter"): 0.25, ("one", "quarter"): 0.25, ("1/4",): 0.25,
    ("three", "quarters"): 0.75, ("3/4",): 0.75,
}  # fmt: skip
_STARTS = _NUMBER_WORDS | {*_SIGNS, "a", "an", "half", "quarter", "point", "niner"}


def may_start(word: str) -> bool:
    return word in _STARTS or word[-1:].isdigit()


def _word(words: Sequence[str], at: int) -> str:
    return words[at] if at < len(words) else ""


def _unsigned(words: Sequence[str], at: int) -> Amount | None:
    word = _word(words, at)
    if _DIGITS.fullmatch(word):
        return scaled(words, at + 1, float(word.replace(",", "")))
    if _NUMERIC.fullmatch(word):
        return None, at + 1
    end = at + (word == "point")
    while _word(words, end) in _DIGIT_WORDS:
        end += 1
    digits = "".join(_DIGIT_WORDS.get(word, ".") for word in words[at:end])
    if word == "point" and len(digits) > 1:
        return float(digits), end
    if len(digits) == 3:  # a heading: "two seven zero"
        return float(digits), end
    if word == "a" and _word(words, at + 1) in ("hundred", "thousand", "million", "dozen"):
        return spelled(words, at + 1)
    if word not in _NUMBER_WORDS:
        return None
    # In "a twenty second timer" the last word is no ordinal.
    end = next((n for n in range(at, len(words)) if words[n] in lexicon.ORDINALS), len(words))
    return spelled(words[:end], at)


def read_number(words: Sequence[str], at: int) -> Amount | None:
    """Two numbers in a row, as in "one eighty" or "20-30", are one that has no value."""
    signed = words[at] in _SIGNS
    if (found := _unsigned(words, at + signed)) is None:
        return None
    value, end = found
    while more := _unsigned(words, end):
        value, end = None, more[1]
    if list(words[end : end + 2]) == ["below", "zero"]:
        signed, end = True, end + 2
    return -abs(value) if value and signed else value, end


def _fraction(words: Sequence[str], at: int) -> tuple[float, int] | None:
    for end in (at + 2, at + 1):
        if end <= len(words) and (share := _FRACTIONS.get(tuple(words[at:end]))):
            return share, end
    return None


def _count(words: Sequence[str], at: int) -> Amount | None:
    """What stands before a unit of time."""
    if part := _fraction(words, at):
        end = part[1] + (_word(words, part[1]) == "of")
        return part[0], end + (_word(words, end) in ("a", "an"))
    if (found := _unsigned(words, at)) is None:
        return (1, at + 1) if _word(words, at) in ("a", "an") else None
    value, end = found
    if value and (part := _fraction(words, end + (_word(words, end) == "and"))):
        return value + part[0], part[1]
    return found


def read_duration(words: Sequence[str], at: int) -> Amount | None:
    """In seconds. Its parts come largest first: "an hour, 15 minutes and 30 seconds"."""
    total, last, end = 0.0, float("inf"), at
    while True:
        start = end + (end > at and _word(words, end) == "and")
        count = _count(words, start)
        unit = _SECONDS.get(_word(words, count[1])) if count else None
        if count and unit and unit < last:
            if count[0] is None:
                return None, count[1] + 1
            total, last, end = total + count[0] * unit, unit, count[1] + 1
        elif start > end and (part := _fraction(words, start)):
            return total + part[0] * last, part[1]
        else:
            return (round(total, 6), end) if end > at else None
