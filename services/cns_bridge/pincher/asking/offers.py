"""Finds what a stimulus that does not fire most likely asks for, so that its speaker can be asked."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from cns_bridge.contracts.slots import SlotError, Slots
from cns_bridge.pincher.embedders import Kind
from cns_bridge.pincher.guard import contradiction
from cns_bridge.pincher.guard.actions.examples import Example, Examples
from cns_bridge.pincher.guard.actions.hearing import MOST_WORDS, Hearing
from cns_bridge.pincher.guard.actions.pairing import VERBLESS, pair
from cns_bridge.pincher.index import Candidate, Index
from cns_bridge.pincher.language.requests import why_not_a_request
from cns_bridge.pincher.language.utterance import Utterance
from cns_bridge.pincher.language.words import Mention
from cns_bridge.pincher.offer import Offer
from cns_bridge.pincher.templates.syntax import Slot
from cns_bridge.pincher.templates.values import value_for

# The score from which a reflex is near enough to ask about.
LEAST_SCORE: dict[Kind, float] = {"minilm": 0.45, "hashed": 0.35}
# A second reflex is offered too if it is this close in merit.
_CLOSE = 0.05
# How far a reflex may lie behind one that the stimulus contradicts, and still be offered in its place.
_TWIN_GAP = 0.3
# An embedder hardly tells "down" from "off", so a reflex gains this by having the stimulus's verb.
_SAME_VERB = 0.12
# What a value that was said and not used, and a slot with no value, each take from the merit.
_LOOSE_END = 0.2
_EXAMPLES_TRIED, _EXAMPLES_POLLED = 24, 8


class _Rated(NamedTuple):
    """A reflex with its `examples`, the most typical first, each as an offer with its number of loose ends."""

    candidate: Candidate
    examples: list[tuple[int, Offer]]
    has_verb: bool

    @property
    def merit(self) -> float:
        loose_ends = min((count for count, _ in self.examples), default=0)
        return self.candidate.merit + _SAME_VERB * self.has_verb - _LOOSE_END * loose_ends


def _verbs(utterance: Utterance) -> set[str]:
    """The senses of the words that say what to do."""
    doing = (term for term in utterance.terms if term.part in ("verb", "particle"))
    return {sense for term in doing for sense in term.senses}


def as_said(mention: Mention) -> str:
    """A value as it is said back. A number is given as it was understood."""
    if mention.takes == "@number" and isinstance(mention.value, int | float):
        return f"{mention.value:.15g}"
    return mention.said


def outermost(mentions: list[Mention]) -> list[Mention]:
    """Without the "5" of "5 minutes", or the "galley" of "galley light"."""
    return [one for one in mentions if not any(_is_inside(one, other) for other in mentions)]


def _is_inside(one: Mention, other: Mention) -> bool:
    return other.start <= one.start and one.end <= other.end and one[:2] != other[:2]


def _overlap(one: Mention, other: Mention) -> bool:
    return one.start < other.end and other.start < one.end


@dataclass
class Offering:
    """For one stimulus. `fixed` has the values that plain examples give, by reflex and text."""

    heard: Hearing
    index: Index
    kind: Kind
    worded: Examples
    fixed: Mapping[tuple[str, str], Slots]
    acting: Container[str]
    nearer_counter: Callable[[Candidate], Example | None]

    def offers(self) -> list[Offer]:
        """None, one, or two that are close, the likelier first."""
        if len(self.heard.phrase.words) > MOST_WORDS:
            return []
        rated = [self._rated(candidate) for candidate in self.index.ranked(self.heard.vector())]
        rated.sort(key=lambda one: -one.merit)
        if lacking := self._lacking_values(rated):
            return lacking
        if not rated or why_not_a_request(self.heard.text):
            return []
        best, kept, bar = rated[0], list[Offer](), rated[0].merit - _TWIN_GAP
        if not self._is_near(best):
            return []
        for one in rated:
            if one.merit < bar or self.nearer_counter(one.candidate):
                break
            may_be_offered = self._is_near(one) and (one is best or kept or one.has_verb)
            if may_be_offered and (offer := self._to_say_back(one)):
                kept.append(offer)
                bar = max(bar, one.merit - _CLOSE)
        # Values are asked for one at a time, so such an offer has no place in a choice.
        return kept[:1] if any(offer.missing for offer in kept[:2]) else kept[:2]

    def _lacking_values(self, rated: list[_Rated]) -> list[Offer]:
        """The example that has the stimulus's very words, and the fewest slots left open."""
        found = [
            offer
            for one in rated
            for _, offer in one.examples
            if offer.is_accounted_for and not self.nearer_counter(one.candidate)
        ]
        return sorted(found, key=lambda offer: len(offer.missing))[:1]

    def _is_near(self, rated: _Rated) -> bool:
        return rated.candidate.reflex in self.acting and rated.candidate.score >= LEAST_SCORE[self.kind]

    def _rated(self, candidate: Candidate) -> _Rated:
        texts = self.index.typical_texts(candidate.reflex, self.heard.vector(), _EXAMPLES_TRIED)
        examples = [example for text in texts if (example := self.worded.get(candidate.reflex, text))]
        verbs = _verbs(self.heard.literal)
        # One example in five may be a stray.
        sharing = sum(not verbs.isdisjoint(_verbs(example.utterance)) for example in examples)
        has_verb = sharing > 0 and 5 * sharing >= min(len(examples), 10)
        examples.sort(key=lambda example: example.utterance.kind != "request")
        return _Rated(candidate, [self._filled(example) for example in examples], has_verb)

    def _to_say_back(self, rated: _Rated) -> Offer | None:
        """The example with the fewest loose ends that it does not contradict. None if it contradicts most."""
        polled = sorted(rated.examples, key=lambda two: two[0])[:_EXAMPLES_POLLED]
        agreeing = [two for two in polled if not contradiction(self.heard.text, [two[1].text])]
        if 2 * len(agreeing) < len(polled) or not agreeing:
            return None
        offer = agreeing[0][1]
        # To be asked "How long?" for "timer status" would be absurd.
        return offer if rated.has_verb or offer.slots or not offer.missing else None

    def _filled(self, example: Example) -> tuple[int, Offer]:
        """The number of loose ends, and the example with the stimulus's values."""
        offer = Offer(example.reflex, example.template, self.fixed.get((example.reflex, example.text), {}))
        used: list[Mention] = []
        for slot in example.template.slots:
            if mention := self._value_for(slot, example, used):
                used.append(mention)
                try:
                    offer = offer.with_value(slot.name, value_for(slot, mention), as_said(mention))
                except SlotError:  # it stays missing, and is asked for
                    offer = replace(offer, said={**offer.said, slot.name: mention.said})
        unused = {
            mention[:2]
            for mention in outermost(self.heard.mentions)
            if not any(one[:2] == mention[:2] for one in used) and mention.value not in offer.slots.values()
        }
        offer = replace(offer, is_accounted_for=self._accounts_for(example, offer))
        return len(unused) + len(offer.missing), offer

    def _value_for(self, slot: Slot, example: Example, used: list[Mention]) -> Mention | None:
        """Slots of one kind take its values in turn. With more values than slots, none is taken."""
        mentions = self.heard.mentions
        suitable = [one for one in mentions if one.takes == slot.takes]
        suitable = [
            one for one in outermost(mentions if slot.takes == "@number" else suitable) if one in suitable
        ]
        if len(suitable) != sum(other.takes == slot.takes for other in example.template.slots):
            return None
        return next((one for one in suitable if not any(_overlap(one, other) for other in used)), None)

    def _accounts_for(self, example: Example, offer: Offer) -> bool:
        """Whether the stimulus has the example's words and no others, with nothing for the missing slots."""
        lacking = {slot.written for slot in offer.missing}
        if not lacking:
            return False
        for said in self.heard.readings:
            found = pair(said, example.utterance, example.slots)
            is_whole = not (found.extra or found.fault or found.doubt) and found.cost < VERBLESS
            if (
                is_whole
                and said.is_like(example.utterance)
                and lacking == {one.said for one in found.missing}
            ):
                return any(not mine.mention for mine, _ in found.pairs)
        return False
