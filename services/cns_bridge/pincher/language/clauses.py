"""Divides a sentence into clauses, and works out which of them are negated."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.items import Item
from cns_bridge.pincher.language.lists import phrase_at, phrases

_RELATIVE = frozenset({"that", "which", "who"})
_EMPTY = (grammar.FUNCTION_WORDS | {"wait", "yet", "to"}) - {"a"}
# Chinese and Japanese have no spaces, so their listed words are put together from their characters.
_UNSPACED = phrases(
    {
        word: " ".join(word)
        for word in (*meanings.SENSES, *grammar.NEGATORS, *grammar.ARTICLES)
        if word[0] >= "\u3040"
    }
)


@dataclass(slots=True)
class Clause:
    """`negator` is as it was said, and is empty unless the clause is negated an odd number of times."""

    opener: str = ""
    negator: str = ""
    items: list[Item] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return [item.word for item in self.items]

    def negate(self, word: str) -> None:
        if not self.negator:
            self.negator = word
        elif word not in grammar.CONCORD and word.isascii():
            self.negator = ""


def _pieces(items: list[Item]) -> Iterator[tuple[Item, str, str]]:
    """Each word or set phrase, with its kind and the word after it."""
    words, at = [*(item.word for item in items), ""], 0
    while at < len(items):
        item = items[at]
        length, kind = phrase_at(grammar.SET_PHRASES, words, at)
        is_direction = item.word == "right" and words[at - 1] in grammar.STEERING
        if length and not is_direction and not any(one.paused for one in items[at + 1 : at + length]):
            phrase = " ".join(words[at : at + length])
            item = Item(phrase, phrase, item.paused)
        elif item.word == "alone" and "leave" in words[max(0, at - 5) : at]:
            item, kind, length = Item("leave alone", "leave alone"), "not", 1
        else:
            length, joined = phrase_at(_UNSPACED, words, at)
            item = Item(joined, joined, item.paused) if length else item
            kind = "not" if item.word in grammar.NEGATORS else ""
        at += length or 1
        yield item, kind, words[at]


def _opens_clause(before: list[str], word: str, after: str) -> bool:
    """Whether a negator spares what came before it: "the door not the window", "files that are not saved"."""
    if not before or not after:
        return False
    if not _RELATIVE.isdisjoint(before[2:][-2:]) or (word in ("no", "nothing") and before[-1] == "with"):
        return True
    contrasts = after in grammar.ARTICLES or before[-1] in meanings.SENSES
    return word == "not" and before[-1] not in grammar.FUNCTION_WORDS and contrasts


def _divide(items: list[Item]) -> list[Clause]:
    clauses = [clause := Clause()]
    for item, kind, after in _pieces(items):
        if item.paused:
            clauses.append(clause := Clause(","))
        if kind in ("exclude", "retract"):
            clauses.append(clause := Clause(item.word, item.word))
            if kind == "retract":
                clauses.append(clause := Clause())
        elif kind == "not":
            if _opens_clause(clause.words, item.word, after):
                clauses.append(clause := Clause())
            clause.negate(item.said)
        elif kind == "clause" or item.word in grammar.CLAUSE_WORDS:
            clauses.append(clause := Clause(item.word))
        elif not kind:
            clause.items.append(item)
    return clauses


def clauses_of(items: list[Item]) -> list[Clause]:
    """The clauses that say something, without their negators.

    A negator with nothing to govern takes back what came before ("stop it ... no, don't"). If it comes first,
    it governs all that follows ("do not, for any reason, stop"), unless it is an interjection ("no, stop").
    """
    found: list[Clause] = []
    pending = ""
    for clause in _divide(items):
        if not _EMPTY.issuperset(clause.words):
            if pending and pending not in grammar.INTERJECTIONS:
                clause.negator = clause.negator or pending
            found.append(clause)
        elif clause.negator and found:
            for earlier in found:
                earlier.negator = earlier.negator or clause.negator
        elif clause.negator and clause.opener != clause.negator:
            pending = clause.negator
    return found or [Clause(negator=pending)]
