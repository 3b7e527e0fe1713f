"""Finds what a stimulus that does not fire most likely asks for, so that its speaker can be asked."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from cns_bridge.contracts.slots import Slots
from cns_bridge.pincher.asking import words
from cns_bridge.pincher.asking.filling import Filled, as_judged, fill
from cns_bridge.pincher.embedders import Embedder, Kind
from cns_bridge.pincher.guard import contradiction
from cns_bridge.pincher.guard.actions.examples import Example, Examples
from cns_bridge.pincher.guard.actions.hearing import MOST_WORDS, Hearing, Verdict
from cns_bridge.pincher.index import Candidate, Index, cosine, quantise
from cns_bridge.pincher.language.requests import why_not_a_request
from cns_bridge.pincher.language.utterance import Term, Utterance
from cns_bridge.pincher.offer import Offer

# The score from which a reflex is near enough to ask about, and the merit if it lacks the stimulus's verb.
_LEAST_SCORE: dict[Kind, float] = {"minilm": 0.42, "hashed": 0.3}
_LEAST_MERIT: dict[Kind, float] = {"minilm": 0.48, "hashed": 0.33}
# "Turn on the oven" is near to "turn on the light" for its verb alone. If no example names the stimulus's
# things, those must by themselves have this cosine with one.
_LEAST_FOR_THINGS: dict[Kind, float] = {"minilm": 0.35, "hashed": 0.2}
# A second reflex is offered too if it is this close in merit.
_CLOSE = 0.05
# How far a reflex may lie behind one that the stimulus contradicts, and still be offered in its place.
_TWIN_GAP = 0.35
# An embedder hardly tells "down" from "off", so a reflex gains this by having the stimulus's verb.
_SAME_VERB = 0.2
# What a value with no place, and a slot with no value, each take from the merit.
_UNUSED, _MISSING = 0.2, 0.08
_EXAMPLES_TRIED, _EXAMPLES_POLLED = 24, 8


class _Rated(NamedTuple):
    """A reflex with its `examples`, the most typical first, and each of them `filled`, the best fit first."""

    candidate: Candidate
    examples: list[Example]
    filled: list[Filled]
    has_verb: bool

    @property
    def merit(self) -> float:
        misfit = _misfit(self.filled[0]) if self.filled else 0
        return self.candidate.merit + _SAME_VERB * self.has_verb - misfit

    @property
    def senses(self) -> set[str]:
        return {sense for one in self.examples for term in one.utterance.terms for sense in term.senses}


def _misfit(filled: Filled) -> float:
    return _UNUSED * filled.unused + _MISSING * len(filled.offer.missing)


def _verbs(utterance: Utterance) -> set[str]:
    """The senses of the words that say what to do."""
    doing = (term for term in utterance.terms if term.part in ("verb", "particle"))
    return {sense for term in doing for sense in term.senses}


@dataclass
class Offering:
    """For one stimulus. `fixed` has the values that plain examples give, by reflex and text."""

    heard: Hearing
    index: Index
    embedder: Embedder
    worded: Examples
    fixed: Mapping[tuple[str, str], Slots]
    acting: Container[str]
    nearer_counter: Callable[[Candidate], Example | None]

    def offers(self, doubtful: Verdict | None) -> list[Offer]:
        """None, one, or two that are close, the likelier first. `doubtful` is what the guard nearly passed."""
        if len(self.heard.phrase.words) > MOST_WORDS:
            return []
        if not why_not_a_request(self.heard.text, self.heard.listed):
            return self._offers(doubtful, is_request=True)
        # "For ten minutes" is no later time to an example that takes a duration.
        if not why_not_a_request(self.heard.text, self.heard.listed, takes_duration=True):
            found = self._offers(doubtful, is_request=True)
            if timed := [
                one for one in found if any(slot.takes == "@duration" for slot in one.example.slots)
            ]:
                return timed
        return self._offers(doubtful, is_request=False)

    def _offers(self, doubtful: Verdict | None, *, is_request: bool) -> list[Offer]:
        if doubtful and self.heard.amount_mismatch(doubtful.example.template):
            doubtful = None
        if doubtful and (is_request or doubtful.example.reflex not in self.acting):
            return [as_judged(self.heard, doubtful, self._fixed_by(doubtful.example))]
        if not (is_request or self.worded.wanted):
            return []
        rated = [self._rated(candidate) for candidate in self.index.ranked(self.heard.vector())]
        rated.sort(key=lambda one: -one.merit)
        return self._lacking_values(rated) or (self._nearest(rated) if is_request and rated else [])

    def _lacking_values(self, rated: list[_Rated]) -> list[Offer]:
        """The example that has the stimulus's very words, and the fewest slots left open."""
        found = [
            offer
            for one in rated
            for offer, _ in one.filled
            if offer.is_accounted_for
            and not (self.nearer_counter(one.candidate) or self.heard.amount_mismatch(offer.example))
        ]
        return sorted(found, key=lambda offer: len(offer.missing))[:1]

    def _nearest(self, rated: list[_Rated]) -> list[Offer]:
        best, kept, bar = rated[0], list[Offer](), rated[0].merit - _TWIN_GAP
        for one in rated:
            if one.merit < bar or len(kept) == 2 or self.nearer_counter(one.candidate):
                break
            if one.candidate.reflex not in self.acting:
                break
            may_be_offered = (one is best or kept or one.has_verb) and self._is_near(one)
            if may_be_offered and (offer := self._to_say_back(one)):
                kept.append(offer)
                bar = max(bar, one.merit - _CLOSE)
        # Values are asked for one at a time, so such an offer has no place in a choice.
        return kept[:1] if any(offer.missing for offer in kept) else kept

    def _is_near(self, rated: _Rated) -> bool:
        kind, reflex = self.embedder.kind, rated.candidate.reflex
        if rated.candidate.score < _LEAST_SCORE[kind]:
            return False
        if not rated.has_verb and rated.candidate.merit < _LEAST_MERIT[kind]:
            return False
        if self._may_be_a_question(rated):
            return False
        named = rated.senses
        if not self._things or rated.filled[0].offer.said or any(one.senses & named for one in self._things):
            return True
        (text,) = self.index.nearest_texts(reflex, self._things_vector, 1)
        return cosine(self.index.vector_of(reflex, text), self._things_vector) >= _LEAST_FOR_THINGS[kind]

    @cached_property
    def _things(self) -> list[Term]:
        """After the first word, a verb may be a thing too, as in "make a call"."""
        terms = enumerate(self.heard.literal.terms)
        things = (term for at, term in terms if term.part == "word" or (at and term.part == "verb"))
        return [term for term in things if term.said not in words.OF_WISHES]

    @cached_property
    def _things_vector(self) -> bytes:
        return quantise(self.embedder.embed(" ".join(term.said for term in self._things)))

    def _fixed_by(self, example: Example) -> Slots:
        return self.fixed.get((example.reflex, example.text), {})

    def _rated(self, candidate: Candidate) -> _Rated:
        texts = self.index.typical_texts(candidate.reflex, self.heard.vector(), _EXAMPLES_TRIED)
        examples = [example for text in texts if (example := self.worded.get(candidate.reflex, text))]
        verbs = _verbs(self.heard.literal)
        sharing = sum(not verbs.isdisjoint(_verbs(example.utterance)) for example in examples)
        has_verb = sharing >= (1 if len(examples) <= 5 else 2)  # among many examples, one may be a stray
        requests_first = sorted(examples, key=lambda example: example.utterance.kind != "request")
        filled = [fill(self.heard, example, self._fixed_by(example)) for example in requests_first]
        return _Rated(candidate, examples, sorted(filled, key=_misfit), has_verb)

    def _to_say_back(self, rated: _Rated) -> Offer | None:
        """The example that fits best of those that it does not contradict. None if it contradicts most."""
        fitting = (offer for offer, _ in rated.filled if not self.heard.amount_mismatch(offer.example))
        polled = list(islice(fitting, _EXAMPLES_POLLED))
        half = (len(polled) + 1) // 2
        agreeing = (offer for offer in polled if not contradiction(self.heard.text, [offer.text]))
        found = list(islice(agreeing, half))
        return found[0] if found and len(found) == half else None

    def _may_be_a_question(self, rated: _Rated) -> bool:
        """With no verb and no wish, words of its own may ask something, as in "kitchen timer status"."""
        terms = self.heard.literal.terms
        commands = rated.has_verb or any(term.part in ("verb", "particle", "setter") for term in terms[:1])
        if commands or not words.WISHING.isdisjoint(self.heard.phrase.words):
            return False
        values = {word for mention in self.heard.mentions for word in mention.said.split()}
        own = [
            term for term in self._things if term.said not in values and term.senses.isdisjoint(rated.senses)
        ]
        return len(terms) > 1 and bool(own)
