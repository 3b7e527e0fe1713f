"""Templates as a tree of words and slots, so that one walk finds all that a stimulus fits word for word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from cns_bridge.pincher.embedders.base import TooLongError
from cns_bridge.pincher.templates.syntax import Template
from cns_bridge.pincher.templates.values import Mention
from cns_bridge.pincher.templates.words import Phrase, split

Owner = TypeVar("Owner")

# Free text can begin and end anywhere, so a stimulus of repeated words has very many fits.
_MOST_STEPS, _MOST_FITS = 5000, 32


@dataclass(slots=True)
class _Node(Generic[Owner]):
    after: dict[str, "_Node[Owner]"] = field(default_factory=dict)
    owners: list[Owner] = field(default_factory=list)


def _path(template: Template) -> Iterator[str]:
    for part in template.parts:
        yield from split(part).words if isinstance(part, str) else [part.takes]


class Tree(Generic[Owner]):
    def __init__(self) -> None:
        self._root = _Node[Owner]()

    def add(self, template: Template, owner: Owner) -> None:
        node = self._root
        for step in _path(template):
            node = node.after.setdefault(step, _Node())
        node.owners.append(owner)

    def discard(self, template: Template, owner: Owner) -> None:
        steps, nodes = list(_path(template)), [self._root]
        for step in steps:
            nodes.append(nodes[-1].after[step])
        nodes[-1].owners.remove(owner)
        while steps and not (nodes[-1].owners or nodes.pop().after):
            del nodes[-1].after[steps.pop()]

    def fits(
        self, phrase: Phrase, mentions: Sequence[Mention], start: int = 0
    ) -> Iterator[tuple[Owner, tuple[Mention, ...]]]:
        """Each template that the words from `start` on fit, with what fills its slots. Free text has no value yet."""
        words, fits = phrase.words, 0
        walks: list[tuple[_Node[Owner], int, tuple[Mention, ...]]] = [(self._root, start, ())]
        for steps, (node, at, taken) in enumerate(walks):
            if steps > _MOST_STEPS or fits > _MOST_FITS:
                raise TooLongError("it fits the templates in too many ways to check")
            if at == len(words):
                fits += bool(node.owners)
                yield from ((owner, taken) for owner in node.owners)
                continue
            if following := node.after.get(words[at]):
                walks.append((following, at + 1, taken))
            for mention in mentions:
                if mention.start == at and (following := node.after.get(mention.takes)):
                    walks.append((following, mention.end, (*taken, mention)))
            if following := node.after.get("@text"):
                starts = {mention.start for mention in mentions if mention.takes in following.after}
                walks += (
                    (following, end, (*taken, Mention(at, end, "@text", None, "")))
                    for end in range(at + 1, len(words) + 1)
                    if end == len(words) or end in starts or words[end] in following.after
                )
