"""Topics and patterns. A topic is words joined by dots; in a pattern `*` is one word and `**` is the rest."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Generic, TypeVar

from cns_bridge.errors import PacketError

MAX_LENGTH = 255
MAX_WORDS = 32
ONE, REST = "*", "**"

_WORD = re.compile(r"[A-Za-z0-9_-]+")
_TOPIC = re.compile(rf"{_WORD.pattern}(\.{_WORD.pattern}){{0,{MAX_WORDS - 1}}}")

Value = TypeVar("Value")


@lru_cache(maxsize=256)  # a sensor names the same few topics again and again
def _is_topic(text: str) -> bool:
    return bool(_TOPIC.fullmatch(text))


def check_topic(topic: object) -> str:
    """`topic` in lower case, or PacketError with the cause."""
    if isinstance(topic, str) and len(topic) <= MAX_LENGTH and _is_topic(topic):
        return topic.lower()
    fault = _fault(topic) or "'*' and '**' belong in patterns; name one topic"
    raise PacketError(f"{topic!r:.80} is not a legal topic: {fault}")


def check_pattern(pattern: object) -> str:
    """`pattern` in lower case, or PacketError with the cause."""
    if fault := _fault(pattern):
        raise PacketError(f"{pattern!r:.80} is not a legal pattern: {fault}")
    return str(pattern).lower()


def word_of(text: str) -> str:
    """Any text as one word. Spaces and dots become `_`, and other signs `-` and their bytes in hexadecimal."""
    spaced = re.sub("[ .]", "_", text.lower())
    return re.sub("[^a-z0-9_-]", lambda found: "-" + found[0].encode(errors="replace").hex(), spaced) or "_"


def _fault(pattern: object) -> str:
    if not (isinstance(pattern, str) and pattern):
        return "give words joined by dots, such as boat.depth"
    if len(pattern) > MAX_LENGTH or pattern.count(".") >= MAX_WORDS:
        return f"it may have at most {MAX_LENGTH} characters and {MAX_WORDS} words"
    words = pattern.split(".")
    if REST in words[:-1]:
        return "'**' is the rest, so it must come last"
    for word in words:
        if not word:
            return "a word between its dots is empty"
        if word not in (ONE, REST) and not _WORD.fullmatch(word):
            if ONE in word:
                return "'*' and '**' stand for whole words of a pattern"
            return f"the word {word!r:.40} may have only the letters a to z, digits, '_' and '-'"
    return ""


def matches(pattern: str, topic: str) -> bool:
    """`topic` may be a pattern too: then, whether all that it matches is matched by `pattern`."""
    wanted, words = pattern.split("."), topic.split(".")
    if wanted[-1] == REST and len(words) >= len(wanted):
        wanted, words = wanted[:-1], words[: len(wanted) - 1]
    return len(wanted) == len(words) and all(
        want == word or (want == ONE and word != REST) for want, word in zip(wanted, words, strict=True)
    )


def overlap(first: str, second: str) -> str | None:
    """The pattern of the topics that match both, if there are any."""
    ones, others = first.split("."), second.split(".")
    shared: list[str] = []
    for place, (one, other) in enumerate(zip(ones, others, strict=False)):
        if REST in (one, other):
            return ".".join(shared + (others if one == REST else ones)[place:])
        if one != other and ONE not in (one, other):
            return None
        shared.append(other if one == ONE else one)
    return ".".join(shared) if len(ones) == len(others) else None


def breadth(pattern: str) -> list[int]:
    """Sorts the most specific pattern first: from the left, a word before `*`, and `*` before `**`."""
    return [{ONE: 1, REST: 2}.get(word, 0) for word in pattern.split(".")]


class PatternTree(Generic[Value]):
    """Patterns, each with a value for every owner. Those that do not match a topic cost its lookup nothing."""

    __slots__ = ("_below", "_owners")

    def __init__(self) -> None:
        self._below: dict[str, PatternTree[Value]] = {}
        self._owners: dict[str, Value] = {}

    def add(self, pattern: str, owner: str, value: Value) -> None:
        node = self
        for word in pattern.split("."):
            node = node._below.get(word) or node._below.setdefault(word, PatternTree())
        node._owners[owner] = value

    def remove(self, pattern: str, owner: str) -> None:
        word, _, rest = pattern.partition(".")
        if node := self._below.get(word):
            if rest:
                node.remove(rest, owner)
            else:
                node._owners.pop(owner, None)
            if not (node._below or node._owners):
                del self._below[word]

    def match(self, topic: str) -> dict[str, Value]:
        """Each owner of a matching pattern, with the value of its most specific one."""
        found: dict[str, Value] = {}
        for owners in self._walk(topic.split(".")):
            found.update(owners)
        return found

    def _walk(self, words: list[str]) -> Iterator[dict[str, Value]]:
        """The broadest first."""
        if not words:
            yield self._owners
            return
        for word, left in ((REST, []), (ONE, words[1:]), (words[0], words[1:])):
            if node := self._below.get(word):
                yield from node._walk(left)
