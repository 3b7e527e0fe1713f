"""Divides a phrase into clauses, and works out which of them are negated."""

from dataclasses import dataclass, field

from cns_bridge.pincher.guard import lexicon

# In these languages two negators make one negation: "ne ... pas", "no ... nunca", "neither ... nor".
_CONCORD = frozenset(
    {"pas", "jamais", "rien", "aucun", "aucune", "nunca", "jamas", "nada", "mai", "niente", "nor"}
)
_RELATIVE = frozenset({"that", "which", "who"})
_INTERJECTIONS = frozenset({"no", "nope", "nah", "non", "nein", "нет"})


@dataclass(slots=True)
class Clause:
    """`negator` is empty unless the clause is negated an odd number of times."""

    opener: str = ""
    negator: str = ""
    words: list[str] = field(default_factory=list)

    def negate(self, word: str) -> None:
        if not self.negator:
            self.negator = word
        elif word not in _CONCORD and (word, self.negator) != ("не", "никогда"):
            self.negator = ""


def _set_phrase(words: list[str], at: int) -> tuple[str, str, int]:
    """The word or set phrase at a place, its kind and its length."""
    word = words[at]
    if not (word == "right" and at and words[at - 1] in lexicon.STEERING):
        for phrase, kind in lexicon.PHRASES.get(word, ()):
            if words[at : at + len(phrase)] == phrase:
                return " ".join(phrase), kind, len(phrase)
    if word == "alone" and "leave" in words[max(0, at - 5) : at]:
        return "leave alone", "not", 1
    return word, "not" if word in lexicon.NEGATORS else "", 1


def _opens_clause(before: list[str], word: str, after: list[str]) -> bool:
    """Whether a negator spares what came before it: "the door not the window", "files that are not saved"."""
    if not before or not after:
        return False
    if not _RELATIVE.isdisjoint(before[2:][-2:]) or (word in ("no", "nothing") and before[-1] == "with"):
        return True
    contrasts = after[0] in lexicon.DETERMINERS or before[-1] in lexicon.SENSES
    return word == "not" and before[-1] not in lexicon.FILLERS and contrasts


def _joins_number(words: list[str], at: int) -> bool:
    return at > 1 and (words[at - 2] in ("hundred", "thousand") or words[at : at + 2] == ["a", "half"])


def _divide(words: list[str]) -> list[Clause]:
    clauses = [clause := Clause()]
    at = 0
    while at < len(words):
        word, kind, length = _set_phrase(words, at)
        at += length
        if kind in ("exclude", "retract"):
            clauses.append(clause := Clause(word, word))
            if kind == "retract":
                clauses.append(clause := Clause())
        elif kind == "not":
            if _opens_clause(clause.words, word, words[at : at + 1]):
                clauses.append(clause := Clause())
            clause.negate(word)
        elif kind == "clause" or (
            word in lexicon.CLAUSE_WORDS and not (word == "and" and _joins_number(words, at))
        ):
            clauses.append(clause := Clause(word))
        elif not kind:
            clause.words.append(word)
    return clauses


def clauses(words: list[str]) -> list[Clause]:
    """The clauses that say something, without their negators.

    A negator with nothing to govern takes back what came before ("stop it ... no, don't"). If it comes first,
    it governs all that follows ("do not, for any reason, stop"), unless it is an interjection ("no, stop").
    """
    found: list[Clause] = []
    pending = ""
    for clause in _divide(words):
        if any(word not in lexicon.EMPTY or word == "a" for word in clause.words):
            if pending and pending not in _INTERJECTIONS:
                clause.negator = clause.negator or pending
            found.append(clause)
        elif clause.negator and found:
            for earlier in found:
                earlier.negator = earlier.negator or clause.negator
        elif clause.negator and clause.opener != clause.negator:
            pending = clause.negator
    return found or [Clause(negator=pending)]
