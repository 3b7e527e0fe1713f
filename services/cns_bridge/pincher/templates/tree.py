"""Templates as a tree of spellings and slots, so that one walk finds all that a stimulus fits word for word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from cns_bridge.pincher.embedders import TooLongError
from cns_bridge.pincher.language.sentence import Sentence
from cns_bridge.pincher.language.words import Mention

Owner = TypeVar("Owner")

# Free text can begin and end anywhere, so a stimulus of repeated words has very many fits.
_MOST_STEPS, _MOST_FITS = 5000, 32
_WORDS = "="  # begins a step of words, so that none can be taken for a slot


@dataclass(slots=True)
class _Node(Generic[Owner]):
    after: dict[str, "_Node[Owner]"] = field(default_factory=dict)
    owners: list[Owner] = field(default_factory=list)
    longest: int = 0  # of the steps that have ever led on from it

    def words_on(self, sentence: Sentence, at: int) -> Iterator[tuple["_Node[Owner]", int]]:
        """Where the words from there on can lead, and the place after them."""
        for spelling, end in sentence.spellings_from(at, self.longest):
            if following := self.after.get(_WORDS + spelling):
                yield following, end


def path_of(spellings: Sequence[str], slots: Sequence[Mention]) -> tuple[str, ...]:
    """A step is a slot, or the spelling of all the words between two slots."""
    steps: list[str] = []
    at = 0
    for slot in slots:
        steps += _WORDS + "".join(spellings[at : slot.start]), slot.takes
        at = slot.end
    steps.append(_WORDS + "".join(spellings[at:]))
    return tuple(step for step in steps if step != _WORDS)


class Tree(Generic[Owner]):
    def __init__(self) -> None:
        self._root = _Node[Owner]()

    def add(self, path: Sequence[str], owner: Owner) -> None:
        node = self._root
        for step in path:
            node.longest = max(node.longest, len(step))
            node = node.after.setdefault(step, _Node())
        node.owners.append(owner)

    def discard(self, path: Sequence[str], owner: Owner) -> None:
        steps, nodes = list(path), [self._root]
        for step in steps:
            nodes.append(nodes[-1].after[step])
        nodes[-1].owners.remove(owner)
        while steps and not (nodes[-1].owners or nodes.pop().after):
            del nodes[-1].after[steps.pop()]

    def fits(
        self, sentence: Sentence, mentions: Sequence[Mention], start: int = 0
    ) -> Iterator[tuple[Owner, tuple[Mention, ...]]]:
        """Each template that the words from `start` on fit, with what fills its slots. Free text has no value yet."""
        words, fits = sentence.phrase.words, 0
        walks: list[tuple[_Node[Owner], int, tuple[Mention, ...]]] = [(self._root, start, ())]
        for steps, (node, at, taken) in enumerate(walks):
            if steps > _MOST_STEPS or fits > _MOST_FITS:
                raise TooLongError("it fits the templates in too many ways to check")
            if at == len(words):
                fits += bool(node.owners)
                yield from ((owner, taken) for owner in node.owners)
                continue
            walks += ((following, end, taken) for following, end in node.words_on(sentence, at))
            for mention in mentions:
                if mention.start == at and (following := node.after.get(mention.takes)):
                    walks.append((following, mention.end, (*taken, mention)))
            if following := node.after.get("@text"):
                starts = {mention.start for mention in mentions if mention.takes in following.after}
                walks += (
                    (following, end, (*taken, Mention(at, end, "@text", None, "")))
                    for end in range(at + 1, len(words) + 1)
                    if end == len(words) or end in starts or any(following.words_on(sentence, end))
                )
