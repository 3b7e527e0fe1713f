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
from cns_bridge.contracts.slots import Signature
from cns_bridge.pincher.embedders import Embedder, load_embedder
from cns_bridge.pincher.evaluation import Evaluation, evaluate
from cns_bridge.pincher.matcher import Match, Matcher, phrase_key
from cns_bridge.pincher.records import Lesson, Reflex, ReflexError, Review, Taught, checked
from cns_bridge.pincher.store import Store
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

    def learn(self, lessons: Iterable[Lesson]) -> Taught:
        """Teaches all the lessons, or raises ReflexError and teaches none."""
        return finished(self.learning(list(lessons)))

    def learning(self, lessons: Sequence[Lesson]) -> Steps[Taught]:
        """`learn` in short steps, between which the caller may match but must change nothing."""
        if not lessons:
            raise ReflexError("there is nothing to teach; give at least one example")
        owners: dict[str, str | None] = {}
        vectors: dict[str, bytes] = {}
        wanted = {lesson.text: lesson.reflex for lesson in lessons}
        for text, name in wanted.items():
            if (owner := self.store.owner(text)) != name:
                owners[text], vectors[text] = owner, self._vector(text)
            yield
        growth = sum(owner is None for owner in owners.values())
        if growth and sum(reflex.examples for reflex in self) + growth > self._max_examples:
            raise ReflexError(f"there is no room for more examples (max_examples = {self._max_examples})")
        taught = self.store.teach(lessons, self.embedder.name, vectors.items())
        for text, owner in owners.items():
            if owner:
                self._matcher.discard(owner, text)
        self._refresh({lesson.reflex for lesson in lessons}.union(filter(None, owners.values())))
        for text, vector in vectors.items():
            self._matcher.add(wanted[text], text, vector)
            yield
        return taught

    def forget(self, name: str, *examples: str) -> int:
        """Removes those examples, or with none the whole reflex. Returns how many examples went."""
        had, texts = self[name].examples, sorted({checked("text", text) for text in examples})
        for text in texts:
            if self.store.owner(text) != name:
                raise ReflexError(f"{text!r:.80} is not an example of {name!r}; see 'cns reflex list NAME'")
        self.store.forget(name, texts or None)
        for text in texts:
            self._matcher.discard(name, text)
        self._refresh([name])
        return len(texts) or had

    def match(self, text: str) -> Match:
        """The best reflex, the confidence, the band and the reason. Fires nothing."""
        return self._matcher.match(text)

    def process(self, text: str) -> CommandChain | ReasoningPulse | str:
        """What the stimulus leads to: a chain to run, a reflex's reply, or a pulse if it is novel."""
        found = self.match(text)
        if found.reflex is None:
            return PincherHook.escalate(text, found.confidence)
        reflex = self[found.reflex]
        return (
            reflex.reply or ReflexTrigger(reflex.name, found.match, found.confidence, reflex.action).chain()
        )

    def lookup(self, question: str) -> tuple[Match, str | None]:
        """The best of the reflexes that only reply, and its text if the match is exact."""
        found = self._matcher.match(question, among={reflex.name for reflex in self if reflex.reply})
        return found, self[found.reflex].reply if found.reflex and found.match == MatchType.EXACT else None

    def nearest(self, text: str, count: int) -> list[dict[str, str | None]]:
        """The nearest reflexes, each with its action, its nearest example, and why it does not fire."""
        return [
            {"reflex": name, "action": self[name].action, "example": example, "reason": reason}
            for name, example, reason in self._matcher.nearest(text, count)
        ]

    def signature(self, action: str) -> Signature:
        """The slots that the examples give to an action."""
        return Signature()

    def evaluate(self, cases: Iterable[tuple[str, str | None]]) -> Evaluation:
        """A case is a text and the reflex that it should fire, or None if it should fire none."""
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
        )
        self.store.flag(review, self._max_reviews)

    def propose(self, text: str, reply: str | None, action: str | None = None, source: str = "") -> None:
        """Puts an answer up for review, unless the text leads to it already. An action wins over a reply."""
        text = checked("text", text)
        name = "-".join(re.findall(r"\w+", text.lower()))[:48].rstrip("-") or "answer"
        lesson = Lesson(name, text, action, None if action else reply or "")
        self._vector(lesson.text)  # what could not be confirmed is not proposed
        known = self.store.owner(lesson.text)
        if known and (self[known].action, self[known].reply) == (lesson.action, lesson.reply):
            return
        review_id = derived_id("proposal", phrase_key(text), lesson.action or "", lesson.reply or "")
        review = Review(
            review_id, "proposal", lesson.text, name, lesson.action, lesson.reply, None, source, time.time()
        )
        self.store.flag(review, self._max_reviews)

    def confirm(self, review_id: str, name: str | None = None) -> Lesson:
        """Makes the text an example: of `name`, else of the reflex that fired, else of a new one."""
        review = self.store.review(review_id)
        if name in self._known or review.kind == "similar":
            lesson = Lesson(self[name or review.reflex].name, review.text)
        else:
            lesson = Lesson(name or self._unused(review.reflex), review.text, review.action, review.reply)
        self.learn([lesson])
        return lesson

    def reject(self, review_id: str) -> Review:
        """The stimulus never fires that reflex again, or the proposal is not shown again."""
        review = self.store.review(review_id)
        if review.kind == "proposal":
            self.store.decline(review, self._max_reviews)
        else:
            self.store.reject(review.reflex, review.text)
            self._matcher.reject(review.reflex, review.text)
        return review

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
        missing = []
        for name, text, vector in self.store.examples(self.embedder.name):
            if vector is None:
                missing.append((name, text))
            else:
                self._matcher.add(name, text, vector)
        for start in range(0, len(missing), _CACHED_AT_ONCE):
            made = []
            for name, text in missing[start : start + _CACHED_AT_ONCE]:
                try:
                    vector = self._vector(text)
                except ReflexError as error:  # it suited the embedder that it was taught with
                    log.warning("an example of %r is left out: %s", name, error)
                    continue
                made.append((text, vector))
                self._matcher.add(name, text, vector)
            if not self.store.read_only:
                self.store.cache(self.embedder.name, made)
        for name, text in self.store.rejections():
            self._matcher.reject(name, text)

    def _vector(self, text: str) -> bytes:
        try:
            return self._matcher.vector(text)
        except ValueError as error:
            raise ReflexError(f"{text!r:.60} cannot be an example: {error}") from None

    def _refresh(self, names: Iterable[str]) -> None:
        for name in names:
            if reflex := self.store.reflex(name):
                self._known[name] = reflex
            elif self._known.pop(name, None):
                self._matcher.remove(name)

    def _unused(self, name: str) -> str:
        candidates = (f"{name}-{number}" if number > 1 else name for number in count(1))
        return next(candidate for candidate in candidates if candidate not in self._known)
