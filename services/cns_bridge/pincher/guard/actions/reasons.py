"""Says why a stimulus is not what an example says, naming the kind of utterance or the words."""

from collections.abc import Mapping, Sequence

from cns_bridge.pincher.guard.actions.pairing import Pairing
from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.utterance import Term, Utterance
from cns_bridge.pincher.templates.syntax import Slot
from cns_bridge.protocol.text import one_line

_MOST_NAMED = 5


def _quoted(terms: Sequence[Term]) -> str:
    words = (
        term.said if term.part == "marker" else f"{term.role} {term.said}" for term in terms[:_MOST_NAMED]
    )
    return ", ".join(f'"{one_line(word.strip(), 40)}"' for word in dict.fromkeys(words))


def _opposed(one: Term, other: Term) -> bool:
    return any(
        mine.axis == theirs.axis and mine.side != theirs.side and mine.firm and theirs.firm
        for mine in meanings.SENSES.get(one.word, ())
        for theirs in meanings.SENSES.get(other.word, ())
    )


def _slot_fault(found: Pairing, slots: Mapping[str, Slot]) -> str:
    filled = {sense: theirs for _, theirs in found.pairs for sense in theirs.senses if theirs.said in slots}
    for term in found.extra:
        if term.mention and term.mention.takes in filled and not term.role:
            return (
                f'{slots[filled[term.mention.takes].said].name} is open to two readings, with "{term.said}"'
            )
    unfilled = [slots[term.said] for term in found.missing if term.said in slots]
    if not unfilled or len(unfilled) < len(found.missing):
        return ""
    slot = unfilled[0]
    wanted = f"in the list {slot.kind.list}" if slot.kind.list else f"a {slot.kind.kind} in its place"
    return f"{slot.name} is missing" + (f": {_quoted(found.extra)} is not {wanted}" if found.extra else "")


def reason(
    said: Utterance, taught: Utterance, example: str, slots: Mapping[str, Slot], found: Pairing
) -> str:
    source = f'the taught "{one_line(example)}"'
    if not said.is_like(taught):
        return f"it is a {said.kind}, and {source} is a {taught.kind}"
    if found.fault:
        return f"{found.fault}, for {source}"
    for term in found.extra:
        if term.word in grammar.NEGATORS:
            return f'"{term.said}" negates {source}'
        if term.word in grammar.QUOTES:
            return f"it quotes, and {source} does not"
        if term.word in grammar.SUBORDINATORS:
            return f'"{term.said}" sets a condition or a time, which {source} does not'
    if fault := _slot_fault(found, slots):
        return f"{fault}, for {source}"
    for theirs in found.missing:
        for mine in found.extra:
            if _opposed(mine, theirs):
                return f'"{mine.said}" is opposed to "{theirs.said}" in {source}'
        if theirs.word in ("on", "off") and any(term.role == "of" for term in said.terms):
            return f'"of" could be "on" or "off", for {source}'
    if found.extra:
        return f"{source} does not account for {_quoted(found.extra)}"
    return f"it lacks the {_quoted(found.missing)} of {source}"
