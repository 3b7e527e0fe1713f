"""A set of reflexes that can be taught and matched: a store, and a matcher kept in step with it.

A lesson is analysed before it is stored, and stored before the matcher has it. So the store holds nothing that a
restart could not load, and the matcher nothing that a restart would forget.
"""

import logging
import os
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, TypeVar

from cns_bridge.pincher import rows
from cns_bridge.pincher.changes import Change, to_undo
from cns_bridge.pincher.edits import Edits
from cns_bridge.pincher.embedders import Embedder, load_embedder
from cns_bridge.pincher.language.numbers import LANGUAGES
from cns_bridge.pincher.lessons import Syllabus, check_loads, only_text, stage
from cns_bridge.pincher.loading import Loading
from cns_bridge.pincher.matcher import Matcher
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.records import (
    HOW_TO_CLEAR,
    Entry,
    Lesson,
    Match,
    Reflex,
    ReflexError,
    Taught,
    checked,
    novel,
    phrase_key,
)
from cns_bridge.pincher.store import Store
from cns_bridge.pincher.templates.syntax import escaped, filled, named_in, parse
from cns_bridge.pincher.templates.values import spoken_key
from cns_bridge.protocol.names import did_you_mean

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Steps = Generator[None, None, Result]


def finished(steps: Steps[Result]) -> Result:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: Result = end.value
            return result


class Repertoire:
    """`embedder` is "hashed", "minilm", or one from `load_embedder`. With no `path` it lies in memory.

    `set_aside` has the stored items that could not be loaded. `harmless` names the actions that change nothing, whose
    reflexes are matched by meaning, as replies are. Number words are read in English and in `language`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | Store | None = None,
        *,
        embedder: Embedder | Literal["minilm", "hashed"] = "hashed",
        max_examples: int = 200_000,
        max_reviews: int = 1000,
        harmless: Collection[str] = (),
        language: str = "en",
    ) -> None:
        if language not in LANGUAGES:
            raise ReflexError(f"the language {language!r:.20} is none of {', '.join(LANGUAGES)}")
        self.store = path if isinstance(path, Store) else Store(None if path is None else Path(path))
        self._max_examples, self._max_reviews = max_examples, max_reviews
        self._harmless, self._language = harmless, language
        try:
            self.embedder = load_embedder(embedder) if isinstance(embedder, str) else embedder
            self._load()
        except BaseException:
            self.store.close()
            raise

    def teach(self, name: str, *examples: str, action: str | None = None, reply: str | None = None) -> Taught:
        """Adds examples to a reflex, which is made if it is new. A phrase belongs to the last that got it."""
        return self.learn(Lesson(name, text, action, reply) for text in examples)

    def teach_not(self, name: str, *texts: str) -> Taught:
        """Adds counter-examples: neither they nor what is nearer to them fires the reflex."""
        return self.learn(Lesson(name, text, counter=True) for text in texts)

    def slot(self, name: str, *values: str) -> Taught:
        """Adds to a list, which is made if it is new. "SPOKEN=VALUE" is another way to say a value."""
        return self.learn(Entry.parse(name, value) for value in values or [""])

    def learn(self, lessons: Iterable[Lesson | Entry]) -> Taught:
        """Teaches all the lessons, or raises ReflexError and teaches none."""
        return finished(self.learning(list(lessons)))

    def learning(self, lessons: Sequence[Lesson | Entry]) -> Steps[Taught]:
        """`learn` in short steps, between which the caller may match but must change nothing."""
        if not lessons:
            raise ReflexError("there is nothing to teach; give at least one example")
        syllabus = Syllabus(self._matcher.lists.spoken, self._known)
        settled: list[Lesson | Entry] = []
        for given in sorted(lessons, key=stage):
            settled += syllabus.settle(given)
            yield
        yield from self._check_new_actions(settled)
        warnings = tuple(map(only_text, syllabus.unlisted))
        for warning in warnings:
            log.warning("%s", warning)
        wanted = {one.text: one for one in settled if isinstance(one, Lesson) and not one.counter}
        owners: dict[str, str | None] = {}
        vectors: dict[str, bytes] = {}
        for text, lesson in wanted.items():
            owners[text] = self.store.owner(text)
            if owners[text] != lesson.reflex or lesson.slots:
                vectors[text] = self._vector(text)
            yield
        growth = sum(owner is None for owner in owners.values())
        if growth and sum(reflex.examples for reflex in self) + growth > self._max_examples:
            raise ReflexError(f"there is no room for more examples (max_examples = {self._max_examples})")
        names = {one.reflex for one in settled if isinstance(one, Lesson)}.union(
            filter(None, owners.values())
        )
        anew = [one.text for one in self.set_aside if one.kind is rows.EXAMPLES and one.text in wanted]
        taught = self.store.teach(settled, self.embedder.name, vectors.items(), anew)
        taught = replace(taught, warnings=warnings)
        has_entries = isinstance(
            settled[0], Entry
        )  # they come first, and may be the list that a template lacks
        if self.set_aside and (anew or has_entries or self._has_set_aside(names)):
            self._load()
            return taught
        for text in vectors:
            if owner := owners[text]:
                self._matcher.discard(owner, text)
        self._refresh(names)
        for one in settled:
            if isinstance(one, Entry):
                self._matcher.lists.add(one.list, one.spoken, one.value)
            elif one.counter:
                self._matcher.reject(one.reflex, one.text)
            elif one is wanted[one.text] and one.text in vectors:
                self._matcher.add(one.reflex, one.text, vectors[one.text], slots=one.slots)
            elif not (template := parse(one.text)).slots:
                self._matcher.pardon(one.reflex, template.spoken())
            yield
        return taught

    def forget(self, name: str, *examples: str, counter: bool | None = None) -> int:
        """Removes those examples or counter-examples, or with none the whole reflex. Returns how many went.

        Of words that are both, only the counter-example goes. `counter` says that they are one, or are not.
        """
        name = self.spelling(name)
        if name not in self._known and not examples and self._has_set_aside({name}):
            self.store.forget(name)
            self._load()
            return 1
        had, texts, pardoned = self[name].examples, set[str](), set[str]()
        rejected = {phrase_key(one.text) for one in self.store.counters() if one.reflex == name}
        for given in {checked("text", text) for text in examples}:
            if counter is not False and phrase_key(given) in rejected:
                pardoned.add(given)
            elif counter:
                raise ReflexError(f"{given!r:.80} is not a counter-example of {name!r}")
            elif known := [text for text in (given, escaped(given)) if self.store.owner(text) == name]:
                texts.add(known[0])
            elif known := [text for text in self._stored_as(name, given) if self.store.owner(text) == name]:
                texts.update(known)
            else:
                raise ReflexError(f"{given!r:.80} is not an example of {name!r}; see 'cns reflex list NAME'")
        self.store.forget(name, sorted(texts) if examples else None, pardoned)
        if self._has_set_aside({name}):
            self._load()
        else:
            for text in texts:
                self._matcher.discard(name, text)
            for text in pardoned:
                self._matcher.pardon(name, text)
            self._refresh([name])
        return len(texts) + len(pardoned) or had

    def forget_set_aside(self) -> int:
        """Removes every item that cannot be loaded, and returns how many went."""
        self._load()  # a rowid may have passed to another row since the last load
        count = len(self.set_aside)
        self.store.drop((one.kind, one.rowid) for one in self.set_aside)
        self._load()
        return count

    def undo(self, change: int | None = None, *, sender: str = "") -> Change:
        """Takes back that change, or else the sender's last, and returns it. That is itself a change."""
        found = to_undo(self.store.recent_changes(), change, sender)
        self.store.undo(found)
        try:
            self._follow(self.store.edits_of(self.store.recent_changes(1)[0].id))
        except Exception as error:  # a whole load sets aside what it cannot take
            log.info("loading every reflex again after an undo: %s", error)
            self._load()
        return found

    def spelling(self, name: str) -> str:
        """The name as its reflex has it, which may be in another case."""
        return name if name in self._known else Names(self._known).spelling(name)

    def unlist(self, name: str, *values: str) -> int:
        """Removes those values or ways to say one, or with none the whole list. Returns how many entries went."""
        name = Names(self._matcher.lists.spoken).spelling(name)
        if not (entries := self.store.entries(name)):
            raise ReflexError(
                f"there is no list {name!r:.110}{did_you_mean(name, self._matcher.lists.spoken)}"
            )
        gone = set() if values else set(entries)
        for value in values:
            said = Entry.parse(name, value).spoken
            key = spoken_key(said)
            if not (found := [one for one in entries if one.value == said or spoken_key(one.spoken) == key]):
                raise ReflexError(f"{said!r:.80} is not in the list {name}")
            gone.update(found)
        if len(gone) == len(entries) and (user := self.store.user_of(name)):
            raise ReflexError(
                f"that would leave the list {name} empty, and {user!r:.80} uses it; forget that first"
            )
        self.store.unlist(gone)
        for entry in gone:
            self._matcher.lists.discard(name, entry.spoken)
        return len(gone)

    def match(self, text: str) -> Match:
        """The best reflex, the confidence, the band, the reason and the slots. Fires nothing."""
        return self._complete(self._matcher.match(text))

    def reply(self, found: Match) -> str | None:
        """What the reflex that fired replies, with the slots filled in."""
        reply = self[found.reflex].reply if found.reflex else None
        return reply and filled(reply, found.slots)

    def lessons(self) -> list[Lesson]:
        return self.store.lessons()

    def close(self) -> None:
        self.store.close()

    def __getitem__(self, name: str) -> Reflex:
        name = self.spelling(name)
        if name not in self._known:
            raise ReflexError(f"there is no reflex {name!r:.110}{did_you_mean(name, self._known)}")
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._known or name in Names(self._known)

    def __iter__(self) -> Iterator[Reflex]:
        return iter(list(self._known.values()))

    def __len__(self) -> int:
        return len(self._known)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _load(self) -> None:
        matcher = Matcher(self.embedder, language=self._language)
        loaded = Loading(self.store, matcher, self._harmless)
        self._matcher, self._known, self.set_aside = matcher, loaded.reflexes, loaded.set_aside
        self._refusals = self.store.refusals()
        for item in self.set_aside:
            log.warning("in %s, %s; %s", self.store.path, item, HOW_TO_CLEAR)

    def _follow(self, edits: Edits) -> None:
        """Brings the matcher level with the store, sparing stimuli the seconds that a whole load can take."""
        if self.set_aside:
            raise ReflexError("some items are set aside")
        matcher = self._matcher
        for name, text, *_ in edits.went["examples"]:
            matcher.discard(name, text)
        for name, text, _ in edits.went["rejections"]:
            matcher.pardon(name, text)
        for name, spoken, *_ in edits.went["entries"]:
            matcher.lists.discard(name, spoken)
        for name, spoken, value, _ in edits.came["entries"]:
            entry = rows.ENTRIES.read(name, spoken, value)
            matcher.lists.add(entry.list, entry.spoken, entry.value)
        self._refresh(edits.names("reflexes", "examples"))
        vectors = {text: self._vector(text) for _, text, *_ in edits.came["examples"]}
        for name, text, slots, _ in edits.came["examples"]:
            lesson = rows.EXAMPLES.read(self[name].name, text, None, None, slots)
            matcher.add(name, text, vectors[text], slots=lesson.slots)
        for name, text, _ in edits.came["rejections"]:
            matcher.reject(name, rows.COUNTERS.read(name, text).text)
        self.store.cache(self.embedder.name, vectors.items())

    def _stored_as(self, name: str, example: str) -> list[str]:
        """The texts that teaching it would store."""
        settled = Syllabus(self._matcher.lists.spoken, self._known).settle(Lesson(name, example))
        return [one.text for one in settled if isinstance(one, Lesson)]

    def _has_set_aside(self, names: set[str]) -> bool:
        """If so, a change to those reflexes is followed by a whole load, which tries the items again."""
        return any(one.name in names for one in self.set_aside)

    def _check_new_actions(self, lessons: Sequence[Lesson | Entry]) -> Steps[None]:
        """The examples of a reflex are not analysed until it has an action."""
        for name in {one.reflex for one in lessons if isinstance(one, Lesson) and one.action}:
            if name in self._known and not self._known[name].action:
                for text in self._matcher.texts(name):
                    check_loads(Lesson(name, text))
                    yield

    def _complete(self, found: Match) -> Match:
        """Novel if a counter-example of the reflex is set aside, or its reply needs a slot that is not filled."""
        for item in self.set_aside:
            if item.kind is rows.COUNTERS and item.name == found.reflex and not found.taught:
                return novel(f"only its taught phrases fire {item.name} while {item}", item.name)
        if found.reflex and "{" in (reply := self[found.reflex].reply or ""):
            taught = {slot.name for form in self._matcher.forms(found.reflex) for slot in form}
            for name in sorted(named_in(reply) & taught - found.slots.keys()):
                return novel(f"{name} is missing, and the reply of {found.reflex} needs it", found.reflex)
        return found

    def _vector(self, text: str) -> bytes:
        try:
            return self._matcher.vector(parse(text).spoken())
        except ValueError as error:
            raise ReflexError(f"{text!r:.60} cannot be an example: {error}") from None

    def _refresh(self, names: Iterable[str]) -> None:
        for name in names:
            if reflex := self.store.reflex(name):
                self._known[name] = reflex
                self._matcher.set_acting(
                    name, reflex.acts(self._harmless), reads=reflex.reads(self._harmless)
                )
            elif self._known.pop(name, None):
                self._matcher.remove(name)
                self._refusals = self.store.refusals()
