"""The word lists, which are the TOML files in this folder, and the shapes in which they are looked up."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

Phrases = dict[str, list[tuple[list[str], str]]]


@cache
def load(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def phrases(tagged: Mapping[str, str], *, edge: int = 0) -> Phrases:
    """Phrases with their tags, longest first, by their first word (or with `edge` -1, by their last)."""
    found: Phrases = {}
    pairs = [(phrase.split(), tag) for tag, text in tagged.items() for phrase in text.split(",")]
    for words, tag in sorted(pairs, key=lambda pair: -len(pair[0])):
        found.setdefault(words[edge], []).append((words, tag))
    return found


def phrase_at(table: Phrases, words: Sequence[str], at: int) -> tuple[int, str]:
    """The length and the tag of the longest phrase that starts there."""
    for phrase, tag in table.get(words[at], ()):
        if words[at : at + len(phrase)] == phrase:
            return len(phrase), tag
    return 0, ""
