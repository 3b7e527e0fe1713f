"""Reads a phrase into what the checks compare: its words, their polarity, senses, numbers and roles."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cns_bridge.pincher.guard import lexicon
from cns_bridge.pincher.guard.clauses import clauses
from cns_bridge.pincher.guard.numbers import STARTERS, Number, read_number
from cns_bridge.pincher.guard.senses import Poles, commands_first, is_particle, measure, place, senses_at
from cns_bridge.pincher.guard.tokens import affixes, split, stem

_TRADING = frozenset(map(stem, ("swap", "trade", "exchange")))
_KEEPING = frozenset({"keep", "leave", "stay", "remain"})


@dataclass(slots=True)
class Reading:
    """Words are held as stems. Nothing changes a reading once `read` has returned it.

    `affirmed` and `denied` also hold each firm sense, so that a synonym counts as the word does. `halted` is what
    the `halter` governs. `order` has the words in turn, with ">" before a role and "&" before a clause.
    """

    text: str
    tokens: list[str]
    words: set[str] = field(default_factory=set)
    spelling: dict[str, str] = field(default_factory=dict)
    affirmed: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    negator: str = ""
    wholly_denied: bool = False
    halter: str = ""
    halted: set[str] = field(default_factory=set)
    head: str = ""
    poles: Poles = field(default_factory=dict)
    affixed: dict[str, tuple[str, str]] = field(default_factory=dict)
    numbers: list[Number] = field(default_factory=list)

    roles: dict[str, str] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)
    symmetric: bool = False
    keeps: bool = False


def _active(words: list[str]) -> list[str]:
    """Turn "b is followed by a" into "a followed b"."""
    by = words.index("by") if "by" in words else 0
    if by >= 3 and by < len(words) - 1 and words[by - 2] in lexicon.PASSIVE:
        return [*words[by + 1 :], words[by - 1], *words[: by - 2]]
    return words


def _terms(words: list[str]) -> Iterator[tuple[int, str, str, tuple[lexicon.Sense, ...], Number | None]]:
    """The words that mean something, each as its place, stem, spelling, senses and value."""
    used: set[int] = set()
    for at, word in enumerate(words):
        if at in used:
            continue
        if (len(word) == 1 or word in STARTERS or not word.isalpha()) and (found := read_number(words, at)):
            number, end = found
            used.update(range(at, end))
            value = number.value if isinstance(number.value, str) else float(number.value)
            yield at, f"={value}", number.text, lexicon.SENSES.get(word, ()), number
        elif word not in lexicon.FILLERS and word.isalpha():
            yield at, stem(word), *senses_at(words, at, used), None


def _read_clause(reading: Reading, words: list[str], *, negated: bool) -> None:
    content: set[str] = set()
    poles: Poles = {}
    role, halting = "", False
    for at, key, text, senses, number in _terms(words):
        word = words[at]
        described = at > 0 and words[at - 1] in lexicon.DETERMINERS
        if senses:
            place(poles, senses, key, text, content, words[max(0, at - 2) : at])
        if word in lexicon.ROLES and not (word == "on" and is_particle(words, at)):
            role = "with" if word == "for" and reading.head in _TRADING else lexicon.ROLES[word]
            reading.order.append(">" + role)
            continue
        if number:
            reading.numbers.append(number)
        elif word in lexicon.SYMMETRIC:
            reading.symmetric = True
        elif word in _KEEPING:
            reading.keeps = True
        if word in lexicon.LIGHT_VERBS and text == word and not any(sense.firm for sense in senses):
            continue
        content.add(key)
        reading.order.append(key)
        reading.spelling.setdefault(key, text)
        own_role = "of" if words[at + 1 : at + 2] == ["'s"] else role
        reading.roles[key] = own_role if reading.roles.get(key, own_role) == own_role else "*"
        reading.head = reading.head or key
        for root, affix in affixes(word):
            reading.affixed[root] = (affix, word)
        if halting:
            reading.halted.add(key)
        elif word in lexicon.HALTING and not described and words[at + 1 : at + 2] not in (["to"], ["of"]):
            halting, reading.halter = True, word
    if "amount" in poles:
        measure(poles, words)
    reading.words |= content
    polarity = reading.denied if negated else reading.affirmed
    polarity |= content
    for axis, found in poles.items():
        reading.poles.setdefault(axis, []).extend(found)
        polarity.update(f"{axis}:{pole.side}" for pole in found if pole.firm)


def read(text: str) -> Reading:
    reading = Reading(text, split(text))
    for clause in clauses(reading.tokens):
        if reading.order:
            reading.order.append("&" if clause.opener in ("and", ",", ";", ".") else "&" + clause.opener)
        _read_clause(reading, _active(clause.words), negated=bool(clause.negator))
        reading.negator = reading.negator or clause.negator
    for axis, poles in reading.poles.items():
        if len(poles) > 1:
            reading.poles[axis] = commands_first(poles)
    reading.wholly_denied = bool(reading.negator) and not reading.affirmed
    return reading
