"""The examples that are matched word by word, and the search for those that a stimulus could be."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from cns_bridge.pincher.guard.actions import thesaurus
from cns_bridge.pincher.guard.actions.pairing import can_be_lent
from cns_bridge.pincher.guard.actions.utterance import Term, Utterance, read
from cns_bridge.pincher.templates.syntax import Slot, Template
from cns_bridge.pincher.templates.tree import Tree
from cns_bridge.pincher.templates.values import Mention, read_amounts
from cns_bridge.pincher.templates.words import Phrase, split


@dataclass(slots=True, eq=False)
class Example:
    """`slots` are by how they are written. Any stimulus that it accounts for has a sense of each of `needs`."""

    reflex: str
    text: str
    template: Template
    utterance: Utterance
    slots: Mapping[str, Slot]
    needs: list[frozenset[str]]
    anchor: frozenset[str] = field(default_factory=frozenset)

    @property
    def has_free_text(self) -> bool:
        return any(slot.kind.kind == "text" for slot in self.slots.values())


def _is_needed(term: Term, utterance: Utterance) -> bool:
    if not thesaurus.DIRECTIONS.isdisjoint(term.senses) and any(one.mention for one in utterance.terms):
        return False
    return term.part not in ("scope", "setter") and term.word not in thesaurus.IMPLIED_BY


def example_of(reflex: str, text: str, template: Template) -> Example:
    words: list[str] = []
    pauses, asks, mentions = set[int](), False, []
    for part in template.parts:
        if isinstance(part, Slot):
            mentions.append(Mention(len(words), len(words) + 1, part.takes, None, part.written))
            words.append("@")
        else:
            piece = split(part)
            pauses.update(len(words) + at for at in piece.pauses)
            words += piece.words
            asks |= piece.asks
    phrase = Phrase(text, words, pauses, asks)
    utterance = read(phrase, [*mentions, *read_amounts(phrase)], taught=True)
    needs = [term.senses for term in utterance.terms if _is_needed(term, utterance)]
    return Example(reflex, text, template, utterance, {slot.written: slot for slot in template.slots}, needs)


def _lent(example: Example) -> Iterator[str]:
    """An example with a negation, a condition or a second command lends nothing, and none lends its verb."""
    terms = example.utterance.terms
    if example.utterance.kind == "request" and all(term.part != "marker" for term in terms):
        for at, term in enumerate(terms):
            if term.part == "scope":
                yield term.word
            elif at and can_be_lent(term):
                yield from (term.said, *term.senses)


class Examples:
    """`wanted` counts the slots that take each kind of value."""

    def __init__(self) -> None:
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
        example = example_of(reflex, text, template)
        self._lent.setdefault(reflex, Counter()).update(_lent(example))
        self._examples[reflex, text] = example
        if example.slots:
            self.tree.add(template, example)
            self.wanted.update(slot.takes for slot in template.slots)
        if example.needs and not example.has_free_text:
            example.anchor = min(example.needs, key=self._crowding)
            for sense in example.anchor:
                self._filed.setdefault(sense, {})[example] = None

    def discard(self, reflex: str, text: str) -> None:
        if (example := self._examples.pop((reflex, text), None)) is None:
            return
        self._lent[reflex] -= Counter(_lent(example))
        if example.slots:
            self.tree.discard(example.template, example)
            self.wanted -= Counter(slot.takes for slot in example.template.slots)
        for sense in example.anchor:
            del self._filed[sense][example]

    def candidates(self, said: Utterance) -> list[Example]:
        """Those that have no needed word which the stimulus lacks."""
        senses = frozenset[str]().union(*(term.senses for term in said.terms))
        filed = {example: None for sense in senses for example in self._filed.get(sense, ())}
        found = [example for example in filed if not any(map(senses.isdisjoint, example.needs))]
        return sorted(found, key=lambda example: example.text)

    def _crowding(self, senses: frozenset[str]) -> int:
        return sum(len(self._filed.get(sense, ())) for sense in senses)
