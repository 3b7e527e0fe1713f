"""Completes "turn it off" and "and the bedroom" from the last thing done, into sentences that can be matched."""

from collections.abc import Sequence
from typing import NamedTuple

from cns_bridge.pincher.asking import words
from cns_bridge.pincher.language import grammar
from cns_bridge.pincher.language.sentence import read
from cns_bridge.pincher.language.words import Mention, Phrase, outermost, split

_MOST_WORDS = 12
_LONGEST_FRAGMENT = 5
_MOST_SENTENCES = 6


class Completion(NamedTuple):
    """The `sentences` that a follow-up could stand for. One that `repeats` puts a new thing in the last request."""

    sentences: list[str]
    repeats: bool = False
    is_plain: bool = True  # False if its words might be no request
    is_fragment: bool = False  # it only names a thing, so what to do can come only from the last request


def leans_on_a_pronoun(text: str) -> bool:
    """As "turn it off" does. In "make it darker" and "it is dark", "it" may stand for nothing."""
    said = split(text).words
    at = _pronoun_in(split(text))
    return at is not None and said[at - 1] != "make" and "is" not in said[at + 1 : at + 2]


def complete(text: str, last: Phrase, mentions: Sequence[Mention]) -> Completion | None:
    """`last` is the last request, whole, and `mentions` are the values in it. None if `text` is no follow-up."""
    phrase = split(text)
    if not 0 < len(phrase.words) <= _MOST_WORDS:
        return None
    if (at := _pronoun_in(phrase)) is None:
        return _repeated(phrase, last, mentions)
    if not (thing := _thing_in(last, mentions)):
        return None
    sentence = " ".join([*phrase.words[:at], "the", thing, *phrase.words[at + 1 :]])
    return Completion([sentence + "?" * phrase.asks])


def _pronoun_in(phrase: Phrase) -> int | None:
    """The place of the one pronoun, unless it is the "that" of "that lamp" or the "it" of "it is dark"."""
    places = [at for at, word in enumerate(phrase.words) if word in words.PRONOUNS]
    if len(places) != 1 or not places[0]:
        return None
    at = places[0]
    if phrase.words[at] in ("that", "those"):
        following = read(" ".join(["turn", *phrase.words[at + 1 : at + 2]])).literal.terms[1:]
        if any(term.part == "word" for term in following):
            return None
    return at


def _thing_in(last: Phrase, mentions: Sequence[Mention]) -> str:
    """What a request was about: its words, less the verb and what the thing was set to."""
    taken = list({one.start: one for one in outermost(mentions)}.values())
    kept: list[str] = []
    role = ""
    terms = read(last.text).utterance(taken).terms
    if len(terms) > 2 and terms[0].part == "setter" and all(term.role != "to" for term in terms):
        terms = terms[:-1]  # the "red" of "make the light red"
    for term in terms:
        if term.is_amount and (term.role or term.unit):
            continue
        if term.part in ("word", "value", "scope") and term.role != "to":
            if term.role and term.role != role and kept:
                kept.append(f"{term.role} the")
            role = term.role
            if term.said not in kept[-1:]:
                kept.append(term.said)
    return " ".join(kept)


def _without(said: list[str], phrases: Sequence[str], *, at_end: bool = False) -> list[str]:
    for phrase in map(str.split, phrases):
        if at_end and said[-len(phrase) :] == phrase:
            return _without(said[: -len(phrase)], phrases, at_end=True)
        if not at_end and said[: len(phrase)] == phrase:
            return _without(said[len(phrase) :], phrases)
    return said


def _repeated(phrase: Phrase, last: Phrase, mentions: Sequence[Mention]) -> Completion | None:
    said = [word for word in phrase.words if word not in ("please", "thanks")]
    said = _without(said, words.BEFORE_A_FOLLOW_UP)
    plain = _without(_without(said, words.ALSO_BEFORE), words.ALSO_AFTER, at_end=True)
    fragment = _without(plain, words.PERHAPS_BEFORE)
    is_fragment = bool(fragment) and _only_names(fragment)
    if fragment == said and not (is_fragment and said[0] == "the"):
        return None
    is_plain = fragment == plain != said and not phrase.asks
    fragment = _without(fragment, [*words.ARTICLES, *words.PLACING])
    if not 0 < len(fragment) <= _LONGEST_FRAGMENT:
        return Completion([], repeats=True, is_fragment=True) if is_fragment else None
    sentences = [
        " ".join([*last.words[:start], *fragment, *last.words[end:]])
        for start, end in _spans(last, mentions, fragment)
    ]
    return Completion(sentences[:_MOST_SENTENCES], repeats=True, is_plain=is_plain, is_fragment=is_fragment)


def _only_names(said: list[str]) -> bool:
    """Whether the words have no verb, wish or statement of their own, as "the fan" has none."""
    sentence = read(" ".join(said))
    own = {item.word for item in sentence.items}
    if own & (grammar.AUXILIARIES | grammar.SUBJECTS | grammar.COMPARATIVES):
        return False
    terms = sentence.literal.terms
    if any(term.part == "particle" for term in terms):
        return False
    if not terms or said[0] in words.ARTICLES | words.PLACING:
        return True
    # Before no article, "light" and "lock" may be things.
    is_verb = terms[0].part in ("verb", "setter") and terms[0].word not in grammar.STATES
    return not is_verb and grammar.DETERMINERS.isdisjoint(said[1:2])


def _spans(last: Phrase, mentions: Sequence[Mention], fragment: list[str]) -> list[tuple[int, int]]:
    """The parts of the last request that the fragment could replace: a value, a word, or a run of them."""
    values = sorted({one[:2] for one in outermost(mentions)})
    inside = {at for start, end in values for at in range(start, end)}
    named = {term.said for term in read(last.text).literal.terms if term.part == "word"}
    single = [(at, at + 1) for at, word in enumerate(last.words) if word in named and at not in inside]
    runs: list[tuple[int, int]] = []
    for start, end in sorted([*values, *single]):
        if runs and runs[-1][1] == start:
            start = runs.pop()[0]
        runs.append((start, end))
    if fragment[-1] in words.PERCENT | words.DEGREES:  # the unit is replaced with the number
        units = words.PERCENT | words.DEGREES
        values = [(start, end + (not units.isdisjoint(last.words[end : end + 1]))) for start, end in values]
    return list(dict.fromkeys([*values, *runs, *single]))
