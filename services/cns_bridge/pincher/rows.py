"""The store's rows as records. Reading one that is not sound raises ValueError or TypeError. No I/O."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from cns_bridge.contracts.slots import Slots
from cns_bridge.pincher.records import (
    Entry,
    Fire,
    Lesson,
    Reflex,
    ReflexError,
    Review,
    checked,
    checked_slots,
)
from cns_bridge.pincher.templates.values import spoken_key

REVIEW_COLUMNS = "id, kind, text, reflex, action, reply, confidence, source, last_seen, count, slots"


class Kind(NamedTuple):
    """One kind of stored item. `source` follows FROM, and the first two `columns` name an item to its owner."""

    label: str
    table: str
    columns: str
    source: str
    read: Callable[..., Any]


def cell(stored: bytes) -> str | bytes:
    """Text that is not UTF-8 stays bytes, so that it spoils its own row and not the whole query."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored


def _slots(stored: str | None) -> Slots:
    try:
        return checked_slots(json.loads(stored)) if stored else {}
    except json.JSONDecodeError:
        raise ReflexError(f"its slots are not JSON: {stored!r:.40}") from None


def _reflex(name: str, action: str | None, reply: str | None, examples: int) -> Reflex:
    for field, value in (("action", action), ("reply", reply)):
        if value is not None:
            checked(field, value)
    return Reflex(checked("reflex", name), action, reply, examples)


def _example(name: str, text: str, action: str | None, reply: str | None, slots: str | None) -> Lesson:
    return Lesson(name, text, action, reply, _slots(slots))


def _counter(name: str, text: str) -> Lesson:
    return Lesson(name, text, counter=True)


def _entry(name: str, spoken: str, value: str) -> Entry:
    entry = Entry(name, checked("value", spoken), checked("value", value))
    if not spoken_key(entry.spoken):
        raise ReflexError("it has no words")
    return entry


def _review(name: str, text: str, *row: Any) -> Review:
    review = Review(*row[:-1], slots=_slots(row[-1]))  # type: ignore[misc]
    Lesson(name, text, review.action, review.reply)
    _check_cells(
        [review.id, review.kind, review.source], [review.confidence or 0, review.last_seen, review.count]
    )
    return review


def _fire(name: str, text: str, *row: Any) -> Fire:
    fire = Fire(*row[:-1], slots=_slots(row[-1]))  # type: ignore[misc]
    _check_cells([fire.id, name, text, fire.match, fire.sender], [fire.confidence, fire.time])
    return fire


def _check_cells(texts: list[object], numbers: list[object]) -> None:
    if not (
        all(isinstance(one, str) for one in texts) and all(isinstance(one, int | float) for one in numbers)
    ):
        raise ReflexError("a column holds a value of the wrong type")


_COUNT = "(SELECT count(*) FROM examples WHERE reflex = name)"

REFLEXES = Kind("reflex", "reflexes", f"name, action, reply, {_COUNT}", "reflexes", _reflex)
EXAMPLES = Kind(
    "example",
    "examples",
    "reflex, text, action, reply, slots",
    "examples LEFT JOIN reflexes ON name = reflex",
    _example,
)
COUNTERS = Kind("counter-example", "rejections", "reflex, text", "rejections", _counter)
ENTRIES = Kind("value", "entries", "list, spoken, value", "entries", _entry)
REVIEWS = Kind("review", "reviews", f"reflex, text, {REVIEW_COLUMNS}", "reviews", _review)
FIRES = Kind("fire", "fires", "reflex, text, fires.*", "fires", _fire)
