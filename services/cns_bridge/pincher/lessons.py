"""Checks a batch of lessons as a whole, and settles its names and its braces against what is known. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Self

from cns_bridge.pincher.names import Names
from cns_bridge.pincher.records import Entry, Lesson, ReflexError, cause_of
from cns_bridge.pincher.stock import rehearse
from cns_bridge.pincher.templates import syntax
from cns_bridge.pincher.templates.values import Lists, spoken_key
from cns_bridge.pincher.templates.wordings import wordings


class Syllabus:
    """Every entry of a batch is to be given before its examples, and those before its counter-examples.

    `spoken` has the ways to say the values of each list that is known, and `reflexes` the known names.
    `unlisted` gathers each `{word}` that names no list.
    """

    def __init__(self, spoken: Mapping[str, set[tuple[str, ...]]], reflexes: Iterable[str]) -> None:
        self.unlisted: list[str] = []
        self._names = Names(reflexes)
        self._lists = Names(spoken)
        self._effects: dict[str, Lesson] = {}
        self._given: dict[tuple[str, tuple[str, ...]], str] = {}
        self._spoken = {name: set(keys) for name, keys in spoken.items()}

    @classmethod
    def of(cls, entries: Iterable[Entry], reflexes: Iterable[str]) -> Self:
        lists = Lists()
        for entry in entries:
            lists.add(entry.list, entry.spoken, entry.value)
        return cls(lists.spoken, reflexes)

    def settle(self, lesson: Lesson | Entry) -> Sequence[Lesson | Entry]:
        """It as it is stored: one lesson for each wording. Raises ReflexError if it cannot be taught."""
        if isinstance(lesson, Entry):
            return [self._entry(lesson)]
        name = self._names.spelling(lesson.reflex)
        self._check_effect(name, lesson)
        if name != lesson.reflex:
            lesson = replace(lesson, reflex=name)
        if lesson.counter:
            if name not in self._names:
                raise ReflexError(f"there is no reflex {name!r}; teach it an example first")
            settled = [lesson]
        else:
            self._names.add(name)
            settled = [self._example(lesson, text) for text in wordings(lesson.text)]
        for one in settled:
            check_loads(one)
        return settled

    def _check_effect(self, name: str, lesson: Lesson) -> None:
        """Two spellings with two effects were meant as two reflexes, so neither may silently win."""
        if lesson.action or lesson.reply:
            first = self._effects.setdefault(name, lesson)
            if first.reflex != lesson.reflex and (first.action, first.reply) != (lesson.action, lesson.reply):
                raise ReflexError(
                    f"{first.reflex!r} and {lesson.reflex!r} are one name, and are given different actions or "
                    "replies; rename one"
                )

    def _example(self, lesson: Lesson, wording: str) -> Lesson:
        unlisted: list[str] = []
        text = syntax.respelled(wording, self._lists.spelling)
        template = syntax.parse(text, self._spoken, unlisted)
        syntax.check(text, template, self._spoken)
        if template.slots and lesson.slots:
            raise ReflexError("an example has either slots in braces or fixed slots, not both")
        self.unlisted += (word for word in unlisted if word not in self.unlisted)
        return replace(lesson, text=template.settled())

    def _entry(self, entry: Entry) -> Entry:
        entry = replace(entry, list=self._lists.spelling(entry.list))
        self._lists.add(entry.list)
        if not (key := spoken_key(entry.spoken)):
            raise ReflexError(f"{entry.spoken!r} has no words, so it cannot be a value of {entry.list}")
        if (other := self._given.setdefault((entry.list, key), entry.value)) != entry.value:
            raise ReflexError(
                f"{entry.spoken!r} cannot mean both {other!r} and {entry.value!r} in {entry.list}"
            )
        self._spoken.setdefault(entry.list, set()).add(key)
        return entry


def only_text(word: str) -> str:
    """The warning for a `{word}` that names no list."""
    return f"{word} names no list, so it is only text; for a slot, make the list with 'cns reflex slot' first"


def check_loads(lesson: Lesson) -> None:
    """Raises ReflexError unless the settled lesson can be loaded, whatever effect its reflex has or gets."""
    try:
        rehearse(syntax.Template((lesson.text,)) if lesson.counter else syntax.parse(lesson.text))
    except Exception as error:
        raise ReflexError(f"{lesson.text!r:.80} cannot be analysed ({cause_of(error)}); reword it") from error


def stage(lesson: Lesson | Entry) -> int:
    """The key that sorts a batch into the order in which it is taught."""
    return 0 if isinstance(lesson, Entry) else 1 + lesson.counter
