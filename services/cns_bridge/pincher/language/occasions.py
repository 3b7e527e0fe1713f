"""Finds the words that tie a sentence to an occasion other than now: "shortly", "on arrival", "with the door shut".

Occasions are too many to list. So what follows "at", or a bare noun after "on", counts as one unless it is known to
be a place or a level.
"""

from collections.abc import Container, Iterator

from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.items import Item
from cns_bridge.pincher.language.lists import load, word_set
from cns_bridge.pincher.language.numbers import UNITS

_LISTS = load("requests")
_TIMING = word_set(_LISTS["timing"])
_LATER = grammar.TIMES | word_set(_LISTS["later"])
_LATER_AT_END = word_set(_LISTS["later_at_end"])
_PERIODS = grammar.PERIODS | word_set(_LISTS["occasions"])
_WHILES = word_set(_LISTS["whiles"])
_PLACES_AND_LEVELS = word_set(_LISTS["places"]) | word_set(_LISTS["levels"])
_PROVISOS = grammar.CONDITIONS | grammar.SUPPOSING | word_set(_LISTS["provisos"])
_STATES = grammar.STATES | grammar.PARTICLES | word_set(_LISTS["states"])
_OWNERS = grammar.DETERMINERS | {"his", "her", "their", "its"}
_CARRYING = {
    *grammar.CARRIERS,
    *grammar.SETTERS,
    *grammar.KEEPING,
    *grammar.DISTANT_CARRIERS,
    "power",
    "have",
}
# Before any other word a period tells which thing: "the night light", "the second floor".
_AFTER_PERIOD = {*grammar.FUNCTION_WORDS, *grammar.ROLES, *grammar.MARKERS, *meanings.VERBS, *_CARRYING}
_AFTER_PERIOD |= {*grammar.SUBJECTS, *grammar.PARTICLES, "give", "home", ""}
_LAST_HOUR = 24


def times_in(items: list[Item], values: Container[str], *, takes_duration: bool) -> Iterator[str]:
    """The words that name a time. `values` are the words of listed values, which are places or things."""
    words = [item.word for item in items]
    for at, item in enumerate(items):
        word, before, after = item.word, words[:at], [*words[at + 1 :], ""]
        if item.mention:
            is_time = _is_hour(item, before[-1] if before else "", after[0])
        elif word in values or (takes_duration and word in UNITS):
            is_time = False
        else:
            is_time = _is_period(word, before, after[0]) or _is_event(word, before, after, values)
        if is_time or _is_later(word, before, after[0]):
            yield item.said


def conditions_in(words: list[str]) -> Iterator[str]:
    """The words that set a condition."""
    return (word for at, word in enumerate(words) if _sets_a_condition(word, words[:at], words[at + 1 :]))


def _sets_a_condition(word: str, before: list[str], rest: list[str]) -> bool:
    following = rest[0] if rest else ""
    match word:
        case "only":
            return following in ("on", "with", "as", "at", "where", "then", "by", "in", "above", "below")
        case "as":
            return _begins_a_clause(rest)
        case "should" | "where":
            return len(before) > 1 and _begins_a_clause(rest)
        case "with":
            return any(map(_is_state, rest[2:] if following in _OWNERS else rest[1:]))
    return word in _PROVISOS


def _is_later(word: str, before: list[str], after: str) -> bool:
    if word in _LATER_AT_END:
        return not after and _OWNERS.isdisjoint(before[-1:])
    return word in _LATER or word.removesuffix("s") in _LATER


def _begins_a_clause(words: list[str]) -> bool:
    return bool(words) and words[0] in {*grammar.SUBJECTS, *_OWNERS, "it", "there"}


def _is_state(word: str) -> bool:
    return word in _STATES or (word.endswith(("ed", "ing")) and len(word) > 5 and word != "lighting")


def _is_hour(number: Item, before: str, after: str) -> bool:
    value = number.mention.value if number.mention else None
    if after in ("am", "pm", "ish") or ":" in number.said:
        return True
    could_be = isinstance(value, str) or (value or 0) <= _LAST_HOUR
    return could_be and (
        (before in ("at", "around") and after not in UNITS) or (before == "in" and not after)
    )


def _is_period(word: str, before: list[str], after: str) -> bool:
    """As in "in the morning", "on my way out" and "in a sec"."""
    if after not in _AFTER_PERIOD:
        return False
    if word in _WHILES:
        return not {"in", "for"}.isdisjoint(before[-3:]) and "a" in before[-2:]
    is_listed = word in _PERIODS or word.removesuffix("s") in _PERIODS
    return is_listed and (not _TIMING.isdisjoint(before[-4:]) or before[-1:] == ["@"])


def _is_event(word: str, before: list[str], after: list[str], values: Container[str]) -> bool:
    """As in "at kickoff", "at the first frost" and "start it on boot"."""
    if word in _OWNERS or word in grammar.FILLERS or word in grammar.SCOPES or word in grammar.FUNCTION_WORDS:
        return False
    if before[-1:] == ["on"] and word.endswith("ing") and after[0] in ("home", "up", "in", "back"):
        return True
    if any(one in _PLACES_AND_LEVELS or one in values or one == "@" for one in (word, after[0])):
        return False
    if before[-1:] == ["at"] or (before[-2:-1] == ["at"] and before[-1] in _OWNERS):
        return True
    if before[-1:] != ["on"]:
        return False
    if not (earlier := before[:-1]):
        return after[0] in meanings.VERBS or after[0] in _CARRYING
    # In "turn on fan" and "lights on kitchen", the "on" is what to do.
    has_verb = len(earlier) > 1 and earlier[0] in meanings.VERBS and earlier[0] not in _CARRYING
    return "and" not in earlier and (has_verb or not {"on", "off"}.isdisjoint(earlier))
