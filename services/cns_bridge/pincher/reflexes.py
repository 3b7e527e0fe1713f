"""A set of reflexes that can be taught and matched: a store, and a matcher kept in step with it.

A change is written to the store first, so the matcher never knows what a restart would forget.
"""

import logging
import os
import re
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Literal, Self, TypeVar

from cns_bridge.contracts.chain import CommandChain
from cns_bridge.contracts.pulse import ReasoningPulse
from cns_bridge.contracts.reflex import MatchType, PincherHook, ReflexTrigger
from cns_bridge.contracts.slots import Signature, SlotKind, Slots
from cns_bridge.pincher.embedders import Embedder, load_embedder
from cns_bridge.pincher.evaluation import Evaluation, evaluate
from cns_bridge.pincher.lessons import Syllabus, stage
from cns_bridge.pincher.matcher import Match, Matcher, novel, phrase_key
from cns_bridge.pincher.records import (
    Case,
    Entry,
    Lesson,
    Reflex,
    ReflexError,
    Review,
    Taught,
    checked,
    checked_slots,
)
from cns_bridge.pincher.store import Store
from cns_bridge.pincher.templates.syntax import escaped, filled, named_in, parse
from cns_bridge.pincher.templates.values import spoken_key
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import did_you_mean

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Steps = Generator[None, None, Result]

_CACHED_AT_ONCE = 500


def finished(steps: Steps[Result]) -> Result:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: Result = end.value
            return result


class Reflexes:
    """Needs no bus. With a `path` it survives restarts. For one thread at a time.

    `embedder` is "hashed", "minilm", or one from `load_embedder`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | Store | None = None,
        *,
        embedder: Embedder | Literal["minilm", "hashed"] = "hashed",
        max_examples: int = 200_000,
        max_reviews: int = 1000,
    ) -> None:
        self.store = path if isinstance(path, Store) else Store(None if path is None else Path(path))
        self._max_examples, self._max_reviews = max_examples, max_reviews
        try:
            self.embedder = load_embedder(embedder) if isinstance(embedder, str) else embedder
            self._matcher = Matcher(self.embedder)
            self._known = {reflex.name: reflex for reflex in self.store.reflexes()}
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
        settled = [syllabus.settle(lesson) for lesson in sorted(lessons, key=stage)]
        for warning in syllabus.warnings:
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
        taught = self.store.teach(settled, self.embedder.name, vectors.items())
        for text in vectors:
            if owner := owners[text]:
                self._matcher.discard(owner, text)
        self._refresh(
            {one.reflex for one in settled if isinstance(one, Lesson)}.union(filter(None, owners.values()))
        )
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

    def forget(self, name: str, *examples: str) -> int:
        """Removes those examples or counter-examples, or with none the whole reflex. Returns how many went."""
        had, texts, pardoned = self[name].examples, set[str](), set[str]()
        rejected = {phrase_key(text) for reflex, text in self.store.rejections() if reflex == name}
        for given in {checked("text", text) for text in examples}:
            if known := [text for text in (given, escaped(given)) if self.store.owner(text) == name]:
                texts.add(known[0])
            elif phrase_key(given) in rejected:
                pardoned.add(given)
            else:
                raise ReflexError(f"{given!r:.80} is not an example of {name!r}; see 'cns reflex list NAME'")
        self.store.forget(name, sorted(texts) if examples else None, pardoned)
        for text in texts:
            self._matcher.discard(name, text)
        for text in pardoned:
            self._matcher.pardon(name, text)
        self._refresh([name])
        return len(texts) + len(pardoned) or had

    def unlist(self, name: str, *values: str) -> int:
        """Removes those values or ways to say one, or with none the whole list. Returns how many entries went."""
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

    def process(self, text: str) -> CommandChain | ReasoningPulse | str:
        """What the stimulus leads to: a chain to run, a reflex's reply, or a pulse if it is novel."""
        found = self.match(text)
        if found.reflex is None:
            return PincherHook.escalate(text, found.confidence)
        reflex = self[found.reflex]
        return (
            self.reply(found)
            or ReflexTrigger(reflex.name, found.match, found.confidence, reflex.action).chain()
        )

    def lookup(self, question: str) -> tuple[Match, str | None]:
        """The best of the reflexes that only reply, and its text if the match is exact."""
        found = self._complete(self._matcher.match(question, among={one.name for one in self if one.reply}))
        return found, self.reply(found) if found.match == MatchType.EXACT else None

    def nearest(self, text: str, count: int) -> list[dict[str, str | None]]:
        """The nearest reflexes, each with its action, its nearest example, and why it does not fire."""
        return [
            {"reflex": name, "action": self[name].action, "example": example, "reason": reason}
            for name, example, reason in self._matcher.nearest(text, count)
        ]

    def signature(self, action: str) -> Signature:
        """The slots that the examples give to an action."""
        forms: list[dict[str, SlotKind]] = []
        for reflex in self:
            for slots in self._matcher.forms(reflex.name) if reflex.action == action else ():
                if (form := {slot.name: slot.kind for slot in slots}) not in forms:
                    forms.append(form)
        names = {kind.list for form in forms for kind in form.values() if kind.list}
        return Signature(forms or [{}], {name: self.store.values(name) for name in sorted(names)})

    def evaluate(self, cases: Iterable[tuple[str, str | None] | Case]) -> Evaluation:
        """A case is a text and the reflex that it should fire, or None if it should fire none; then any slots."""
        return evaluate(self._matcher, cases)

    def lessons(self) -> list[Lesson]:
        return list(self.store.lessons())

    def reviews(self) -> list[Review]:
        return self.store.reviews()

    def flag(self, text: str, found: Match, sender: str = "") -> None:
        """Puts a stimulus that fired as similar up for review."""
        reflex = self[found.reflex or ""]
        lesson = Lesson(reflex.name, text)
        review = Review(
            derived_id("similar", reflex.name, phrase_key(text)),
            "similar",
            lesson.text,
            reflex.name,
            reflex.action,
            reflex.reply,
            found.confidence,
            sender,
            time.time(),
            slots=found.slots,
        )
        self.store.flag(review, self._max_reviews)

    def propose(
        self,
        text: str,
        reply: str | None,
        action: str | None = None,
        source: str = "",
        slots: Slots | None = None,
    ) -> None:
        """Puts an answer up for review, unless the text leads to it already. An action wins over a reply."""
        text, slots = checked("text", text), checked_slots(slots or {}) if action else {}
        name = "-".join(re.findall(r"\w+", text.lower()))[:48].rstrip("-") or "answer"
        lesson = Lesson(name, text, action, None if action else reply or "")
        self._vector(escaped(text))  # what could not be confirmed is not proposed
        known = self.store.owner(escaped(text))
        if known and (self[known].action, self[known].reply) == (
            lesson.action,
            lesson.reply and escaped(lesson.reply),
        ):
            return
        values = (f"{key}={value}" for key, value in sorted(slots.items()))
        review_id = derived_id("proposal", phrase_key(text), lesson.action or "", lesson.reply or "", *values)
        review = Review(
            review_id,
            "proposal",
            text,
            name,
            lesson.action,
            lesson.reply,
            None,
            source,
            time.time(),
            slots=slots,
        )
        self.store.flag(review, self._max_reviews)

    def confirm(self, review_id: str, name: str | None = None) -> Lesson:
        """Makes the text an example: of `name`, else of the reflex that fired, else of a new one."""
        review = self.store.review(review_id)
        text = escaped(review.text)
        if name in self._known or review.kind == "similar":
            reflex = self[name or review.reflex]
            keeps = reflex.name == review.reflex or (reflex.action and reflex.action == review.action)
            lesson = Lesson(reflex.name, text, slots=review.slots if keeps else {})
        else:
            reply = review.reply and escaped(review.reply)
            lesson = Lesson(name or self._unused(review.reflex), text, review.action, reply, review.slots)
        self.learn([lesson])
        return lesson

    def reject(self, review_id: str) -> Review:
        """The stimulus never fires that reflex again, or the proposal is not shown again."""
        review = self.store.review(review_id)
        if review.kind == "proposal":
            self.store.decline(review, self._max_reviews)
        else:
            self.teach_not(review.reflex, review.text)
        return review

    def wrong(self, stimulus_id: str) -> Lesson:
        """Makes a stimulus that fired a counter-example of that reflex."""
        if (fire := self.store.fire(stimulus_id)) is None:
            raise ReflexError(
                f"no recent fire has the id {stimulus_id!r:.60}; see 'cns reflex review --recent'"
            )
        self.learn([lesson := Lesson(fire.reflex, fire.text, counter=True)])
        return lesson

    def close(self) -> None:
        self.store.close()

    def __getitem__(self, name: str) -> Reflex:
        if name not in self._known:
            raise ReflexError(f"there is no reflex {name!r:.110}{did_you_mean(name, self._known)}")
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._known

    def __iter__(self) -> Iterator[Reflex]:
        return iter(list(self._known.values()))

    def __len__(self) -> int:
        return len(self._known)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _load(self) -> None:
        for entry in self.store.entries():
            self._matcher.lists.add(entry.list, entry.spoken, entry.value)
        for reflex in self:
            self._matcher.set_acting(reflex.name, bool(reflex.action))
        missing = []
        for name, text, vector, slots in self.store.examples(self.embedder.name):
            if vector is None:
                missing.append((name, text, slots))
            else:
                self._matcher.add(name, text, vector, slots=slots)
        for start in range(0, len(missing), _CACHED_AT_ONCE):
            made = []
            for name, text, slots in missing[start : start + _CACHED_AT_ONCE]:
                try:
                    vector = self._vector(text)
                except ReflexError as error:  # it suited the embedder that it was taught with
                    log.warning("an example of %r is left out: %s", name, error)
                    continue
                made.append((text, vector))
                self._matcher.add(name, text, vector, slots=slots)
            if not self.store.read_only:
                self.store.cache(self.embedder.name, made)
        for name, text in self.store.rejections():
            self._matcher.reject(name, text)

    def _complete(self, found: Match) -> Match:
        """Novel if the reply needs a slot that only the reflex's other examples give."""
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
                self._matcher.set_acting(name, bool(reflex.action))
            elif self._known.pop(name, None):
                self._matcher.remove(name)

    def _unused(self, name: str) -> str:
        candidates = (f"{name}-{number}" if number > 1 else name for number in count(1))
        return next(candidate for candidate in candidates if candidate not in self._known)
