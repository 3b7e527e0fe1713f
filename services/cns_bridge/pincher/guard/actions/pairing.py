"""Pairs the terms of a stimulus with those of one example. Whatever is left over, on either side, is a fault.

A liberty that could change the meaning for some object is a doubt, unless the reflex's other examples take it too.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from itertools import combinations, pairwise, product

from cns_bridge.contracts.slots import SlotError, Slots
from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.numbers import IMPLIED_UNITS
from cns_bridge.pincher.language.utterance import Term, Utterance
from cns_bridge.pincher.templates.syntax import Slot
from cns_bridge.pincher.templates.values import value_for

# What each liberty takes from the confidence.
SLOT, DETAIL, SCOPE, SYNONYM, DIRECTION, NEAR = 0.001, 0.01, 0.03, 0.07, 0.1, 0.13
VERBLESS = PLURAL = BORROWED = 0.18
GUESSED = 0.25

Alike = Callable[[Term, Term], bool]

# In `known`, this says that an example of the reflex has no word such as "all" or "here".
UNSCOPED = "+unscoped"

_MOST_EXCUSED = 4
# What is said, and what is taught. "70 degrees Fahrenheit" is likely not the plain "degrees" of an example.
_SAME_UNITS = {("celsius", "degree"), ("degree", "celsius"), ("degree", "fahrenheit")}
_FREE_TO_MOVE = ("particle", "scope", "setter")


@dataclass(slots=True)
class Pairing:
    """`extra` terms are the stimulus's, and `missing` ones the example's. `fault` is any other objection.

    `doubt` names a liberty that a person should be asked about.
    """

    cost: float = 0.0
    slots: Slots = field(default_factory=dict)
    pairs: list[tuple[Term, Term]] = field(default_factory=list)
    extra: list[Term] = field(default_factory=list)
    missing: list[Term] = field(default_factory=list)
    fault: str = ""
    doubt: str = ""

    @property
    def faults(self) -> int:
        return len(self.extra) + len(self.missing) + bool(self.fault)


def _has_direction(utterance: Utterance) -> bool:
    return any(not meanings.DIRECTIONS.isdisjoint(term.senses) for term in utterance.terms)


def _roles_agree(mine: Term, theirs: Term, said: Utterance, taught: Utterance) -> bool:
    roles = {mine.role, theirs.role}
    if len(roles) == 1 or mine.part in ("scope", "particle"):
        return True
    if mine.is_amount:
        # "In five minutes" and "at six" are times, and "raise it 10" is not "raise it to 10".
        if "to" in roles and any(
            _has_direction(one) or one.terms[0].word == "turn" for one in (said, taught)
        ):
            return False
        return roles <= {"", "to", "for", "of"} or (
            roles <= {"", "to", "at"} and mine.unit not in ("", "am", "pm")
        )
    if roles == {"", "to"}:
        return any(term.part == "setter" for term in (*said.terms, *taught.terms))
    # "The light in the galley" is "the galley light", but "stop at the dock" is not "stop the dock".
    has_head = mine.part == "value" or len(said.terms) > 2
    return roles - {""} <= grammar.PLACES and (has_head or "" not in roles)


def _are_same(mine: Term, theirs: Term) -> bool:
    return any(sense.startswith(meanings.SAME) for sense in mine.senses & theirs.senses)


def _cost(mine: Term, theirs: Term) -> float | None:
    """Of taking one for the other, though they share a sense."""
    if mine.part == "value":
        return SLOT * (theirs.said[0] == "{")
    if mine.form != theirs.form and {mine.form, theirs.form} != {"", "s"}:
        return None
    inflection = DETAIL * (mine.form != theirs.form)
    if mine.word == theirs.word:
        return inflection
    if mine.part == theirs.part == "setter":
        return DETAIL
    if _are_same(mine, theirs):
        return SYNONYM
    if any(sense.startswith(meanings.NEAR) for sense in mine.senses & theirs.senses):
        return NEAR
    # "Plan" and "plane" share only a stem.
    return inflection if mine.form or theirs.form or mine.said.endswith(("ing", "ed")) else None


def _pair_compounds(found: Pairing) -> None:
    """Takes "web server" for "webserver", and the reverse."""
    for wholes, parts in ((found.extra, found.missing), (found.missing, found.extra)):
        for whole, (one, other) in product(list(wholes), list(pairwise(parts))):
            is_left = whole in wholes and one in parts and other in parts
            roles_agree = whole.role == one.role or {whole.role, one.role} <= {"", *grammar.PLACES}
            if is_left and roles_agree and whole.said == one.said + other.said and not whole.mention:
                found.pairs.append((whole, one) if wholes is found.extra else (one, whole))
                found.cost += DETAIL
                wholes.remove(whole)
                parts.remove(one)
                parts.remove(other)


def _pair_off(said: Utterance, taught: Utterance) -> Pairing:
    found = Pairing(missing=list(taught.terms))
    for mine in said.terms:
        best, least = -1, 1.0
        for at, theirs in enumerate(found.missing):
            if mine.senses.isdisjoint(theirs.senses) or (cost := _cost(mine, theirs)) is None:
                continue
            cost += DETAIL * ((mine.role != theirs.role) + (mine.unit != theirs.unit))
            if cost < least and _roles_agree(mine, theirs, said, taught):
                best, least = at, cost
        if best < 0:
            found.extra.append(mine)
        else:
            found.pairs.append((mine, found.missing.pop(best)))
            found.cost += least
    return found


def _scope_is_idle(
    term: Term, said: Utterance, taught: Utterance, known: Container[str], *, extra: bool
) -> bool:
    """Whether a word such as "all" or "here", on one side only, changes nothing."""
    other = {one.word for one in (taught if extra else said).terms if one.part == "scope"}
    if term.word == "slightly":
        return not term.role and _has_direction(said)
    if term.word == "here":
        return "everywhere" not in other and (not extra or "all" not in other or "here" in known)
    if term.word == "everywhere" and "here" in other:
        return False
    if extra and term.word in known:
        return True
    plural = any(one.form == "s" for one in (taught if extra else said).terms)
    if term.word == "all":
        return plural or "everywhere" in other or (not extra and "here" in known)
    return "all" in other or (not extra and "here" in known)


def _excuse(
    term: Term, said: Utterance, taught: Utterance, known: Container[str], *, extra: bool
) -> float | None:
    """The cost of passing over a term that the other side lacks, if that is safe."""
    other = taught if extra else said
    if term.part == "scope":
        return SCOPE if _scope_is_idle(term, said, taught, known, extra=extra) else None
    if term.part == "setter":
        return _without_setter(said, taught, extra=extra)
    is_verb = term.part == "particle" or term is (said if extra else taught).terms[0]
    if is_verb and not term.form and not meanings.MORE_OR_LESS.isdisjoint(term.senses):
        return DIRECTION if _have_goals(said, taught) and not _has_direction(other) else None
    if extra and known and can_be_lent(term):
        return BORROWED if any(sense in known for sense in term.senses) else None
    return None


def usage(term: Term) -> str:
    """How `known` records that an example has this very word."""
    return f"{term.word}+{term.form}"


def _doubt_of_pair(mine: Term, theirs: Term, known: Container[str]) -> str:
    roles = {mine.role, theirs.role}
    if (
        mine.part != "value"
        and len(roles) == 2
        and roles <= grammar.PLACES
        and not roles <= {"in", "inside", "of"}
    ):
        return f'"{mine.role} {mine.said}" may not mean "{theirs.role} {theirs.said}"'
    is_other_word = _cost(mine, theirs) == NEAR
    # "Lighting" is neither one light nor many.
    is_other_number = mine.form != theirs.form and not any(one.said.endswith("ing") for one in (mine, theirs))
    if (is_other_word or is_other_number) and usage(mine) not in known:
        return f'"{mine.said}" may not mean "{theirs.said}"'
    return ""


def _doubt_of_excused(term: Term, said: Utterance, known: Container[str], *, extra: bool) -> str:
    if term.part == "scope" and term.word != "slightly":
        if (term.word if extra else UNSCOPED) not in known:
            return f'it {"adds" if extra else "lacks"} "{term.said}"'
    elif (
        term.part == "setter"
        and not extra
        and all(one.part != "setter" and one.role != "to" for one in said.terms)
    ):
        return "it has no verb"
    return ""


def _have_goals(*sides: Utterance) -> bool:
    """With "to 50" on both sides, "raise" says no more than "set"."""
    return all(any(one.role == "to" and one.is_amount for one in side.terms) for side in sides)


def _without_setter(said: Utterance, taught: Utterance, *, extra: bool) -> float | None:
    other = taught if extra else said
    if any(one.part == "setter" for one in other.terms) or (
        _have_goals(said, taught) and _has_direction(other)
    ):
        return DETAIL
    # Beside another verb it is no mere setter: "change the timer" for "start the timer".
    if any(one.part in ("verb", "particle") for one in other.terms[:1]):
        return None
    # With no verb, "temperature 20 degrees" is as likely a reading.
    is_reading = any(one.unit not in ("", "percent") and not one.role for one in said.terms)
    return SYNONYM if extra else None if is_reading else VERBLESS


def can_be_lent(term: Term) -> bool:
    """Whether one example's word may be added to another example of its reflex."""
    is_plain = term.part == "word" and (not term.role or term.role in grammar.PLACES)
    return is_plain and term.word.removesuffix("s") not in grammar.TEMPORAL


def _crossing(pairs: list[tuple[Term, Term]], said: Utterance, taught: Utterance) -> str:
    place = {id(term): at for side in (said, taught) for at, term in enumerate(side.terms)}
    for (one, one_taught), (two, two_taught) in combinations(pairs, 2):
        if (place[id(one)] < place[id(two)]) == (place[id(one_taught)] < place[id(two_taught)]):
            continue
        parts = (one.part, two.part)
        is_bare_number = any("@number" in term.senses and not term.unit for term in (one, two))
        harmless = "marker" not in parts and (
            any(term.part in _FREE_TO_MOVE for term in (one, two, one_taught, two_taught))
            or {(one.part, one_taught.part).count("verb"), (two.part, two_taught.part).count("verb")}
            == {0, 2}
            or ("value" in parts and one_taught.senses != two_taught.senses and not is_bare_number)
            or (one.role, two.role) != (two_taught.role, one_taught.role)
        )
        if not harmless:
            return f'"{one.said}" and "{two.said}" have changed places'
    return ""


def _unit_fault(mine: Term, theirs: Term, found: Pairing, slot: Slot | None) -> str:
    if mine.unit == theirs.unit or (mine.unit, theirs.unit) in _SAME_UNITS:
        return ""
    if not mine.unit:
        is_named = any(term.part in ("word", "verb") for term, _ in found.pairs)
        return "" if is_named else f'"{mine.said}" has no unit'
    implied = {IMPLIED_UNITS.get(term.word) for _, term in found.pairs}
    if slot and not implied - {None}:
        implied.add({100: "percent", 359: "degree", 360: "degree"}.get(int(slot.kind.most or 0)))
    if not theirs.unit and (mine.unit in implied or (mine.unit == "degree" and "celsius" in implied)):
        return ""
    return f'the unit of "{mine.said} {mine.unit}" is another'


def _fill(found: Pairing, slots: Mapping[str, Slot]) -> None:
    for mine, theirs in found.pairs:
        if mine.mention:
            slot = slots.get(theirs.said)
            found.fault = found.fault or _unit_fault(mine, theirs, found, slot)
            try:
                found.slots.update({slot.name: value_for(slot, mine.mention)} if slot else {})
            except SlotError as error:
                found.fault = str(error)


def pair(
    said: Utterance,
    taught: Utterance,
    slots: Mapping[str, Slot],
    known: Container[str] = (),
    alike: Alike | None = None,
) -> Pairing:
    """`slots` are the example's, as written. `known` has the senses that the reflex's other examples lend.

    `alike` is asked about one last pair of words that no list joins.
    """
    found = _pair_off(said, taught)
    if not (found.extra or found.missing or found.pairs):
        found.fault = "it has no words"
    for mine, theirs in found.pairs:
        found.doubt = found.doubt or _doubt_of_pair(mine, theirs, known)
        # "Unlock the doors" may ask for more than "unlock the door" does.
        if (mine.form, theirs.form) == ("s", "") and mine.said not in known:
            found.cost += PLURAL
    _pair_compounds(found)
    if len(found.extra) > _MOST_EXCUSED:
        return found
    for left, extra in ((found.missing, False), (found.extra, True)):
        for term in list(left):
            # A word in place of one that is missing is another thing, not an addition.
            lent = known if not found.missing or term.part == "scope" else ()
            if (cost := _excuse(term, said, taught, lent, extra=extra)) is not None:
                left.remove(term)
                found.cost += cost
                found.doubt = found.doubt or _doubt_of_excused(term, said, known, extra=extra)
    if alike and len(found.extra) == len(found.missing) == 1 and found.pairs and said.is_like(taught):
        mine, theirs = found.extra[0], found.missing[0]
        if _roles_agree(mine, theirs, said, taught) and alike(mine, theirs):
            found.pairs.append((found.extra.pop(), found.missing.pop()))
            found.cost += GUESSED
            found.doubt = f'"{mine.said}" may not mean "{theirs.said}"'
    if not (found.extra or found.missing):
        found.fault = found.fault or _crossing(found.pairs, said, taught)
        _fill(found, slots)
    return found
