"""A sentence, read once. Each part of the reading is made when it is first asked for."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from cns_bridge.pincher.language.clauses import Clause, clauses_of
from cns_bridge.pincher.language.items import Item, items_of, written_out
from cns_bridge.pincher.language.numbers import Numbers
from cns_bridge.pincher.language.stance import Stance, stance_of
from cns_bridge.pincher.language.utterance import Utterance, utterance_of
from cns_bridge.pincher.language.words import Mention, split

_SYMBOLS = {"&": "and", "%": "percent", "°": "degrees"}


class Sentence:
    """Number words are read in English, and in `language`. Nothing may change what it gives."""

    def __init__(self, text: str, language: str = "en") -> None:
        self.phrase = split(text)
        self._reader = Numbers(self.phrase, language)

    @cached_property
    def numbers(self) -> list[Mention]:
        return self._reader.amounts()

    @cached_property
    def durations(self) -> list[Mention]:
        return list(self._reader.durations())

    @cached_property
    def spellings(self) -> list[str]:
        """For each word, what all the ways to write it share. A number has its digits at its last word."""
        words = self.phrase.words
        found = [_SYMBOLS.get(word) or "".join(written_out(word)).replace("'", "") or word for word in words]
        for number in self._reader.each():
            digits = number.said
            if number.value is not None and not (number.end - number.start == 1 and digits[-1].isdigit()):
                digits = f"{number.value:.15g}"
            found[number.start : number.end] = [""] * (number.end - number.start - 1) + [f"{digits} "]
        return found

    @property
    def spelling(self) -> str:
        """The same for "Wi-Fi" and "wifi", "captain's" and "captains", or "pump two" and "pump 2"."""
        return "".join(self.spellings)

    def spellings_from(self, start: int, longest: int) -> Iterator[tuple[str, int]]:
        """The spelling of each run of words that starts there and cuts no number, and the place after it."""
        if start and not self.spellings[start - 1]:
            return
        run = ""
        for end in range(start, len(self.spellings)):
            run += self.spellings[end]
            if len(run) > longest:
                return
            if self.spellings[end]:
                yield run, end + 1

    @cached_property
    def items(self) -> list[Item]:
        """A number that has no one value, such as a time of day, has its digits for a value."""
        numbers = [
            one._replace(value=self._digits(one)) if one.value is None else one for one in self.numbers
        ]
        return items_of(self.phrase, numbers)

    @cached_property
    def clauses(self) -> list[Clause]:
        return clauses_of(self.items)

    @cached_property
    def stance(self) -> Stance:
        return stance_of(self.phrase.text, self.items, self.clauses)

    @cached_property
    def literal(self) -> Utterance:
        """With no words taken for a value, but numbers."""
        return self.utterance(())

    def utterance(self, values: Sequence[Mention], *, taught: bool = False) -> Utterance:
        """With those words taken for values, which must not overlap, and the numbers that lie outside them."""
        numbers = (
            number
            for number in self.numbers
            if all(number.end <= value.start or value.end <= number.start for value in values)
        )
        return utterance_of(items_of(self.phrase, [*values, *numbers]), asks=self.phrase.asks, taught=taught)

    def _digits(self, number: Mention) -> float | str:
        """Both "six thirty" and "06:30" are "6:30", and "6:00" is 6."""
        digits = ":".join("".join(self.spellings[number.start : number.end]).split()).removesuffix(":00")
        if digits.isdecimal() and len(digits) <= 2:
            return float(digits)
        return digits.removeprefix("0") if digits.find(":") == 2 else digits


_recent = lru_cache(maxsize=64)(Sentence)


def read(text: str, language: str = "en") -> Sentence:
    """The one reading of a stimulus, which all who judge it share."""
    return _recent(text, language)
