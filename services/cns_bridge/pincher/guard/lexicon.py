"""The word lists, indexed by the spellings that occur in text. Built once, at import."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from cns_bridge.pincher.guard.words import grammar, opposites, quantities
from cns_bridge.pincher.guard.words.languages import LANGUAGES

_APOSTROPHES = "'`\u2018\u2019\u02bc\u00b4\u2032\uff07"
_PUNCTUATION = str.maketrans(
    dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-") | {"\u2014": ","}
)


class Sense(NamedTuple):
    """A place on an axis. Two senses are opposed if they share the axis and differ in side."""

    axis: str
    side: int
    firm: bool


def fold(text: str) -> str:
    """Drop case, accents and invisible characters, and make typographic punctuation plain."""
    if text.isascii():
        return text.lower().replace("`", "'")
    apart = unicodedata.normalize("NFKD", text.translate(_PUNCTUATION).casefold())
    kept = (c for c in apart if not "\u0300" <= c <= "\u036f" and unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFC", "".join(kept))


def _words(english: str, key: str = "") -> frozenset[str]:
    return frozenset(fold(" ".join([english, *(words.get(key, "") for words in LANGUAGES.values())])).split())


BASE_FORM = {form: line.split()[0] for line in grammar.IRREGULAR.split(";") for form in line.split()[1:]}
_NOT_INFLECTED = _words(grammar.NOT_INFLECTED)


def _forms(word: str) -> set[str]:
    """Every spelling of a word. Some are not English, and those never occur."""
    forms = {form for form, base in BASE_FORM.items() if base == word}
    if len(word) > 2 and word.isascii():
        root = word.removesuffix("e")
        forms |= {word + "s", root + "ed", root + "ing", word + word[-1] + "ed", word + word[-1] + "ing"}
        if word.endswith(("s", "x", "z", "h")):
            forms.add(word + "es")
        if word.endswith("y"):
            forms |= {word[:-1] + "ies", word[:-1] + "ied"}
    return (forms - _NOT_INFLECTED) | {word}


_NOT_REPEATED = {form for word in opposites.NOT_REPEATED.split() for form in _forms(word)}


def _entries() -> Iterator[tuple[str, Sense]]:
    axes = [(name, text, True) for name, text in opposites.FIRM.items()]
    axes += [(f"faint {name}", text, False) for name, text in opposites.FAINT.items()]
    for language in LANGUAGES.values():
        axes += [(name, fold(text), True) for name, text in language.items() if name in opposites.FIRM]
    for name, text, firm in axes:
        for side, group in enumerate(text.split("|")):
            for word in group.split():
                yield word, Sense(name, side, firm)
                if name in opposites.MAKING_AND_ENDING:
                    yield word, Sense("making", side, False)


SENSES: dict[str, tuple[Sense, ...]] = {}
PHRASAL: dict[str, dict[str, tuple[Sense, ...]]] = {}
for _entry, _sense in dict.fromkeys(_entries()):
    _verb, _, _particle = _entry.partition("_")
    for _form in _forms(_verb):
        _table, _key = (PHRASAL.setdefault(_form, {}), _particle) if _particle else (SENSES, _form)
        _table[_key] = (*_table.get(_key, ()), _sense)

# "Unscrew" takes the side opposite to "screw", and "reopen" the side of "open", without being listed.
for _form, _senses in list(SENSES.items()):
    if _two_sided := [
        s for s in _senses if opposites.FIRM.get(s.axis, "").count("|") == 1 and len(_form) > 3
    ]:
        if _form != "less":
            SENSES.setdefault("un" + _form, tuple(s._replace(side=1 - s.side) for s in _two_sided))
        if "re" + _form not in _NOT_REPEATED:
            SENSES.setdefault("re" + _form, tuple(_two_sided))

NEGATORS = _words(grammar.NEGATORS, "not")
DETERMINERS = _words(grammar.DETERMINERS, "articles")
FILLERS = _words(grammar.FILLERS) | DETERMINERS
CLAUSE_WORDS = _words(grammar.CLAUSE_WORDS) | frozenset(",;.!?:()\n\u3002\u3001")
EMPTY = FILLERS | {"wait", "yet", "to", "let"}
STEERING = _words(grammar.STEERING)
MEASURES = {word: axis for axis, words in opposites.MEASURES.items() for word in words.split()}
PASSIVE = _words(grammar.PASSIVE)
NUMBERED = _words(quantities.NUMBERED)
NOT_REVERSED = frozenset(form for word in opposites.NOT_REVERSED.split() for form in _forms(word))
HALTING = frozenset(form for word in grammar.HALTING.split() for form in _forms(word))
LIGHT_VERBS = frozenset(form for word in grammar.LIGHT_VERBS.split() for form in _forms(word))
SYMMETRIC = frozenset(form for word in grammar.SYMMETRIC.split() for form in _forms(word))
ROLES = grammar.ROLES | {word: role for role in ("from", "to") for word in _words("", role)}

# Set phrases by their first word, longest first, each with its kind.
PHRASES: dict[str, list[tuple[list[str], str]]] = {}
for _kind, _text in (
    ("idiom", grammar.IDIOMS),
    ("clause", grammar.CLAUSE_PHRASES),
    ("not", grammar.NEGATING_PHRASES),
    ("exclude", grammar.EXCLUDING),
    ("retract", grammar.RETRACTING),
):
    for _phrase in map(str.split, _text.split(",")):
        PHRASES.setdefault(_phrase[0], []).append((_phrase, _kind))
        PHRASES[_phrase[0]].sort(key=lambda entry: -len(entry[0]))

RIVAL_AFFIXES = {("ful", "less"), ("less", "ful"), ("", "less")} | {
    ("", a) for a in opposites.REVERSING.split()
}
for _line in opposites.RIVAL_PREFIXES.split(";"):
    _ones, _others = map(str.split, _line.split("|"))
    RIVAL_AFFIXES |= {pair for a in _ones for b in _others for pair in ((a, b), (b, a))}
PREFIXES = tuple(sorted({affix for _, affix in RIVAL_AFFIXES} - {"", "ful", "less"}))


def _numbers() -> Iterator[tuple[str, float]]:
    units = [quantities.CARDINALS, quantities.ORDINALS, *(w.get("numbers", "") for w in LANGUAGES.values())]
    tens = [quantities.TENS, quantities.ORDINAL_TENS, *(w.get("tens", "") for w in LANGUAGES.values())]
    for lists, first, step in ((units, 0, 1), (tens, 20, 10)):
        for text in lists:
            for place, spellings in enumerate(fold(text).split()):
                yield from ((word, first + place * step) for word in spellings.split("/") if word != "-")


NUMBERS = dict(_numbers()) | quantities.OTHERS | quantities.SCALES
ORDINALS = _words(quantities.ORDINALS + " " + quantities.ORDINAL_TENS)
UNITS = {
    form: line.split()[0]
    for line in quantities.UNITS.split(";")
    for word in line.split()
    for form in ((word, word + "s") if len(word) > 1 else (word,))
}
# Chinese and Japanese have no spaces, so their listed words are picked out of the text, longest first.
UNSPACED = sorted((w for w in {*SENSES, *NEGATORS, *FILLERS} if w[0] >= "\u3040"), key=len, reverse=True)
