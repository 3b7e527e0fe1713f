"""Whether a wording that got a yes may become an example.

As an example it would act at once, and alike wherever it is said. So "the office light" must not be learnt for
"the light": the yes may have meant only that the speaker was in the office.
"""

from collections.abc import Callable, Iterable, Sequence

from cns_bridge.pincher.asking import words
from cns_bridge.pincher.asking.follow_ups import leans_on_a_pronoun
from cns_bridge.pincher.language.sentence import read
from cns_bridge.pincher.language.utterance import Term, Utterance
from cns_bridge.pincher.language.words import Mention, split
from cns_bridge.pincher.offer import Offer

_SAME_ROOT = 5  # letters, as in "robot" and "robotic"


def why_not_learnt(
    text: str,
    mentions: Sequence[Mention],
    offer: Offer,
    examples: Iterable[Utterance],
    is_about_it: Callable[[str], bool],
) -> str:
    """Empty if it may be learnt. `mentions` are the values in it, and `examples` those that give no other slots.

    `is_about_it` says whether a word by itself means much the same as the offer.
    """
    phrase = split(text)
    if leans_on_a_pronoun(text):
        return "what it is about depends on what came before"
    said = set(phrase.words)
    for name, value in offer.said.items():
        is_named = any(mention.value == offer.slots[name] for mention in mentions)
        if not (is_named or said.issuperset(split(value).words)):
            return f"it does not name the {name}"
    given = {word for one in mentions if one.value in offer.slots.values() for word in one.said.split()}
    given |= {word for value in offer.said.values() for word in split(value).words}
    listed = {word for one in mentions if one.takes.startswith("@list") for word in one.said.split()}
    offered = read(offer.text).literal.terms
    known = [term for example in examples for term in example.terms]
    terms = read(text).literal.terms
    for at, term in enumerate(terms):
        if given >= set(term.said.split()) or _is_among(term, offered):
            continue
        if term.mention or term.said in listed:
            return f'"{term.said}" could be a value'
        if _names_nothing(terms, at) or _is_among(term, known):
            continue
        if _qualifies(terms, at) or not is_about_it(term.said):
            return f'"{term.said}" could be a value'
    return ""


def _is_among(term: Term, others: Iterable[Term]) -> bool:
    if term.mention:
        return any(other.mention and other.mention.value == term.mention.value for other in others)
    return any(
        not term.senses.isdisjoint(other.senses)
        or (len(other.word) >= _SAME_ROOT and term.word.startswith(other.word))
        for other in others
    )


def _names_nothing(terms: list[Term], at: int) -> bool:
    term = terms[at]
    if term.part == "scope":
        return term.word in ("here", "slightly")
    if term.said in words.OF_WISHES:
        return True
    # Before a thing, a verb such as "back" or "head" tells which one.
    leads = all(one.said in words.OF_WISHES for one in terms[:at])
    is_doing = term.part in ("verb", "particle", "setter")
    return is_doing and not term.role and (leads or term.part == "particle" or not _qualifies(terms, at))


def _qualifies(terms: list[Term], at: int) -> bool:
    """Whether it stands beside a thing or after a preposition, where a word tells which one, or where."""
    beside = [*terms[max(at - 1, 0) : at], *terms[at + 1 : at + 2]]
    things = (one for one in beside if one.part in ("word", "value") and one.said not in words.OF_WISHES)
    return bool(terms[at].role) or any(things)
