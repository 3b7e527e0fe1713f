"""Reads a phrase into what the checks compare: its words, their polarity, senses, numbers and roles."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cns_bridge.pincher.guard import lexicon
from cns_bridge.pincher.guard.numbers import STARTERS, Number, read_number
from cns_bridge.pincher.guard.tokens import affixes, split, stem

_PARTICLE_REACH = 6
_PARTICLES = frozenset({"on", "off", "up", "down"})
_STRONG_VERBS = frozenset({"turn", "switch", "power", "flip", "flick", "toggl"})
# Languages in which two negators make one negation: "ne ... pas", "no ... nunca".
_CONCORD = frozenset(
    {"pas", "jamais", "rien", "aucun", "aucune", "nunca", "jamas", "nada", "mai", "niente", "nor"}
)


class Pole(NamedTuple):
    """A word on an axis, with the other words of its clause."""

    side: int
    firm: bool
    text: str
    key: str
    clause: set[str]


@dataclass(slots=True)
class Reading:
    """Words are held as stems. Nothing changes a reading once `read` has returned it."""

    text: str
    words: set[str] = field(default_factory=set)
    spelling: dict[str, str] = field(default_factory=dict)
    affirmed: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    negator: str = ""
    wholly_denied: bool = False
    halter: str = ""
    halted: set[str] = field(default_factory=set)
    head: str = ""
    poles: dict[str, list[Pole]] = field(default_factory=dict)
    affixed: dict[str, tuple[str, str]] = field(default_factory=dict)
    numbers: list[Number] = field(default_factory=list)
    number_clauses: list[set[str]] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)
    symmetric: bool = False


@dataclass(slots=True)
class _Clause:
    words: list[str]
    opener: str = ""
    negator: str = ""
    negations: int = 0


def _clauses(words: list[str]) -> list[_Clause]:
    """Divide at punctuation and conjunctions, and take the negators out."""
    clause = _Clause([])
    clauses = [clause]
    at = 0
    while at < len(words):
        word, kind, length = words[at], "", 1
        for phrase, phrase_kind in lexicon.PHRASES.get(word, ()):
            if words[at : at + len(phrase)] == phrase:
                word, kind, length = " ".join(phrase), phrase_kind, len(phrase)
                break
        at += length
        if kind in ("exclude", "retract"):
            clauses.append(clause := _Clause([], word, word, 1))
            if kind == "retract":
                clauses.append(clause := _Clause([]))
        elif kind == "not" or (not kind and word in lexicon.NEGATORS):
            if word == "not" and clause.words and at < len(words) and _contrasts(clause.words, words[at]):
                clauses.append(clause := _Clause([]))
            if not (clause.negations and word in _CONCORD):
                clause.negations += 1
                clause.negator = clause.negator or word
        elif word in lexicon.CLAUSE_WORDS and not (word == "and" and _joins_number(words, at)):
            clauses.append(clause := _Clause([], word))
        elif not kind:
            clause.words.append(word)
    return clauses


def _contrasts(before: list[str], after: str) -> bool:
    """Whether "not" sets one thing against another, as in "open the door not the window"."""
    return before[-1] not in lexicon.FILLERS and (
        after in lexicon.DETERMINERS or before[-1] in lexicon.SENSES
    )


def _joins_number(words: list[str], at: int) -> bool:
    return at > 1 and (words[at - 2] in ("hundred", "thousand") or words[at : at + 2] == ["a", "half"])


def _active(words: list[str]) -> list[str]:
    """Turn "b is followed by a" into "a followed b"."""
    by = words.index("by")
    if 2 < by < len(words) - 1 and words[by - 2] in lexicon.PASSIVE:
        return [*words[by + 1 :], words[by - 1], *words[: by - 2]]
    return words


def _senses(words: list[str], at: int, used: set[int]) -> tuple[str, tuple[lexicon.Sense, ...]]:
    """The senses of a word in its clause. A verb claims its particle, whose place is added to `used`."""
    word = words[at]
    if particles := lexicon.PHRASAL.get(word):
        for place in range(at + 1, min(len(words), at + _PARTICLE_REACH)):
            if words[place] in particles and (place == at + 1 or _ends_phrase(words, place)):
                used.add(place)
                return f"{word} {words[place]}", particles[words[place]]
    senses = lexicon.SENSES.get(word, ())
    if word in _PARTICLES and not _is_particle(words, at):
        senses = tuple(sense._replace(firm=False) for sense in senses if word != "on" or not sense.firm)
    return word, senses


def _ends_phrase(words: list[str], at: int) -> bool:
    after = words[at + 1] if at + 1 < len(words) else "now"
    return after in lexicon.ROLES or (after in lexicon.FILLERS and after not in lexicon.DETERMINERS)


def _is_particle(words: list[str], at: int) -> bool:
    """Tell "turn on the fan" and "fan on" from "the fan on the roof"."""
    if _ends_phrase(words, at) or (at and words[at - 1] in lexicon.LIGHT_VERBS):
        return True
    if words[at] != "on":
        return True
    governed = any(stem(word) in _STRONG_VERBS for word in words[:at])
    return governed and words[at + 1] not in lexicon.DETERMINERS and "off" not in words


def _read_clause(reading: Reading, words: list[str]) -> set[str]:
    content: set[str] = set()
    used: set[int] = set()
    role, halting, resume = "", False, 0
    for at, word in enumerate(words):
        if at < resume or at in used:
            continue
        if (len(word) == 1 or word in STARTERS or not word.isalpha()) and (found := read_number(words, at)):
            number, resume = found
            reading.numbers.append(number)
            reading.number_clauses.append(content)
            key, text = (
                f"={number.value if isinstance(number.value, str) else float(number.value)}",
                number.text,
            )
            senses = lexicon.SENSES.get(word, ())
        elif word in lexicon.FILLERS or not word.isalpha():
            continue
        else:
            key = stem(word)
            text, senses = _senses(words, at, used)
        for axis, side, firm in senses:
            poles = reading.poles.setdefault(axis, [])
            # In "close the open door" the second word only says which door.
            if not (
                poles
                and poles[-1].clause is content
                and words[at - 1] in lexicon.DETERMINERS
                and poles[-1].key == reading.head
            ):
                poles.append(Pole(side, firm, text, key, content))
        if word in lexicon.ROLES and not (word == "on" and _is_particle(words, at)):
            role = lexicon.ROLES[word]
            reading.order.append(">" + role)
            continue
        if word in lexicon.SYMMETRIC:
            reading.symmetric = True
        if word in lexicon.LIGHT_VERBS and text == word and not senses:
            continue
        content.add(key)
        reading.order.append(key)
        reading.spelling.setdefault(key, text)
        reading.roles[key] = role if reading.roles.get(key, role) == role else "*"
        reading.head = reading.head or key
        for root, affix in affixes(word):
            reading.affixed[root] = (affix, word)
        if halting:
            reading.halted.add(key)
        elif word in lexicon.HALTING and (not at or words[at - 1] not in lexicon.DETERMINERS):
            halting, reading.halter = True, word
    return content


def read(text: str) -> Reading:
    reading = Reading(text)
    for clause in _clauses(split(text)):
        if reading.order and clause.words:
            reading.order.append("&" if clause.opener in ("and", ",") else "&" + clause.opener)
        content = _read_clause(reading, _active(clause.words) if "by" in clause.words else clause.words)
        reading.words |= content
        if clause.negations % 2 == 0:
            reading.affirmed |= content
        elif content:
            reading.denied |= content
            reading.negator = reading.negator or clause.negator
        elif reading.words or clause.negator != "no":
            # A bare negation takes back what came before: "stop it ... no, don't". A leading "no," does not.
            reading.denied |= reading.affirmed
            reading.affirmed = set()
            reading.negator = reading.negator or clause.negator
    reading.wholly_denied = bool(reading.negator) and not reading.affirmed
    return reading
