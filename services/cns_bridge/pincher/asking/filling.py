"""Fills an example's slots with the values that a stimulus names, wherever they stand in it."""

from dataclasses import replace
from typing import NamedTuple

from cns_bridge.contracts.slots import SlotError, Slots
from cns_bridge.pincher.guard.actions.examples import Example
from cns_bridge.pincher.guard.actions.hearing import Hearing, Verdict
from cns_bridge.pincher.guard.actions.pairing import VERBLESS, pair
from cns_bridge.pincher.language.words import Mention, outermost
from cns_bridge.pincher.offer import Offer
from cns_bridge.pincher.templates.syntax import Slot
from cns_bridge.pincher.templates.values import value_for


class Filled(NamedTuple):
    """`unused` counts the stimulus's values that the example has no place for."""

    offer: Offer
    unused: int


def as_said(mention: Mention) -> str:
    """A value as it is said back. A number is given as it was understood."""
    if mention.takes == "@number" and isinstance(mention.value, int | float):
        return f"{mention.value:.15g}"
    return mention.said


def as_judged(heard: Hearing, verdict: Verdict, fixed: Slots) -> Offer:
    """The example with the values that the guard found for it."""
    example, said = verdict.example, dict[str, str]()
    for slot in example.template.slots:
        value = verdict.slots[slot.name]
        mentions = (one for one in heard.mentions if (one.takes, one.value) == (slot.takes, value))
        said[slot.name] = next(map(as_said, mentions), str(value))
    return Offer(example.reflex, example.template, verdict.slots or fixed, said)


def fill(heard: Hearing, example: Example, fixed: Slots) -> Filled:
    """`fixed` are the values that a plain example gives. A slot with no one suitable value is left missing."""
    offer, used = Offer(example.reflex, example.template, fixed), list[Mention]()
    for slot in example.template.slots:
        if mention := _mention_for(slot, example, heard.mentions, used):
            used.append(mention)
            try:
                offer = offer.with_value(slot.name, value_for(slot, mention), as_said(mention))
            except SlotError:
                offer = replace(offer, said={**offer.said, slot.name: mention.said})
    open_kinds = {slot.takes for slot in offer.missing}
    values = outermost(heard.mentions)
    placed = [*used, *(one for one in values if one.takes in open_kinds or one.value in fixed.values())]
    unused = {one[:2] for one in values} - {one[:2] for one in placed}
    if offer.missing and not unused and _lacks_only_values(heard, example, offer.missing):
        offer = replace(offer, is_accounted_for=True)
    return Filled(offer, len(unused))


def _mention_for(
    slot: Slot, example: Example, mentions: list[Mention], used: list[Mention]
) -> Mention | None:
    """Slots of one kind take its values in turn. With more or fewer values than slots, none is taken."""
    rivals = mentions if slot.takes == "@number" else [one for one in mentions if one.takes == slot.takes]
    suitable = [one for one in outermost(rivals) if one.takes == slot.takes]
    if len(suitable) != sum(other.takes == slot.takes for other in example.template.slots):
        return None
    free = (
        one for one in suitable if all(one.end <= other.start or other.end <= one.start for other in used)
    )
    return next(free, None)


def _lacks_only_values(heard: Hearing, example: Example, missing: list[Slot]) -> bool:
    """Whether the stimulus has the example's words and no others, with nothing in place of the missing slots."""
    for said in heard.readings:
        if len(said.terms) > len(example.utterance.terms) or not said.is_like(example.utterance):
            continue
        found = pair(said, example.utterance, example.slots)
        is_whole = not (found.extra or found.fault or found.doubt) and found.cost < VERBLESS
        if is_whole and {slot.written for slot in missing} == {term.said for term in found.missing}:
            return any(not mine.mention for mine, _ in found.pairs)
    return False
