"""The number reader: numbers and durations as people say them. What could be read in two ways has no value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from text_to_num import find_numbers

from cns_bridge.pincher.language.lists import load, phrase_at, phrases, word_set
from cns_bridge.pincher.language.spelling import fold
from cns_bridge.pincher.language.words import Mention, Phrase

Amount = tuple[float | None, int]  # the value, and the place after it

_LISTS = load("quantities")
_SCALES: dict[str, int] = _LISTS["scales"]
_NUMBER_WORDS = word_set(f"{_LISTS['cardinals']} {_LISTS['tens']}").union(_SCALES) - {"dozen"}
_DIGIT_WORDS = {word: str(n) for n, word in enumerate(_LISTS["cardinals"].split()[:10])} | {
    "oh": "0",
    "niner": "9",
}
_FRACTIONS = phrases({words: f"{words}, a {words}, one {words}" for words in _LISTS["fractions"]})
_OPENERS = frozenset({*_FRACTIONS, *_DIGIT_WORDS}) - {"oh"}
_DIGITS = re.compile(r"-?(?:(?:\d{1,12}|[1-9]\d{0,2}(?:,\d{3}){1,3})(?:\.\d{1,12})?|\.\d{1,12})")
_NUMERIC = re.compile(r"-?[\d.,:/]*\d")
# Where the comma is the decimal mark, "1,500" and "1.500" may each be either number.
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_MOST_DIGITS = 12

LANGUAGES = ("en", *sorted(code for code, words in load("languages").items() if "point" in words))
UNITS = {
    form: group[0]
    for group in map(str.split, _LISTS["units"].split(";"))
    for word in group
    for form in ((word, word + "s") if len(word) > 1 else (word,))
}
IMPLIED_UNITS = {word: unit for unit, words in _LISTS["implied"].items() for word in words.split()}


def _ordinal_words() -> Iterator[tuple[str, str]]:
    first, tens, round_ones = (_LISTS[key].split() for key in ("ordinals", "tens", "ordinal_tens"))
    for number in range(1, 100):
        ten, unit = divmod(number, 10)
        suffix = "th" if ten == 1 else {1: "st", 2: "nd", 3: "rd"}.get(unit, "th")
        if ten < 2:
            yield f"{number}{suffix}", first[number]
        else:
            yield f"{number}{suffix}", f"{tens[ten - 2]} {first[unit]}" if unit else round_ones[ten - 2]


ORDINAL_WORDS = dict(_ordinal_words())


class _Vocabulary(NamedTuple):
    """The words around a number, in English and one other language."""

    minus: frozenset[str]
    point: frozenset[str]
    joiners: frozenset[str]
    articles: frozenset[str]
    seconds: dict[str, float]


@cache
def _vocabulary(language: str) -> _Vocabulary:
    own = {key: fold(text) for key, text in load("languages").get(language, {}).items()}
    units = [
        *_LISTS["seconds"].items(),
        *zip((1, 60, 3600, 86400), own.get("durations", "").split("|"), strict=False),
    ]
    return _Vocabulary(
        word_set(f"{_LISTS['minus']} {own.get('minus', '')}"),
        word_set(f"{_LISTS['point']} {own.get('point', '')}"),
        word_set(f"and {own.get('and', '')}"),
        word_set(f"a an {own.get('a', '')}"),
        {word: float(seconds) for seconds, words in units for word in words.split()},
    )


@dataclass
class _Token:
    """A word as text2num takes it."""

    word: str

    def text(self) -> str:
        return self.word

    def nt_separated(self, previous: object) -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


def _spelled(words: list[str], language: str) -> dict[int, tuple[str, int]]:
    """By its first word, the digits of each whole number that text2num finds, and the place after it."""
    found = find_numbers([_Token(word) for word in words], language, 0)
    return {one.start: (one.text, one.end) for one in found if one.text.isdigit()}


class Numbers:
    """Those of one phrase. Number words are read in English, and in `language`."""

    def __init__(self, phrase: Phrase, language: str) -> None:
        self._phrase, self._language = phrase, language
        self._words = [*phrase.words, "", "", ""]
        self._vocabulary = vocabulary = _vocabulary(language)
        # text2num is kept from the words that are read here. In "a twenty second timer" it would find an ordinal.
        self._spelled: dict[int, tuple[str, int]] = {}
        if not _NUMBER_WORDS.isdisjoint(phrase.words):
            english = [word if word in _NUMBER_WORDS or word == "and" else "x" for word in phrase.words]
            self._spelled = _spelled(english, "en")
        if language != "en":
            accented = [
                "x"
                if word in vocabulary.point or word in vocabulary.seconds
                else phrase.source(at, at + 1).lower()
                for at, word in enumerate(phrase.words)
            ]
            self._spelled |= _spelled(accented, language)
        openers = _OPENERS | vocabulary.minus | vocabulary.point | vocabulary.articles
        self._starts = [
            at
            for at, word in enumerate(phrase.words)
            if word in openers or at in self._spelled or word[-1].isdigit()
        ]

    def each(self) -> Iterator[Mention]:
        """Every number, though it stands next to another."""
        end = 0
        for start in self._starts:
            if start >= end and (found := self._signed(start)):
                value, end = found
                is_broken = not self._phrase.pauses.isdisjoint(range(start + 1, end))
                yield self._mention(start, end, "@number", None if is_broken else value)

    def amounts(self) -> list[Mention]:
        """Two numbers in a row, as in "one eighty" or "20-30", are one that has no value."""
        found: list[Mention] = []
        for number in self.each():
            if found and found[-1].end == number.start:
                found[-1] = self._mention(found[-1].start, number.end, "@number", None)
            else:
                found.append(number)
        return found

    def durations(self) -> Iterator[Mention]:
        end = 0
        for start in self._starts:
            if start >= end and (found := self._duration(start)):
                value, end = found
                yield self._mention(start, end, "@duration", value)

    def _mention(self, start: int, end: int, takes: str, value: float | None) -> Mention:
        return Mention(start, end, takes, value, " ".join(self._words[start:end]))

    def _signed(self, at: int) -> Amount | None:
        is_negative = self._words[at] in self._vocabulary.minus
        if (found := self._unsigned(at + is_negative)) is None:
            return None
        value, end = found
        if self._words[end : end + 2] == ["below", "zero"]:
            is_negative, end = True, end + 2
        return -abs(value) if value and is_negative else value, end

    def _unsigned(self, at: int) -> Amount | None:
        """A whole number, its decimals or its fraction, and a word such as "thousand"."""
        digits, end = self._whole(at)
        if self._words[end] in self._vocabulary.point:
            decimals, after = self._decimals(end + 1)
            if decimals:
                digits, end = f"{digits}.{decimals}", after
        if not digits:
            return None
        if not _DIGITS.fullmatch(digits):
            return None, end
        value, is_joined = float(digits.replace(",", "")), self._words[end] == "and"
        if (is_joined or "/" in self._words[end]) and (part := self._fraction(end + is_joined)):
            value, end = value - part[0] if digits[0] == "-" else value + part[0], part[1]
        if self._words[end] in _SCALES:
            value, end = value * _SCALES[self._words[end]], end + 1
        return value, end

    def _whole(self, at: int) -> tuple[str, int]:
        """As digits, which are empty if there is no number."""
        word = self._words[at]
        if _NUMERIC.fullmatch(word):
            if self._language == "en":
                return word, at + 1
            return "?" if _GROUPED.fullmatch(word) else word.replace(",", "."), at + 1
        end = at
        while self._words[end] in _DIGIT_WORDS:
            end += 1
        if end - at == 3:  # a heading: "two seven zero"
            return "".join(_DIGIT_WORDS[word] for word in self._words[at:end]), end
        if word == "a" and self._words[at + 1] in _SCALES:
            return self._spelled.get(at + 1, ("1", at + 1))
        return self._spelled.get(at, ("", at))

    def _decimals(self, at: int) -> tuple[str, int]:
        digits = ""
        while len(digits) <= _MOST_DIGITS:
            word = self._words[at]
            more, end = self._spelled.get(at) or (
                word if word.isdigit() else _DIGIT_WORDS.get(word, ""),
                at + 1,
            )
            # In "two point five million" the scale is the whole number's.
            if word in _DIGIT_WORDS and self._words[at + 1] in _SCALES:
                return digits + _DIGIT_WORDS[word], at + 1
            if not more or word in _SCALES or (digits and word.isdigit()):
                break
            digits, at = digits + more, end
        return digits, at

    def _fraction(self, at: int) -> tuple[float, int] | None:
        length, name = phrase_at(_FRACTIONS, self._words, at)
        return (_LISTS["fractions"][name], at + length) if length else None

    def _count(self, at: int) -> Amount | None:
        """What stands before a unit of time."""
        if part := self._fraction(at):
            end = part[1] + (self._words[part[1]] == "of")
            return part[0], end + (self._words[end] in ("a", "an"))
        return self._unsigned(at) or ((1, at + 1) if self._words[at] in self._vocabulary.articles else None)

    def _duration(self, at: int) -> Amount | None:
        """In seconds. Its parts come largest first: "an hour, 15 minutes and 30 seconds"."""
        total, last, end = 0.0, float("inf"), at
        while True:
            start = end + (end > at and self._words[end] in self._vocabulary.joiners)
            count = self._count(start)
            unit = self._vocabulary.seconds.get(self._words[count[1]]) if count else None
            if count and unit and unit < last:
                if count[0] is None:
                    return None, count[1] + 1
                total, last, end = total + count[0] * unit, unit, count[1] + 1
            elif start > end and (part := self._fraction(start)):
                return total + part[0] * last, part[1]
            else:
                return (round(total, 6), end) if end > at else None
