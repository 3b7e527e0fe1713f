"""The braces in an example or a reply.

A stored text is in its settled form: every `{word}` left in an example is a slot, so no later list changes it.
"""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from itertools import pairwise
from typing import Final, NamedTuple

from cns_bridge.contracts.slots import SlotKind, Slots
from cns_bridge.pincher.records import ReflexError
from cns_bridge.pincher.templates.wordings import with_escapes, without_escapes
from cns_bridge.protocol.names import did_you_mean

KINDS: Final = ("number", "duration", "text")

_BRACES = re.compile(r"\{\{|\{\s*(?P<name>[^\W\d][\w-]*)\s*(?::(?P<kind>[^{}]*))?\}|[{}]")
_UNCLOSED = re.compile(rf"\{{\w+:(?:{'|'.join(KINDS)})\b[^{{}}]*(?:$|\{{)")
_RANGE = re.compile(r"(-?\d{1,12}(?:\.\d+)?)\s*\.\.\s*(-?\d{1,12}(?:\.\d+)?)")
_STAND_INS = {"number": "5", "duration": "5 minutes", "text": "something"}


class Slot(NamedTuple):
    name: str
    kind: SlotKind
    written: str

    @property
    def takes(self) -> str:
        """Names the values that fit it."""
        return f"@list {self.kind.list}" if self.kind.list else f"@{self.kind.kind}"


class Template(NamedTuple):
    """Text and slots in turn, with text at both ends. A plain example has one part."""

    parts: tuple[str | Slot, ...]

    @property
    def slots(self) -> list[Slot]:
        return [part for part in self.parts if isinstance(part, Slot)]

    def settled(self) -> str:
        if not self.slots:
            return escaped(self.spoken())
        parts = (part.written if isinstance(part, Slot) else _doubled(part) for part in self.parts)
        return with_escapes("".join(parts))

    def spoken(self, values: Mapping[str, str] | None = None) -> str:
        """As someone might say it. A slot with nothing in `values` has a word of its kind."""
        return "".join(
            part
            if isinstance(part, str)
            else (values or {}).get(part.name) or part.kind.list or _STAND_INS[part.kind.kind]
            for part in self.parts
        )


def _pieces(text: str) -> Iterator[str | re.Match[str]]:
    """Text, and whatever looks like a slot. `}}` is one brace only after `{{`, so nested JSON stays as it is."""
    at = opened = 0
    while found := _BRACES.search(text, at):
        yield text[at : found.start()]
        at = found.end()
        yield found if found["name"] else found[0][0]
        if found[0] == "{{":
            opened += 1
        elif found[0] == "}" and opened:
            opened, at = opened - 1, at + text.startswith("}", at)
    yield text[at:]


def _doubled(text: str) -> str:
    opened = 0

    def double(brace: re.Match[str]) -> str:
        nonlocal opened
        if brace[0] == "}" and not opened:
            return "}"
        opened += 1 if brace[0] == "{" else -1
        return brace[0] * 2

    return re.sub(r"[{}]", double, text)


def escaped(text: str) -> str:
    """The example that means just this text."""
    return with_escapes(escaped_braces(text))


def escaped_braces(text: str) -> str:
    """The reply that means just this text."""
    is_special = _UNCLOSED.search(text) or any(len(found[0]) > 1 for found in _BRACES.finditer(text))
    return _doubled(text) if is_special else text


def _slot(found: re.Match[str], lists: Container[str] | None) -> Slot | None:
    name, written = found["name"], found[0]
    if found["kind"] is None:
        return Slot(name, SlotKind("list", name), written) if lists is None or name in lists else None
    kind, ranged, limits = map(str.strip, found["kind"].partition(":"))
    if kind not in KINDS and lists is not None and kind not in lists:
        raise ReflexError(
            f"{written}: {kind!r} is not number, duration, text or a list{did_you_mean(kind, KINDS)}; "
            "make a list with 'cns reflex slot', or write {{ for a brace"
        )
    least = most = None
    if ranged:
        if kind not in ("number", "duration") or not (ends := _RANGE.fullmatch(limits)):
            raise ReflexError(f"{written}: only a number or a duration has a range, written as in 0..360")
        least, most = float(ends[1]), float(ends[2])
        if least > most:
            raise ReflexError(f"{written}: the range is backwards; write {ends[2]}..{ends[1]}")
    for known in KINDS:
        if kind == known:
            return Slot(name, SlotKind(known, None, least, most), written)
    return Slot(name, SlotKind("list", kind), written)


def respelled(text: str, spelling: Callable[[str], str]) -> str:
    """With each slot's list named as `spelling` has it. The slot keeps its name: `{Area}` is `{Area:area}`."""

    def respell(found: re.Match[str]) -> str:
        given = (found["kind"] or found["name"] or "").strip()
        if not found["name"] or given in KINDS or (known := spelling(given)) == given:
            return found[0]
        return f"{{{found['name']}:{known}}}"

    return _BRACES.sub(respell, text)


def parse(text: str, lists: Container[str] | None = None, unlisted: list[str] | None = None) -> Template:
    """With no `lists` the text is taken as settled. `unlisted` is given each `{word}` that is only text."""
    text = without_escapes(text)
    if "{" not in text:
        return Template((text,))
    parts: list[str | Slot] = []
    literal = ""
    for piece in _pieces(text):
        if isinstance(piece, str):
            literal += piece
        elif slot := _slot(piece, lists):
            parts += literal, slot
            literal = ""
        else:
            literal += piece[0]
            if unlisted is not None:
                unlisted.append(piece[0])
    return Template((*parts, literal))


def check(text: str, template: Template, spoken: Mapping[str, set[tuple[str, ...]]]) -> None:
    """Raises ReflexError if its slots could not be told apart. `spoken` has the ways to say each list's values."""
    if found := _UNCLOSED.search(text.replace("{{", "")):
        raise ReflexError(f"the slot {found[0]!r:.60} has no closing brace")
    slots, names = template.slots, [slot.name for slot in template.slots]
    for name in names:
        if names.count(name) > 1:
            raise ReflexError(f"two slots named {name} cannot be told apart; name each, as in {{to:{name}}}")
    worded = [any(map(str.isalnum, part)) for part in template.parts if isinstance(part, str)]
    if not any(worded) and any(slot.kind.kind == "text" for slot in slots) and len(slots) == 1:
        raise ReflexError(f"{slots[0].written} alone would take every stimulus; put a word beside it")
    for (one, other), between in zip(pairwise(slots), template.parts[2::2], strict=False):
        if str(between).strip(" \t,;:.!?-_"):
            continue
        kinds = {one.kind.kind, other.kind.kind}
        if kinds == {"list"}:
            alike = not spoken[one.kind.list or ""].isdisjoint(spoken[other.kind.list or ""])
        else:
            alike = kinds == {"text"} or kinds <= {"number", "duration"}
        if alike:
            raise ReflexError(
                f"{one.written} and {other.written} cannot be told apart; put a word between them"
            )


def named_in(reply: str) -> set[str]:
    return {piece["name"] for piece in _pieces(reply) if not isinstance(piece, str)}


def filled(reply: str, slots: Slots) -> str:
    """A `{word}` that names no slot stays as it is."""
    return "".join(
        piece if isinstance(piece, str) else str(slots.get(piece["name"], piece[0]))
        for piece in _pieces(reply)
    )
