"""What a number is of: its unit, or the thing that it names. Letters and ordinals name things as numbers do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.items import Item
from cns_bridge.pincher.language.lists import load, word_set
from cns_bridge.pincher.language.numbers import UNITS
from cns_bridge.pincher.language.spelling import fold, stem

_LISTS = load("quantities")
_NUMBERED = word_set(_LISTS["numbered"])
_ORDINALS = word_set(f"{_LISTS['ordinals']} {_LISTS['ordinal_tens']}")
_CURRENCIES = frozenset("$£€¥")
_FUNCTION_WORDS = grammar.FUNCTION_WORDS | grammar.CLAUSE_WORDS | grammar.ROLES.keys()


def _lone_words() -> Iterator[tuple[str, float]]:
    counting = [(_LISTS["ordinals"], _LISTS["ordinal_tens"]), ("", _LISTS["tens"])]
    counting += ((one.get("numbers", ""), one.get("tens", "")) for one in load("languages").values())
    for units, tens in counting:
        for text, first, step in ((units, 0, 1), (tens, 20, 10)):
            for place, spellings in enumerate(fold(text).split()):
                yield from ((word, first + place * step) for word in spellings.split("/") if word != "-")


# Words that have a value, though they fill no slot.
LONE_WORDS: dict[str, float] = dict(_lone_words()) | _LISTS["lone"]


class Quantity(NamedTuple):
    """`value` is text for a letter, a time of day or a version. `owner` is the noun that it names, if any."""

    value: float | str
    unit: str
    owner: str
    text: str


def _value(item: Item, before: str, after: str) -> float | str | None:
    word = item.word
    if item.mention:
        is_pronoun = before in grammar.ARTICLES or before in meanings.SENSES or after == "of"
        if item.said == "one" and is_pronoun and (not after or after in _FUNCTION_WORDS):
            return None
        return item.mention.value
    if word in _LISTS["vague"] and after in UNITS and len(after) > 2 and after != "second":
        return float(_LISTS["vague"][word])
    if word in LONE_WORDS:
        return float(LONE_WORDS[word])
    if word[0].isdigit():
        return word
    return word if _is_letter_name(word, before, after) else None


def _is_letter_name(word: str, before: str, after: str) -> bool:
    """Tells the "a" of "valve a" and "from a to b" from the article."""
    if len(word) != 1 or not "a" <= word <= "z":
        return False
    if word == "a":
        return not after or after in _FUNCTION_WORDS or after in grammar.PARTICLES or before in _NUMBERED
    if word in "iu":
        return not after and before in _NUMBERED
    return (word, after) != ("v", "@")


def _owner(words: list[str], at: int, *, is_letter: bool) -> str:
    """The noun that a number without a unit names, as in "pump 2" and "the second pump"."""
    before, after = words[at - 1] if at else "", "".join(words[at + 1 : at + 2])
    is_noun = before.isalpha() and before not in _FUNCTION_WORDS
    follows_verb = _FUNCTION_WORDS.issuperset(words[: max(at - 1, 0)])
    ends_phrase = not follows_verb and (not after or after in _FUNCTION_WORDS)
    is_amount = before in meanings.MEASURES or before in meanings.SENSES
    if is_letter or before in _NUMBERED or before == "#" or (is_noun and ends_phrase and not is_amount):
        return stem(before) if is_noun else "#"
    return stem(after) if words[at] in _ORDINALS and after in _NUMBERED else ""


def quantity_at(items: Sequence[Item], words: list[str], at: int) -> tuple[Quantity, int] | None:
    """The quantity that starts there, and the place after it and its unit. `words` are those of the items."""
    before, after = words[at - 1] if at else "", "".join(words[at + 1 : at + 2])
    if (value := _value(items[at], before, after)) is None:
        return None
    end = at + 1
    if after == "k" and not isinstance(value, str):
        value, end = value * 1000, end + 1
    if words[at] in ("half", "quarter") and after in ("a", "an"):
        end += 1
    unit = UNITS[before] if before in _CURRENCIES else ""
    is_letter = isinstance(value, str) and value.isalpha()
    while not is_letter and unit in ("", "degree") and end < len(words) and words[end] in UNITS:
        unit = UNITS[words[end]]
        end += 1
    owner = "" if unit else _owner(words, at, is_letter=is_letter)
    if unit in _LISTS["conversions"] and not isinstance(value, str):
        unit, factor = _LISTS["conversions"][unit]
        value = round(value * factor, 9)
    text = " ".join(item.said for item in items[at:end])
    return Quantity(value, unit, owner, before + text if before in _CURRENCIES else text), end
