"""Synonyms and opposites, by the spellings that occur in text. lists/meanings.toml has them.

A group of synonyms has a name. It starts with `SAME` if its words mean the same for any object, and else with `NEAR`.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cns_bridge.pincher.language import grammar
from cns_bridge.pincher.language.lists import load, word_set
from cns_bridge.pincher.language.spelling import fold, forms, stem

SAME, NEAR = "#same ", "#near "
Groups = dict[str, frozenset[str]]

_LISTS = load("meanings")
_FIRM: dict[str, str] = _LISTS["firm"]

CLOSED_SETS = word_set(_LISTS["closed_sets"])
COMFORT_AXES = word_set(_LISTS["comfort"])
RESTRAINTS = forms(_LISTS["restraints"])
NOT_REVERSED = forms(_LISTS["not_reversed"])
MEASURES = {word: axis for axis, words in _LISTS["measures"].items() for word in words.split()}


class Sense(NamedTuple):
    """A place on an axis. Two senses are opposed if they share the axis and differ in side."""

    axis: str
    side: int
    firm: bool


def _with_synonyms(words: list[str]) -> list[str]:
    groups = map(str.split, _LISTS["same"]["verbs"].split(";"))
    return words + [
        word for head, *rest in groups if head in words and head not in grammar.PARTICLES for word in rest
    ]


def _places() -> Iterator[tuple[str, Sense]]:
    axes = [(name, text, True) for name, text in _FIRM.items()]
    axes += [(f"faint {name}", text, False) for name, text in _LISTS["faint"].items()]
    for language in load("languages").values():
        axes += [(name, fold(text), True) for name, text in language.items() if name in _FIRM]
    for name, text, firm in axes:
        for side, words in enumerate(map(str.split, text.split("|"))):
            for word in _with_synonyms(words) if firm else words:
                yield word, Sense(name, side, firm)
                if name in _LISTS["making_and_ending"].split():
                    yield word, Sense("making", side, False)


def _senses() -> tuple[dict[str, tuple[Sense, ...]], dict[str, dict[str, tuple[Sense, ...]]]]:
    plain: dict[str, tuple[Sense, ...]] = {}
    phrasal: dict[str, dict[str, tuple[Sense, ...]]] = {}
    for entry, sense in _PLACES:
        verb, _, particle = entry.partition("_")
        for form in forms(verb):
            table, key = (phrasal.setdefault(form, {}), particle) if particle else (plain, form)
            table[key] = (*table.get(key, ()), sense)
    # "Unscrew" takes the side opposite to "screw", and "reopen" the side of "open", without being listed.
    not_repeated = forms(_LISTS["not_repeated"])
    for form, senses in list(plain.items()):
        two_sided = [sense for sense in senses if _FIRM.get(sense.axis, "").count("|") == 1]
        if two_sided and len(form) > 3:
            if form != "less":
                plain.setdefault("un" + form, tuple(one._replace(side=1 - one.side) for one in two_sided))
            if "re" + form not in not_repeated:
                plain.setdefault("re" + form, tuple(two_sided))
    return plain, phrasal


def _groups(*lists: tuple[str, str]) -> Groups:
    """For each word, the names of its groups. Each list comes with the start of those names."""
    found: Groups = {}
    for start, text in lists:
        for group in map(str.split, text.split(";")):
            for word in group:
                found[word] = found.get(word, frozenset()) | {start + " ".join(group)}
    return found


def _synonyms(part: str) -> Groups:
    alone = ";".join(_LISTS["alone"][part].split())
    return _groups((SAME, _LISTS["same"][part]), (NEAR, _LISTS["near"][part]), (NEAR, alone))


def _verbs() -> Groups:
    found = _synonyms("verbs")
    for word, sense in _PLACES:
        if sense.firm and word in found:
            found[word] |= {f"{NEAR}{sense.axis}:{sense.side}"}
    return found


def _beside() -> dict[str, list[Groups]]:
    found: dict[str, list[Groups]] = {}
    for things, verbs in _LISTS["beside"].items():
        for thing in things.split():
            found.setdefault(thing, []).append(_groups((NEAR, verbs)))
    return found


def _rival_affixes() -> set[tuple[str, str]]:
    found = {("ful", "less"), ("less", "ful"), ("", "less")}
    found.update(("", prefix) for prefix in _LISTS["reversing"].split())
    for group in _LISTS["rival_prefixes"].split(";"):
        ones, others = map(str.split, group.split("|"))
        found.update(pair for one in ones for other in others for pair in ((one, other), (other, one)))
    return found


_PLACES = list(dict.fromkeys(_places()))
SENSES, PHRASAL_SENSES = _senses()
VERBS, OTHERS, VERBS_BESIDE = _verbs(), _synonyms("others"), _beside()
MORE_OR_LESS = frozenset(f"{NEAR}amount:{side}" for side in (0, 1))
DIRECTIONS = MORE_OR_LESS | {f"{NEAR}height:{side}" for side in (0, 1)}
PHRASAL = frozenset(
    verb for tables in ([VERBS], *VERBS_BESIDE.values()) for table in tables for verb in table if "_" in verb
)
# A listed word by the stem of its inflections.
LISTED = {stem(word): word for word in sorted({*VERBS, *OTHERS}, key=lambda word: (-len(word), word))}
RIVAL_AFFIXES = _rival_affixes()
_PREFIXES = sorted({affix for _, affix in RIVAL_AFFIXES} - {"", "ful", "less"})


@lru_cache(maxsize=16384)
def affixes(word: str) -> tuple[tuple[str, str], ...]:
    """Each way to read a word as (root, affix), for the affixes that can make an opposite."""
    found = [(stem(word[: -len(suffix)]), suffix) for suffix in ("ful", "less") if word.endswith(suffix)]
    for prefix in _PREFIXES:
        root = word.removeprefix(prefix)
        if root != word and len(root) >= (6 if prefix == "a" else 3):
            found.append((stem(root), prefix))
    return tuple((root, affix) for root, affix in found if root)
