"""Finds the example that accounts for a stimulus: a template word for word, or else any example term by term."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise, product
from typing import NamedTuple

from cns_bridge.contracts.slots import SlotError, Slots
from cns_bridge.pincher.guard.actions.examples import Example, Examples
from cns_bridge.pincher.guard.actions.pairing import DETAIL, GUESSED, Alike, Pairing, pair
from cns_bridge.pincher.guard.actions.reasons import reason
from cns_bridge.pincher.language import grammar
from cns_bridge.pincher.language.amounts import amount_mismatch
from cns_bridge.pincher.language.lists import phrase_at
from cns_bridge.pincher.language.sentence import read
from cns_bridge.pincher.language.utterance import Utterance
from cns_bridge.pincher.language.words import Mention, outermost
from cns_bridge.pincher.templates.syntax import Template
from cns_bridge.pincher.templates.values import Lists, value_for
from cns_bridge.protocol.text import one_line

MOST_WORDS = 60
_MOST_READINGS = 16
_MOST_CANDIDATES = 64
# Two meanings that are this close in cost are a doubt, unless one has the very words of its example.
_MARGIN = 0.05


class Verdict(NamedTuple):
    """With an `objection` the stimulus does not fire. `cost` is None for a template that it fits word for word.

    One that `is_doubtful` has an objection too: it fits `example`, with these `slots`, but for a liberty that may
    change the meaning, such as a plural for a singular. It is worth asking about.
    """

    example: Example
    slots: Slots
    cost: float | None = None
    objection: str = ""
    is_remote: bool = False  # it has no word of the example
    is_doubtful: bool = False

    @property
    def is_guess(self) -> bool:
        return (self.cost or 0) >= GUESSED


def _verdict(example: Example, found: Pairing) -> Verdict:
    objection = found.doubt and f'{found.doubt}, for the taught "{one_line(example.text)}"'
    return Verdict(example, found.slots, found.cost, objection, is_doubtful=bool(found.doubt))


def _two_readings(one: Verdict, other: Verdict) -> Verdict:
    def shown(verdict: Verdict) -> str:
        slots = ", ".join(f"{name} {one_line(str(value), 40)}" for name, value in verdict.slots.items())
        return verdict.example.reflex + (f" with {slots}" if slots else "")

    return one._replace(
        objection=f"it is open to two readings: {shown(one)}, or {shown(other)}", is_doubtful=False
    )


def _differ(one: Verdict, other: Verdict) -> bool:
    return (one.example.reflex, one.slots) != (other.example.reflex, other.slots)


class Hearing:
    """One stimulus, read as far as is needed."""

    def __init__(self, text: str, examples: Examples, lists: Lists, vector: Callable[[], bytes]) -> None:
        self.text, self.vector = text, vector
        self.sentence = read(text, examples.language)
        self.phrase = self.sentence.phrase
        self._examples, self._lists = examples, lists
        self._tried: list[tuple[Utterance, Example, Pairing]] = []

    @cached_property
    def mentions(self) -> list[Mention]:
        return self._lists.mentions(self.text, self._examples.wanted)

    @property
    def listed(self) -> set[str]:
        """The words of the listed values in it."""
        return {word for one in self.mentions if one.takes.startswith("@list") for word in one.said.split()}

    def amount_mismatch(self, example: Template) -> str:
        """Why its amount is a change where the example's is a target, or the reverse. Empty if it is not."""
        if any(slot.takes == "@text" for slot in example.slots):
            return ""
        return amount_mismatch(self.text, example.spoken(), self._examples.language)

    @property
    def literal(self) -> Utterance:
        """With no words taken for a value, but numbers."""
        return self.sentence.literal

    @cached_property
    def readings(self) -> list[Utterance]:
        """One for each way to take or leave its values. "Galley light", if it is listed, hides "galley"."""
        optional = [mention for mention in self.mentions if mention.takes != "@number"]
        spans: dict[tuple[int, int], list[Mention | None]] = {}
        for one in outermost(optional):
            spans.setdefault((one.start, one.end), []).append(one)
        found = []
        for choice in islice(product(*([*ways, None] for _, ways in sorted(spans.items()))), _MOST_READINGS):
            taken = [mention for mention in choice if mention]
            if taken and all(one.end <= other.start for one, other in pairwise(taken)):
                found.append(self.sentence.utterance(taken))
        return [*found, self.literal]

    def fit(self) -> Verdict | None:
        """The example that it fits word for word, in any spelling. Of several, the one with most fixed words wins."""
        if not (fits := list(self._fits())):
            return None
        top = max(rank for rank, _ in fits)
        best = [verdict for rank, verdict in fits if rank == top]
        best = [verdict for verdict in best if not verdict.objection] or best[:1]
        return next((_two_readings(best[0], other) for other in best if _differ(best[0], other)), best[0])

    def _fits(self) -> Iterator[tuple[tuple[int, int], Verdict]]:
        words, start = self.phrase.words, 0
        while start < len(words):
            for example, taken in self._examples.tree.fits(self.sentence, self.mentions, start):
                if (not start or example.has_free_text) and self._is_of_its_kind(example, taken, start):
                    own = len(words) - start - sum(mention.end - mention.start for mention in taken)
                    free = sum(mention.end - mention.start for mention in taken if mention.takes == "@text")
                    cost = DETAIL if start else None if taken else 0.0
                    yield (-free, own), self._filled(example, taken)._replace(cost=cost)
            # Free text is never paraphrased, so a courtesy before it is passed over here.
            length, tag = phrase_at(grammar.OPENINGS, words, start)
            if "@text" not in self._examples.wanted or tag not in ("empty", "polite", "order", "modal"):
                return
            start += length

    def _is_of_its_kind(self, example: Example, taken: Sequence[Mention], start: int) -> bool:
        """A question mark, or free text at the start, can make another kind of utterance of the same words."""
        if not taken:
            return self.literal.is_like(example.utterance)
        if taken[0].takes == "@text" and taken[0].start == start:
            first = self.literal.terms[:1]
            return self.literal.kind == example.utterance.kind and all(one.part != "marker" for one in first)
        if not self.phrase.asks or (taken[-1].takes == "@text" and taken[-1].end == len(self.phrase.words)):
            return True
        return (
            self.sentence.utterance([one for one in taken if one.takes != "@number"]).kind
            == example.utterance.kind
        )

    def _filled(self, example: Example, taken: Sequence[Mention]) -> Verdict:
        slots: Slots = {}
        for slot, mention in zip(example.template.slots, taken, strict=True):
            try:
                is_free = mention.takes == "@text"
                slots[slot.name] = (
                    self.phrase.source(mention.start, mention.end) if is_free else value_for(slot, mention)
                )
            except SlotError as error:
                return Verdict(example, {}, objection=f'{error}, for the taught "{one_line(example.text)}"')
        return Verdict(example, slots)

    def paraphrase(self) -> Verdict | None:
        """The example that accounts for it with the fewest liberties."""
        if len(self.phrase.words) > MOST_WORDS:
            return None
        tried = [
            (said, example)
            for said in self.readings
            for example in self._examples.candidates(said)
            if said.is_like(example.utterance)
        ]
        # If there are too many, those with the most words are the likeliest to account for all of the stimulus's.
        tried.sort(key=lambda two: -len(two[1].needs))
        self._tried = [
            (said, example, self._pair(said, example)) for said, example in tried[:_MOST_CANDIDATES]
        ]
        return self._best(self._tried)

    def guess(self, nearest: Iterable[Example], alike: Alike | None) -> Verdict | None:
        """After `paraphrase` found nothing: a match by the embedder's synonyms, or else the closest miss."""
        if len(self.phrase.words) > MOST_WORDS:
            objection = f"it has more than {MOST_WORDS} words, which is too many to account for"
            return next((Verdict(example, {}, 1, objection) for example in nearest), None)
        near = [
            (said, example, self._pair(said, example, alike))
            for example in nearest
            for said in (self.readings[0] if example.slots else self.literal,)
        ]
        if found := self._best(one for one in near if not one[1].has_free_text):
            return found
        if not (tried := [*near, *self._tried]):
            return None
        said, example, pairing = min(
            tried, key=lambda one: one[2].faults + (one[0].kind != one[1].utterance.kind)
        )
        objection = reason(said, example.utterance, example.text, example.slots, pairing)
        return Verdict(example, {}, 1, objection, is_remote=not pairing.pairs)

    def wording(self, example: Example) -> dict[str, str]:
        """For each slot of the example, the first words of the stimulus that could fill it."""
        said = {mention.takes: mention.said for mention in reversed(self.mentions)}
        return {slot.name: said.get(slot.takes, "") for slot in example.slots.values()}

    def loosely(self, example: Example) -> Verdict:
        """Fills each slot with the one value of its kind that is mentioned, whatever else is said."""
        taken, slots = list[Mention](), example.template.slots
        for slot in slots:
            found = {one.value: one for one in self.mentions if one.takes == slot.takes}
            if len(found) != 1 or sum(other.takes == slot.takes for other in slots) > 1:
                fault = "is open to two readings" if found else "is missing"
                return Verdict(
                    example, {}, 1, f'{slot.name} {fault}, for the taught "{one_line(example.text)}"'
                )
            taken += found.values()
        return self._filled(example, taken)

    def distance(self, counter: Example) -> float | None:
        """The cost of taking it for a counter-example, if it can be."""
        if len(self.phrase.words) > MOST_WORDS or not self.literal.is_like(counter.utterance):
            return None
        found = pair(self.literal, counter.utterance, {})
        return None if found.faults else found.cost

    def _pair(self, said: Utterance, example: Example, alike: Alike | None = None) -> Pairing:
        return pair(said, example.utterance, example.slots, self._examples.lent(example.reflex), alike)

    def _best(self, tried: Iterable[tuple[Utterance, Example, Pairing]]) -> Verdict | None:
        passed = [
            _verdict(example, found)
            for said, example, found in tried
            if not found.faults and said.is_like(example.utterance)
        ]
        if not passed:
            return None
        passed.sort(key=lambda one: one.cost or 0)
        least, best = passed[0].cost or 0, passed[0]
        margin = 1e-9 if least < DETAIL else _MARGIN
        for other in passed:
            if (other.cost or 0) - least < margin and _differ(best, other):
                return _two_readings(best, other)
        # Another example may give the same with no doubt.
        return next((one for one in passed if not one.is_doubtful and not _differ(best, one)), best)
