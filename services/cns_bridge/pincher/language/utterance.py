"""Reads a phrase into its kind and its terms: the words that say something, each with its part in the whole."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.framing import Kind, kind_of, unframed
from cns_bridge.pincher.language.items import Item
from cns_bridge.pincher.language.numbers import UNITS
from cns_bridge.pincher.language.quantities import LONE_WORDS
from cns_bridge.pincher.language.spelling import BASE_FORM, stem
from cns_bridge.pincher.language.words import Mention

Part = Literal["word", "verb", "particle", "setter", "scope", "marker", "value"]

_NO_SENSE = frozenset[str]()
_ENDING_PARTICLE = grammar.ROLES.keys() | grammar.SCOPES | grammar.FILLERS | grammar.MARKERS | {""}


@dataclass(slots=True)
class Term:
    """Two terms can match if they share one of their `senses`. `role` is the preposition that governs it."""

    word: str
    said: str
    part: Part
    senses: frozenset[str]
    form: str = ""  # "", "s", "ed" or "ing"
    role: str = ""
    unit: str = ""
    mention: Mention | None = None

    @property
    def is_amount(self) -> bool:
        return self.mention is not None and self.mention.takes in ("@number", "@duration")

    @property
    def is_listed(self) -> bool:
        return any(sense[0] == "#" for sense in self.senses)


class Utterance(NamedTuple):
    """One that `only_names` has no verb: "fire in the galley", or "there is a fire in the galley"."""

    kind: Kind
    terms: list[Term]
    only_names: bool = False

    def is_like(self, other: "Utterance") -> bool:
        return self.kind == other.kind or (self.only_names and other.only_names)


@lru_cache(maxsize=16384)
def _looked_up(word: str) -> tuple[str, Part, frozenset[str], str]:
    """The word's dictionary form if it is listed, its part, its senses and its inflection."""
    root, base, form = stem(word), word, ""
    if not any(word in listed for listed in (meanings.VERBS, meanings.OTHERS, LONE_WORDS)):
        form = next((end for end in ("ed", "ing", "s") if word.endswith(end) and root != word), "")
        form = form or ("ed" if word in BASE_FORM else "")
        base = meanings.LISTED.get(root, word) if form else word
    verb = meanings.VERBS.get(base, _NO_SENSE)
    part: Part = "verb" if verb else "word"
    if word in grammar.MARKERS:
        part = "marker"
    elif word in grammar.SCOPES:
        part = "scope"
    elif word in grammar.PARTICLES and word != "back":
        part = "particle"
    return base, part, verb | meanings.OTHERS.get(base, _NO_SENSE) | {root}, form


def _term(word: str, said: str) -> Term:
    base, part, senses, form = _looked_up(word)
    return Term(base, said, part, senses, form)


def _is_particle(words: list[str], at: int, terms: list[Term]) -> bool:
    """Tells "turn on the fan" and "fan on" from "the fan on the roof". `terms` are those before it."""
    if words[at + 1] in _ENDING_PARTICLE and words[at + 1] != "all":
        return True
    if at and terms and terms[-1].said == words[at - 1]:
        verb = _infinitive(terms[-1])
        if f"{verb}_on" in meanings.PHRASAL or (verb in grammar.CARRIERS and len(terms) == 1):
            return True
    acts = any(term.part in ("verb", "particle") for term in terms) or not {"on", "off"}.isdisjoint(
        words[at + 1 :]
    )
    return not acts and (words[at + 1] not in grammar.DETERMINERS or words[at - 1] in grammar.CARRIERS)


def _infinitive(term: Term) -> str:
    return _INFINITIVES.get(stem(term.word), term.word) if term.form else term.word


_INFINITIVES = {
    stem(verb): verb
    for verb in (
        *grammar.CARRIERS,
        *grammar.SETTERS,
        *(entry.partition("_")[0] for entry in meanings.PHRASAL),
    )
}


def _says_nothing(words: list[str], at: int, kind: Kind, tags: set[str]) -> bool:
    word, following = words[at], words[at + 1]
    if word in grammar.DETERMINERS:  # but not the "a" of "valve a", or the "an" of "Motor an"
        is_name = not following or following in grammar.ROLES or following in grammar.PARTICLES
        return not (word in ("a", "an") and (is_name or (not words[at + 2] and following in grammar.STATES)))
    if word in grammar.FILLERS or (word in ("me", "us") and following in grammar.DETERMINERS):
        return True
    if kind != "request":
        return word in grammar.PRESENT
    if word == "do":
        return following == "not" or (not at and following in meanings.VERBS)
    return "result" in tags and (word in grammar.COPULAS or (word, following) == ("to", "be"))


def _terms(core: list[Item], kind: Kind, tags: set[str], *, taught: bool) -> list[Term]:
    words = [*(item.word for item in core), "", ""]
    terms: list[Term] = []
    role, governed = "", True
    for at, item in enumerate(core):
        word, last = item.word, terms[-1] if terms else None
        if mention := item.mention:
            # A number in an example stands for itself alone, and in a stimulus may also fill a slot.
            senses = {mention.takes}
            if mention.takes == "@number" and mention.said[0] != "{":
                itself = f"={mention.said if mention.value is None else float(mention.value)}"
                senses = {itself} if taught else {itself, mention.takes}
            term = Term(word, item.said, "value", frozenset(senses), mention=mention)
        elif last and last.mention and last.mention.takes == "@number" and _is_unit(words, at, last):
            last.unit = UNITS[word]
            continue
        elif _says_nothing(words, at, kind, tags):
            role = "" if governed and word in grammar.DETERMINERS else role
            continue
        elif word in grammar.ROLES and not (word == "on" and _is_particle(words, at, terms)):
            if not governed and role not in grammar.PLACES:
                terms.append(Term(role, role, "marker", frozenset({role})))
            role, governed = grammar.ROLES[word], False
            continue
        else:
            term = _term(word, item.said)
        if governed and (item.paused or term.part in ("particle", "marker") or word in grammar.SETTERS):
            role = ""
        term.role = role
        terms.append(term)
        if word != "all":
            role, governed = "" if term.part in ("value", "scope") else role, True
    if not governed:
        terms.append(Term(role, role, "marker", frozenset({role})))
    return terms


def _is_unit(words: list[str], at: int, number: Term) -> bool:
    follows = words[at - 1] == "@" or (number.unit == "degree" and words[at - 1] in UNITS)
    return follows and words[at] in UNITS


def _join_particles(terms: list[Term], words: list[str]) -> None:
    """Makes one term of a verb and its particle: "turn ... off" is "off", and "shut down" is listed."""
    for at, verb in enumerate(terms):
        infinitive = _infinitive(verb)
        if infinitive not in _INFINITIVES.values() and infinitive not in grammar.DISTANT_CARRIERS:
            continue
        for later in range(at + 1, len(terms)):
            other = terms[later]
            if other.part == "marker":
                break
            if other.word not in grammar.PARTICLES and not (other.word == "go" and later == at + 1):
                continue
            joined, said = f"{infinitive}_{other.word}", f"{verb.said} {other.said}"
            is_apart = not any(words[n : n + 2] == [verb.said, other.said] for n in range(len(words)))
            carries = other.word in grammar.CARRIERS.get(infinitive, ()) or (
                infinitive in grammar.DISTANT_CARRIERS and is_apart and other.part == "particle"
            )
            if carries and len(terms) > 2:
                senses = other.senses
                joined = other.word
            elif joined in meanings.PHRASAL and (other.part == "particle" or not is_apart):
                senses = meanings.VERBS.get(joined, _NO_SENSE) | {joined}
            else:
                continue
            terms[at] = Term(joined, said, "particle", senses, verb.form)
            del terms[later]
            break


def _as_request(terms: list[Term], words: list[str], tags: set[str]) -> bool:
    """Whether the verb is in a form that asks. One that a courtesy has inflected is made plain."""
    first, is_wanted = terms[0], not tags.isdisjoint(("result", "polite"))
    has_subject = words[0] in grammar.DETERMINERS
    takes_object = not grammar.DETERMINERS.isdisjoint(words[1:2])
    is_verb = takes_object or first.part in ("verb", "particle")
    if "gerund" in tags and first.form == "ing":
        first.word, first.form = _infinitive(first), ""
    elif first.form and not has_subject and (takes_object or (is_verb and first.form != "s")):
        return False
    if (
        not is_verb
        and first.word not in grammar.SETTERS
        and "set" in words[1:]
        and not is_wanted
        and terms[-1].role == "to"
    ):  # "volume set to 5"
        return False
    begins = first.word in ("start", "begin") and not grammar.DETERMINERS.isdisjoint(words[2:3])
    if begins and terms[1:] and terms[1].form == "ing":  # "start filling the tank" is "fill the tank"
        del terms[0]
        first, terms[0].form = terms[0], ""
    last = next(
        (one for one in reversed(terms) if one.part not in ("scope", "value") and one.role in ("", "to")),
        first,
    )
    if last is not first and _tells_a_state(last):
        if first.word in grammar.CAUSATIVES and len(terms) > 2:
            del terms[0]
        elif (is_verb or first.word in grammar.SETTERS) and not has_subject:
            return True
        elif not is_wanted:
            return False
        last.form, last.part = "", "particle"
        return True
    if takes_object and first.part == "word":
        first.part = "verb"
    return is_wanted or not has_subject


def _tells_a_state(term: Term) -> bool:
    if term.form in ("ed", "ing") or term.word in ("running", "going") or term.word in grammar.COMPARATIVES:
        return True
    return term.word in grammar.STATES and not term.form and term.part == "verb"


def _mark_setter(terms: list[Term]) -> None:
    has_amount = any(term.is_amount for term in terms)
    has_target = has_amount or any(term.role == "to" for term in terms)
    has_target = has_target or (len(terms) > 2 and any(term.mention for term in terms[2:]))
    has_target = has_target or (len(terms) > 2 and terms[0].word in ("make", "turn"))
    for term in terms:
        if term.word in grammar.SETTERS or (has_amount and term.word in grammar.NUMBER_SETTERS):
            if has_target and not term.form and len(terms) > 2:
                term.part = "setter"
            return
        if not (term.role or term.mention):
            return


def utterance_of(items: list[Item], *, asks: bool, taught: bool) -> Utterance:
    """In an example, which is `taught`, a slot is a mention that was said in braces."""
    if not items:
        return Utterance("request", [])
    core, tags = unframed(items)
    words = [item.word for item in core]
    kind = kind_of(words, tags, asks=asks)
    terms = _terms(core, kind, tags, taught=taught)
    _join_particles(terms, words)
    if terms and kind == "request" and not _as_request(terms, words, tags):
        kind = "report"
    for word in words:
        for table in meanings.VERBS_BESIDE.get(word, ()):
            for term in terms:
                if term.word in table and term.said != word:
                    term.senses |= table[term.word]
    _mark_setter(terms)
    only_names = kind == "request" or words[:2] in (["there", "is"], ["there", "are"])
    only_names = only_names and not asks and all(term.part in ("word", "marker") for term in terms)
    return Utterance(kind, terms, only_names)
