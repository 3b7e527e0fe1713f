"""The examples that are matched word by word, and the search for those that a stimulus could be."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from cns_bridge.pincher.guard.actions.pairing import UNSCOPED, can_be_lent, usage
from cns_bridge.pincher.language import meanings
from cns_bridge.pincher.language.sentence import Sentence
from cns_bridge.pincher.language.spelling import stem
from cns_bridge.pincher.language.utterance import Term, Utterance
from cns_bridge.pincher.language.words import Mention
from cns_bridge.pincher.templates.syntax import Slot, Template
from cns_bridge.pincher.templates.tree import Tree, path_of

_GAP = "\ufffc"  # stands for a slot


@dataclass(slots=True, eq=False)
class Example:
    """`slots` are by how they are written. Any stimulus that it accounts for has a sense of each of `needs`."""

    reflex: str
    text: str
    template: Template
    utterance: Utterance
    slots: Mapping[str, Slot]
    needs: list[frozenset[str]]
    path: tuple[str, ...]
    anchor: frozenset[str] = field(default_factory=frozenset)

    @property
    def has_free_text(self) -> bool:
        return any(slot.kind.kind == "text" for slot in self.slots.values())


def _is_needed(term: Term, utterance: Utterance) -> bool:
    if not meanings.MORE_OR_LESS.isdisjoint(term.senses) and any(one.mention for one in utterance.terms):
        return False
    return term.part not in ("scope", "setter")


def example_of(reflex: str, text: str, template: Template, language: str = "en") -> Example:
    parts = (f" {_GAP}" if isinstance(part, Slot) else part.replace(_GAP, " ") for part in template.parts)
    sentence = Sentence("".join(parts), language)
    words = sentence.phrase.words
    gaps = (at for at, word in enumerate(words) if word == _GAP)
    slots = [
        Mention(at, at + 1, slot.takes, None, slot.written)
        for at, slot in zip(gaps, template.slots, strict=True)
    ]
    utterance = sentence.utterance(slots, taught=True)
    # "Wifi" meets the need for both "wi" and "fi".
    joined = {
        word: {stem(words[at - 1] + words[at])}
        for at in sentence.phrase.hyphens
        if 0 < at < len(words)
        for word in words[at - 1 : at + 1]
    }
    needs = [
        term.senses | joined[term.said] if term.said in joined else term.senses
        for term in utterance.terms
        if _is_needed(term, utterance)
    ]
    written = {slot.written: slot for slot in template.slots}
    return Example(reflex, text, template, utterance, written, needs, path_of(sentence.spellings, slots))


def _lent(example: Example) -> Iterator[str]:
    """An example with a negation, a condition or a second command lends nothing, and no verb can be added."""
    terms = example.utterance.terms
    if example.utterance.kind == "request" and all(term.part != "marker" for term in terms):
        if all(term.part != "scope" for term in terms):
            yield UNSCOPED
        for at, term in enumerate(terms):
            yield usage(term)
            if term.part == "scope":
                yield term.word
            elif at and can_be_lent(term):
                yield from (term.said, *term.senses)


class Examples:
    """`wanted` counts the slots that take each kind of value."""

    def __init__(self, language: str = "en") -> None:
        self.language = language
        self.tree = Tree[Example]()
        self.wanted: Counter[str] = Counter()
        self._examples: dict[tuple[str, str], Example] = {}
        # Each example is filed under the senses of one term that it needs: the least crowded.
        self._filed: dict[str, dict[Example, None]] = {}
        self._lent: dict[str, Counter[str]] = {}

    def __len__(self) -> int:
        return len(self._examples)

    def get(self, reflex: str, text: str) -> Example | None:
        return self._examples.get((reflex, text))

    def lent(self, reflex: str) -> Counter[str]:
        return self._lent[reflex]

    def add(self, reflex: str, text: str, template: Template) -> None:
        if (reflex, text) in self._examples:
            return
        example = example_of(reflex, text, template, self.language)
        self._lent.setdefault(reflex, Counter()).update(_lent(example))
        self._examples[reflex, text] = example
        self.tree.add(example.path, example)
        self.wanted.update(slot.takes for slot in template.slots)
        if example.needs and not example.has_free_text:
            example.anchor = min(example.needs, key=self._crowding)
            for sense in example.anchor:
                self._filed.setdefault(sense, {})[example] = None

    def discard(self, reflex: str, text: str) -> None:
        if (example := self._examples.pop((reflex, text), None)) is None:
            return
        self._lent[reflex] -= Counter(_lent(example))
        self.tree.discard(example.path, example)
        self.wanted -= Counter(slot.takes for slot in example.template.slots)
        for sense in example.anchor:
            del self._filed[sense][example]

    def candidates(self, said: Utterance) -> list[Example]:
        """Those that have no needed word which the stimulus lacks."""
        senses = frozenset[str]().union(*(term.senses for term in said.terms))
        senses |= {stem(one.said + other.said) for one, other in pairwise(said.terms)}
        filed = {example: None for sense in senses for example in self._filed.get(sense, ())}
        found = [example for example in filed if not any(map(senses.isdisjoint, example.needs))]
        return sorted(found, key=lambda example: example.text)

    def _crowding(self, senses: frozenset[str]) -> int:
        return sum(len(self._filed.get(sense, ())) for sense in senses)
