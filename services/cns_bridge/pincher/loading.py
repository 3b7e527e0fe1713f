"""Loads a store into a matcher, one item at a time, so that no item can keep the others out.

An item that cannot be loaded is set aside: it stays in the file, takes no part in matching, and is tried again at
every load. A vector is only a cache, so one that is not sound is made again.
"""

import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from cns_bridge.pincher import rows
from cns_bridge.pincher.records import Entry, Lesson, Reflex, ReflexError, cause_of
from cns_bridge.pincher.stock import Stock
from cns_bridge.pincher.store import Store
from cns_bridge.pincher.tables import Row
from cns_bridge.pincher.templates.syntax import parse
from cns_bridge.protocol.text import one_line

log = logging.getLogger(__name__)

_CACHED_AT_ONCE = 500


@dataclass(frozen=True)
class SetAside:
    """A stored item that cannot be loaded. `name` is its reflex or list."""

    kind: rows.Kind
    rowid: int
    name: str
    text: str
    reason: str

    def __str__(self) -> str:
        what = "" if self.kind is rows.REFLEXES else f'"{one_line(self.text)}" of '
        return f"the {self.kind.label} {what}{one_line(self.name)} is set aside: {self.reason}"


class Loading:
    """Fills an empty `matcher`. `reflexes` are those that were loaded."""

    def __init__(self, store: Store, matcher: Stock, harmless: Collection[str] = ()) -> None:
        self._harmless = harmless
        self.reflexes: dict[str, Reflex] = {}
        self.set_aside: list[SetAside] = []
        self._store, self._matcher = store, matcher
        self._made: list[tuple[str, bytes]] = []
        self._each(rows.ENTRIES, self._entry)
        self._each(rows.REFLEXES, self._reflex)
        self._examples()
        self._each(rows.COUNTERS, self._counter)
        self._each(rows.REVIEWS, lambda review: None)
        self._each(rows.FIRES, lambda fire: None)

    def _each(self, kind: rows.Kind, load: Callable[[Any], None], found: Iterable[Row] | None = None) -> None:
        for rowid, *cells in self._store.rows(kind) if found is None else found:
            try:
                load(kind.read(*cells))
            except MemoryError:
                raise
            except Exception as error:
                name, text = map(_shown, cells[:2])
                self.set_aside.append(SetAside(kind, rowid, name, text, cause_of(error)))

    def _examples(self) -> None:
        embedder = self._matcher.embedder
        for row, vector in self._store.examples(embedder.name):
            if vector is not None and not (isinstance(vector, bytes) and len(vector) == embedder.width):
                log.warning(
                    "the vector of %.100r in %s is not sound, and is made again", row[2], self._store.path
                )
                vector = None
            self._each(rows.EXAMPLES, partial(self._example, vector), [row])
            if len(self._made) >= _CACHED_AT_ONCE:
                self._cache()
        self._cache()

    def _entry(self, entry: Entry) -> None:
        self._matcher.lists.add(entry.list, entry.spoken, entry.value)

    def _reflex(self, reflex: Reflex) -> None:
        self._matcher.set_acting(reflex.name, reflex.acts(self._harmless), reads=reflex.reads(self._harmless))
        self.reflexes[reflex.name] = reflex

    def _example(self, vector: bytes | None, lesson: Lesson) -> None:
        self._check_reflex(lesson)
        template = parse(lesson.text)
        for slot in template.slots:
            if slot.kind.list and slot.kind.list not in self._matcher.lists:
                raise ReflexError(f"there is no list {slot.kind.list}")
        if vector is None:
            vector = self._matcher.vector(template.spoken())
            self._made.append((lesson.text, vector))
        self._matcher.add(lesson.reflex, lesson.text, vector, slots=lesson.slots)

    def _counter(self, lesson: Lesson) -> None:
        self._check_reflex(lesson)
        self._matcher.reject(lesson.reflex, lesson.text)

    def _check_reflex(self, lesson: Lesson) -> None:
        if lesson.reflex not in self.reflexes:
            raise ReflexError("its reflex is missing or set aside")

    def _cache(self) -> None:
        if self._made and not self._store.read_only:
            self._store.cache(self._matcher.embedder.name, self._made)
        self._made.clear()


def _shown(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell or "")
