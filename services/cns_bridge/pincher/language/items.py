"""A phrase with its contractions and abbreviations written out, and each value as one item."""

from collections.abc import Sequence
from typing import NamedTuple

from cns_bridge.pincher.language import grammar
from cns_bridge.pincher.language.lists import phrase_at
from cns_bridge.pincher.language.numbers import ORDINAL_WORDS
from cns_bridge.pincher.language.words import Mention, Phrase


class Item(NamedTuple):
    """A word, or "@" for the words of a `mention`. `said` is how it was put, and `paused` that a comma came before."""

    word: str
    said: str
    paused: bool = False
    mention: Mention | None = None


def written_out(word: str) -> list[str]:
    """The words of "don't", "captain's" or "2nd"."""
    if known := grammar.CONTRACTIONS.get(word) or ORDINAL_WORDS.get(word):
        return known.split()
    if "'" not in word or word == "'":
        return [word]
    if word.startswith("n'"):  # French
        return ["ne", word[2:]]
    for clitic, meaning in grammar.CLITICS.items():
        if word.endswith(clitic) and word != clitic:
            return [word.removesuffix(clitic), meaning]
    return [word.removesuffix("'")]


def _at(phrase: Phrase, at: int) -> tuple[list[str], int]:
    """What the words from there on stand for, and how many they are."""
    word = phrase.words[at]
    following = phrase.words[at + 1] if at + 1 < len(phrase.words) else ""
    length, meaning = phrase_at(grammar.ABBREVIATIONS, phrase.words, at)
    if length:
        return [meaning], length
    if word in grammar.PREFIXES and at + 1 in phrase.hyphens and following.isalpha():
        return [word + following], 2
    if following == "free" and at + 1 in phrase.hyphens:
        return ["(", "without", word, ")"], 2
    if word == "no" and following.isdigit() and phrase.text.startswith(".", phrase.spans[at][1]):
        return ["number"], 1
    return written_out(word), 1


def items_of(phrase: Phrase, mentions: Sequence[Mention]) -> list[Item]:
    """`mentions` must not overlap."""
    starting = {mention.start: mention for mention in mentions}
    items: list[Item] = []
    at = 0
    while at < len(phrase.words):
        paused = at in phrase.pauses and not (items and items[-1].word == "number")
        if mention := starting.get(at):
            items.append(Item("@", mention.said, paused, mention))
            at = mention.end
            continue
        words, length = _at(phrase, at)
        if length > 1 and any(inner in starting for inner in range(at + 1, at + length)):
            words, length = [phrase.words[at]], 1
        said = "".join(phrase.words[at : at + length])
        for place, word in enumerate(words):
            items.append(Item(word, said, paused and not place))
        at += length
    return items
