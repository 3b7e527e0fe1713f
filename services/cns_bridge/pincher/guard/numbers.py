"""Reads the amounts and the numbered or lettered names in a phrase."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from text_to_num import alpha2digit

from cns_bridge.pincher.guard import lexicon
from cns_bridge.pincher.guard.tokens import stem
from cns_bridge.pincher.guard.words.quantities import CONVERSIONS, SCALES

_GROUPED = re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d+)?")
_CURRENCIES = frozenset("$£€¥")
_ROMAN = {"ii": 2.0, "iii": 3.0, "iv": 4.0, "vi": 6.0, "vii": 7.0, "viii": 8.0, "ix": 9.0}
_FUNCTION_WORDS = lexicon.FILLERS | lexicon.CLAUSE_WORDS | lexicon.ROLES.keys()
_VAGUE = {"couple": 2.0, "few": 3.0, "several": 4.0}
_PARTICLES = frozenset({"off", "up", "down", "out"})
_EXACT_DIGITS = 15
_JOINING = ("and", "point")
_LONGEST = 16  # words of one number
_ONE_NUMBER = re.compile(r"(\d+(?:\.\d+)?)(?:st|nd|rd|th)?")
STARTERS = frozenset({*lexicon.NUMBERS, *_ROMAN, *_VAGUE, "an"})


class Number(NamedTuple):
    """`value` is text for a letter, a time of day or a version. `owner` is the noun that it names, if any."""

    value: float | str
    unit: str
    owner: str
    text: str


def _digits(token: str) -> float | str:
    token = token.rstrip("stndrh").removesuffix(":00").lstrip("+")
    token = token.removeprefix("0") if token.find(":") == 2 else token
    token = token.replace(",", "" if _GROUPED.fullmatch(token) else ".")
    above, slash, below = token.partition("/")
    try:
        if len(token) <= _EXACT_DIGITS:
            return float(above) / float(below) if slash else float(token)
    except (ValueError, ZeroDivisionError):
        pass
    return token


def spelled(words: Sequence[str], at: int) -> tuple[float, int]:
    """The value of the number words from `at` on, as in "two hundred and five", and the place after them."""
    last = at + 1
    while last < min(len(words), at + _LONGEST) and (
        words[last] in lexicon.NUMBERS or words[last] in _JOINING
    ):
        last += 1
    value, end = lexicon.NUMBERS[words[at]], at + 1
    for stop in range(last, end, -1):
        if found := _ONE_NUMBER.fullmatch(alpha2digit(" ".join(words[at:stop]), "en", 0)):
            value, end = float(found[1]), stop
            break
    return scaled(words, end, value)


def scaled(words: Sequence[str], at: int, value: float) -> tuple[float, int]:
    """Reads on through "and a half", "thousand" or "dozen" after a number."""
    if list(words[at : at + 3]) == ["and", "a", "half"]:
        value, at = value + 0.5, at + 3
    return (value * SCALES[words[at]], at + 1) if at < len(words) and words[at] in SCALES else (value, at)


def _value(words: list[str], at: int, before: str, after: str) -> tuple[float | str, int] | None:
    word = words[at]
    if word[0].isdigit() or (word[0] in "-+." and len(word) > 1):
        value = _digits(word)
        if after == "k" and isinstance(value, float):
            return value * 1000, at + 2
        return scaled(words, at + 1, value) if isinstance(value, float) else (value, at + 1)
    counts = after in lexicon.UNITS and len(after) > 2
    if word in ("a", "an") and counts and after != "second":
        return 1.0, at + 1
    if word in _VAGUE:
        return (_VAGUE[word], at + 1) if counts else None
    if (
        word == "one"
        and not counts
        and (before in lexicon.DETERMINERS or before in lexicon.SENSES or after == "of")
    ):
        return None if after in _FUNCTION_WORDS or not after else spelled(words, at)
    if word in lexicon.NUMBERS:
        value, end = spelled(words, at)
        if end == at + 1 and value in range(1, 13) and after in lexicon.NUMBERS:
            minutes, later = spelled(words, end)
            if minutes in range(10, 60):
                return f"{value:.0f}:{minutes:.0f}", later
        return value, end
    if word in _ROMAN:
        return _ROMAN[word], at + 1
    return (word, at + 1) if _is_letter_name(word, before, after) else None


def _is_letter_name(word: str, before: str, after: str) -> bool:
    """Tell the "a" of "valve a" and "from a to b" from the article."""
    if len(word) != 1 or not "a" <= word <= "z":
        return False
    if word == "a":
        return not after or after in _FUNCTION_WORDS or after in _PARTICLES or before in lexicon.NUMBERED
    if word in "iu":
        return not after and before in lexicon.NUMBERED
    return not (word == "v" and after[:1].isdigit())


def _owner(words: list[str], at: int, end: int, *, is_letter: bool) -> str:
    """The noun that a number without a unit names, as in "pump 2" and "the second pump"."""
    before, after = words[at - 1] if at else "", words[end] if end < len(words) else ""
    is_noun = before.isalpha() and before not in _FUNCTION_WORDS
    follows_verb = _FUNCTION_WORDS.issuperset(words[: max(at - 1, 0)])
    ends_phrase = not follows_verb and (not after or after in _FUNCTION_WORDS)
    is_amount = before in lexicon.MEASURES or before in lexicon.SENSES
    if (
        is_letter
        or before in lexicon.NUMBERED
        or before == "#"
        or (is_noun and ends_phrase and not is_amount)
    ):
        return stem(before) if is_noun else "#"
    is_ordinal = words[at] in lexicon.ORDINALS or words[at].endswith(("st", "nd", "rd", "th"))
    return stem(after) if is_ordinal and after in lexicon.NUMBERED else ""


def read_number(words: list[str], at: int) -> tuple[Number, int] | None:
    """The number that starts at `words[at]`, and the place after it and its unit."""
    before = words[at - 1] if at else ""
    found = _value(words, at, before, words[at + 1] if at + 1 < len(words) else "")
    if found is None:
        return None
    value, end = found
    start = at
    if isinstance(value, float | int) and (
        before in ("minus", "negative") or words[end : end + 2] == ["below", "zero"]
    ):
        value, start = -value, at - (before in ("minus", "negative"))
    if words[at] in ("half", "quarter") and words[end : end + 1] in (["a"], ["an"]):
        end += 1
    unit = lexicon.UNITS[before] if before in _CURRENCIES else ""
    is_letter = isinstance(value, str) and value.isalpha()
    while not is_letter and unit in ("", "degree") and end < len(words) and words[end] in lexicon.UNITS:
        unit = lexicon.UNITS[words[end]]
        end += 1
    owner = "" if unit else _owner(words, at, end, is_letter=is_letter)
    if unit in CONVERSIONS and not isinstance(value, str):
        unit, factor = CONVERSIONS[unit]
        value = round(value * factor, 9)
    text = before * (before in _CURRENCIES) + " ".join(words[start:end])
    return Number(value, unit, owner, text), end
