"""Tells an amount that is a change, as in "up 10%" and "add ten minutes", from one that is a target, as in "to 10%"."""

from functools import lru_cache
from typing import NamedTuple

from cns_bridge.pincher.language import grammar
from cns_bridge.pincher.language.lists import load, word_set
from cns_bridge.pincher.language.numbers import UNITS
from cns_bridge.pincher.language.sentence import Sentence, read

_LISTS = load("requests")["changes"]
_BEFORE = word_set(_LISTS["before"])
_COMPARING = word_set(_LISTS["comparing"])
_VERBS = word_set(_LISTS["verbs"])
_ADDING = word_set(_LISTS["adding"])
_NO_DIRECTION = word_set(_LISTS["no_direction"])
_ROUGHLY = word_set(_LISTS["roughly"])


class _Amount(NamedTuple):
    """One that is not `is_sure` has no unit and no word of its own, so it may be a name, as in "raise blind 2"."""

    is_change: bool
    is_sure: bool


def amount_mismatch(text: str, example: str, language: str = "en") -> str:
    """Why the text's amount is not of the kind that the example, as spoken, takes. Empty if it is, or there is none."""
    if (said := _amount_of(read(text, language))) is None:
        return ""
    taught, tells_of_change = _taught(example, language)
    if taught is None:
        differs = said.is_change and said.is_sure and not tells_of_change
    else:
        differs = said.is_change != taught.is_change and (said.is_sure or taught.is_sure)
    if not differs:
        return ""
    return (
        "its amount is a change, not a target" if said.is_change else "its amount is a target, not a change"
    )


@lru_cache(maxsize=4096)
def _taught(example: str, language: str) -> tuple[_Amount | None, bool]:
    sentence = Sentence(example, language)
    return _amount_of(sentence), _tells_of_change(sentence.phrase.words)


def _tells_of_change(words: list[str]) -> bool:
    return any(
        word in _VERBS | _ADDING | _COMPARING or (word in ("up", "down") and before not in _NO_DIRECTION)
        for before, word in zip(["", *words], words, strict=False)
    )


def _amount_of(sentence: Sentence) -> _Amount | None:
    words = sentence.phrase.words
    spans = [one[:2] for one in sentence.durations]
    has_unit = bool(spans)
    spans += [
        one[:2] for one in sentence.numbers if not any(start <= one.start < end for start, end in spans)
    ]
    if not spans:
        return None
    targets = {"to", "at"} if not _ADDING.isdisjoint(words) else {"to", "at", "for"}
    is_target = False
    for start, end in spans:
        lead = [word for word in words[:start] if word not in _ROUGHLY]
        tail = [word for word in words[end:] if word not in UNITS and word not in ("per", "cent")]
        if _is_marked_as_change(["", "", *lead], [*tail, "", ""]):
            return _Amount(is_change=True, is_sure=True)
        has_unit = has_unit or len(tail) < len(words[end:])
        is_target = is_target or not targets.isdisjoint(lead[-1:])
    return _Amount(not is_target and _tells_of_change(words), is_target or has_unit)


def _is_marked_as_change(lead: list[str], tail: list[str]) -> bool:
    """`lead` are the words before an amount, and `tail` those after its unit."""
    if lead[-1] in _BEFORE or tail[0] in _COMPARING:
        return True
    if lead[-1] in ("up", "down") and lead[-2] not in _NO_DIRECTION:
        return True
    is_object = lead[-1] in ("take", "knock", "put", "give", "cut", "get")
    return is_object and (
        tail[0] in ("off", "from", "onto") or (tail[0] == "on" and tail[1] in grammar.DETERMINERS)
    )
