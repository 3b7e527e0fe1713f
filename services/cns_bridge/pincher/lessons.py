"""Checks a batch of lessons as a whole, and settles its braces against the lists. No I/O."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import Self

from cns_bridge.pincher.records import Entry, Lesson, ReflexError
from cns_bridge.pincher.templates import syntax
from cns_bridge.pincher.templates.values import Lists, spoken_key


class Syllabus:
    """Every entry of a batch is to be given before its examples, and those before its counter-examples.

    `spoken` has the ways to say the values of each list that is known, and `reflexes` the known names.
    """

    def __init__(self, spoken: Mapping[str, set[tuple[str, ...]]], reflexes: Container[str]) -> None:
        self.warnings: list[str] = []
        self._reflexes, self._new_reflexes = reflexes, set[str]()
        self._given: dict[tuple[str, tuple[str, ...]], str] = {}
        self._spoken = {name: set(keys) for name, keys in spoken.items()}

    @classmethod
    def of(cls, entries: Iterable[Entry], reflexes: Container[str]) -> Self:
        lists = Lists()
        for entry in entries:
            lists.add(entry.list, entry.spoken, entry.value)
        return cls(lists.spoken, reflexes)

    def settle(self, lesson: Lesson | Entry) -> Lesson | Entry:
        """It as it is stored. Raises ReflexError if it cannot be taught."""
        if isinstance(lesson, Entry):
            return self._entry(lesson)
        if lesson.counter:
            if lesson.reflex not in self._reflexes and lesson.reflex not in self._new_reflexes:
                raise ReflexError(f"there is no reflex {lesson.reflex!r}; teach it an example first")
            return lesson
        self._new_reflexes.add(lesson.reflex)
        if "{" not in lesson.text:
            return lesson
        unlisted: list[str] = []
        template = syntax.parse(lesson.text, self._spoken, unlisted)
        syntax.check(lesson.text, template, self._spoken)
        if template.slots and lesson.slots:
            raise ReflexError("an example has either slots in braces or fixed slots, not both")
        self.warnings += (
            f"{word} names no list, so it is only text; for a slot, make the list with 'cns reflex slot' first"
            for word in unlisted
        )
        return replace(lesson, text=template.settled())

    def _entry(self, entry: Entry) -> Entry:
        if not (key := spoken_key(entry.spoken)):
            raise ReflexError(f"{entry.spoken!r} has no words, so it cannot be a value of {entry.list}")
        if (other := self._given.setdefault((entry.list, key), entry.value)) != entry.value:
            raise ReflexError(
                f"{entry.spoken!r} cannot mean both {other!r} and {entry.value!r} in {entry.list}"
            )
        self._spoken.setdefault(entry.list, set()).add(key)
        return entry


def stage(lesson: Lesson | Entry) -> int:
    """The key that sorts a batch into the order in which it is taught."""
    return 0 if isinstance(lesson, Entry) else 1 + lesson.counter
