"""The questions that are put to a speaker, and what counts as an answer to each."""

from collections.abc import Sequence
from contextlib import suppress

from cns_bridge.contracts.slots import SlotError
from cns_bridge.pincher.asking import words
from cns_bridge.pincher.asking.filling import as_said
from cns_bridge.pincher.language.amounts import amount_mismatch
from cns_bridge.pincher.language.numbers import UNITS
from cns_bridge.pincher.language.sentence import read
from cns_bridge.pincher.language.words import outermost, split
from cns_bridge.pincher.offer import Offer
from cns_bridge.pincher.templates.syntax import Slot
from cns_bridge.pincher.templates.values import Lists, value_for
from cns_bridge.protocol.text import one_line


def question(offers: Sequence[Offer]) -> str:
    """For the missing slot of a single offer, or else for a yes or a choice."""
    if len(offers) == 1 and offers[0].missing:
        return _asking_for(offers[0].missing[0])
    return "Do you mean " + " or ".join(f'"{said_back(offer)}"' for offer in offers) + "?"


def said_back(offer: Offer) -> str:
    """The example with its values. Those that it gives without naming them are added."""
    text = offer.text
    unnamed = [
        f"{name} {value}"
        for name, value in offer.slots.items()
        if name not in offer.said and not _has_words(text, str(value))
    ]
    if unnamed:
        text += f", with {' and '.join(unnamed)}"
    return one_line(text, 4000)


def _has_words(text: str, part: str) -> bool:
    return f" {' '.join(split(part).words)} " in f" {' '.join(split(text).words)} "


def _asking_for(slot: Slot) -> str:
    kind, name = slot.kind, slot.name.replace("_", " ").replace("-", " ")
    if kind.kind == "duration":
        return "How long?"
    if kind.list:
        return f"Which {name if name not in words.AROUND_A_VALUE else kind.list}?"
    if len(name) == 1:
        name = kind.kind
    if kind.least is not None:
        return f"What {name}, from {kind.least:g} to {kind.most:g}?"
    return f"What {name}?"


def _consists_of(text: str, phrases: frozenset[str]) -> bool:
    """Whether it has one of the phrases, and nothing else but more of them and courtesies."""
    said, at, found = split(text).words, 0, False
    while at < len(said):
        for end in range(min(at + words.LONGEST_PHRASE, len(said)), at, -1):
            if (phrase := " ".join(said[at:end])) in phrases or phrase in words.COURTESIES:
                at, found = end, found or phrase in phrases
                break
        else:
            return False
    return found


def is_yes(text: str) -> bool:
    return _consists_of(text, words.YES) and not split(text).asks


def is_no(text: str) -> bool:
    return _consists_of(text, words.NO)


def choice(text: str, offers: Sequence[Offer]) -> Offer | None:
    """The one of two offers that the answer names, by its place or by words that the other lacks."""
    phrase = split(text)
    said = set(phrase.words) - words.AROUND_A_CHOICE - words.COURTESIES
    if not said or phrase.asks:
        return None
    for offer, places in zip(offers, (words.FIRST, words.SECOND), strict=True):
        if said <= places:
            return offer
    named = [offer for offer in offers if said <= set(split(said_back(offer)).words)]
    return named[0] if len(named) == 1 else None


def _is_an_amount(text: str, language: str) -> bool:
    """Whether it is just a number or a unit, as "ten" is, which does not say how long."""
    said = {item.word for item in read(text, language).items} - words.AROUND_A_VALUE - words.COURTESIES
    return bool(said) and all(word == "@" or word in UNITS for word in said - {"about", "around"})


def with_answer(text: str, offer: Offer, lists: Lists) -> Offer | None:
    """The offer with its first missing slot filled, or unchanged if the value does not suit that slot.

    None if the text is not just a value. Free text is not read here.
    """
    slot, phrase = offer.missing[0], split(text)
    mentions = outermost([one for one in lists.mentions(text, {slot.takes}) if one.takes == slot.takes])
    if not mentions and _is_an_amount(text, lists.language):
        return offer
    if len(mentions) != 1 or phrase.asks:
        return None
    (mention,) = mentions
    rest = {*phrase.words[: mention.start], *phrase.words[mention.end :]}
    own = set(split(offer.text).words)
    if not own.isdisjoint(words.PERCENT):
        own |= words.PERCENT
    if not own.isdisjoint(words.DEGREES):
        own |= words.DEGREES
    if rest - words.AROUND_A_VALUE - words.COURTESIES - own:
        return None
    if "to" in rest and amount_mismatch(text, offer.example.spoken(), lists.language):
        return offer
    with suppress(SlotError):
        return offer.with_value(slot.name, value_for(slot, mention), as_said(mention))
    return offer
