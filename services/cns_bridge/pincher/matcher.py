"""Decides which reflex a stimulus means, and how surely. It keeps nothing on disk and needs no bus."""

import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field

from cns_bridge.contracts.reflex import EXACT_FROM, SIMILAR_FROM, MatchType
from cns_bridge.contracts.slots import Slots
from cns_bridge.pincher import calibration
from cns_bridge.pincher.embedders import Embedder, TooLongError
from cns_bridge.pincher.guard import contradiction
from cns_bridge.pincher.index import Evidence, Index, quantise
from cns_bridge.pincher.substitution import swaps_a_word
from cns_bridge.protocol.text import one_line

MAX_CHARACTERS = 1000
_GUARD_FIRST, _GUARD_EXAMPLES = 4, 16
# Twins are reflexes that embed alike and differ in what the guard sees, such as "lights on" and "lights off".
_MOST_TWINS = 4
_TWIN_GAP = 0.15
_TIE_GAP = 0.05
# A confidence of 1 is kept for a phrase that was taught.
_MOST_UNTAUGHT = 0.999


@dataclass(frozen=True)
class Match:
    """`reflex` is the one to fire, so it is None for a novel stimulus. `nearest` is the best one regardless."""

    reflex: str | None
    confidence: float
    match: MatchType
    reason: str
    nearest: str | None = None
    slots: Slots = field(default_factory=dict, hash=False)

    @property
    def taught(self) -> bool:
        """Whether the stimulus is a taught phrase, or a taught template with its slots filled."""
        return self.confidence == 1


def phrase_key(text: str) -> str:
    """What two texts share if they differ only in case, spacing or closing punctuation."""
    folded = " ".join(unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'").split())
    return folded.rstrip(".!?\u3002 ") or folded


def _novel(reason: str, nearest: str | None = None, confidence: float = 0.0) -> Match:
    return Match(None, confidence, MatchType.NOVEL, reason, nearest)


def _unfitting(nearest: str) -> str:
    return f"no reflex fits well enough; the nearest is {nearest}"


def _objection(text: str, examples: list[str]) -> str | None:
    """The nearest few examples may object, and the rest may then show that the stimulus's form was taught.

    Reading all of them for every stimulus would take as long as embedding it.
    """
    reason = contradiction(text, examples[:_GUARD_FIRST])
    return contradiction(text, examples) if reason and len(examples) > _GUARD_FIRST else reason


def _check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise TooLongError(
            f"the text is too long: {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}"
        )


class Matcher:
    """Not for use from two threads at once, except for `vector`."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._index = Index(embedder.width)
        # For each phrase key, the (reflex, text) pairs that have it, oldest first.
        self._taught: dict[str, list[tuple[str, str]]] = {}
        self._rejected: dict[str, set[str]] = {}

    def __len__(self) -> int:
        """The number of examples."""
        return len(self._index)

    def vector(self, text: str) -> bytes:
        """The text's vector, which may be kept under `embedder.name`. Raises TooLongError, a ValueError."""
        _check_length(text)
        return quantise(self.embedder.embed(text))

    def add(self, reflex: str, text: str, vector: bytes | None = None) -> None:
        """Teaches an example, and lifts an earlier rejection of it."""
        if not (key := phrase_key(text)):
            raise ValueError("an example cannot be blank")
        self._index.add(reflex, text, self.vector(text) if vector is None else vector)
        self._taught[key] = [
            *(pair for pair in self._taught.get(key, ()) if pair != (reflex, text)),
            (reflex, text),
        ]
        if reflex in self._rejected:
            self._rejected[reflex].discard(key)

    def discard(self, reflex: str, text: str) -> None:
        """Forgets one example, if it was taught."""
        self._index.discard(reflex, text)
        key = phrase_key(text)
        if others := [pair for pair in self._taught.pop(key, ()) if pair != (reflex, text)]:
            self._taught[key] = others

    def remove(self, reflex: str) -> None:
        """Forgets a reflex's examples and rejections."""
        for text in self._index.texts(reflex):
            self.discard(reflex, text)
        self._rejected.pop(reflex, None)

    def reject(self, reflex: str, text: str) -> None:
        """The text no longer fires this reflex, unless it is taught to it afterwards."""
        self._rejected.setdefault(reflex, set()).add(phrase_key(text))

    def match(self, text: str, among: Container[str] | None = None) -> Match:
        """The verdict on a stimulus. `among` limits the reflexes that may be chosen."""
        try:
            _check_length(text)
            if not (key := phrase_key(text)):
                return _novel("the stimulus is blank")
            if (taught := self._taught_to(key, text, among)) is not None:
                return Match(taught, 1.0, MatchType.EXACT, "a taught phrase", taught)
            return self._search(key, text, self.vector(text), among)
        except TooLongError as error:
            return _novel(str(error))

    def nearest(self, text: str, count: int) -> list[tuple[str, str, str]]:
        """Up to `count` reflexes, the nearest first, each with its nearest example and the verdict on it."""
        try:
            vector = self.vector(text)
        except TooLongError:
            return []
        verdict, found = self.match(text), dict[str, tuple[str, str, str]]()
        while len(found) < count and (seen := self._index.best(vector, found)):
            examples = self._examples(seen.reflex, vector)
            reason = verdict.reason if seen.reflex == verdict.nearest else _objection(text, examples)
            found[seen.reflex] = seen.reflex, examples[0], reason or "it does not fit well enough"
        return list(found.values())

    def _taught_to(self, key: str, text: str, among: Container[str] | None) -> str | None:
        """The reflex that was taught this very text, or else one with its key. The latest lesson wins."""
        pairs = [
            (reflex, phrase)
            for reflex, phrase in self._taught.get(key, ())
            if (among is None or reflex in among) and key not in self._rejected.get(reflex, ())
        ]
        return max(reversed(pairs), key=lambda pair: pair[1] == text)[0] if pairs else None

    def _search(self, key: str, text: str, vector: bytes, among: Container[str] | None) -> Match:
        if (seen := self._index.best(vector)) is None:
            return _novel("no reflex has been taught")
        examples = self._examples(seen.reflex, vector)
        objection = _objection(text, examples)
        ruled_out: list[str] = []
        if objection is not None:
            if (twin := self._agreeing_twin(text, vector, seen, ruled_out)) is None:
                # The guard's reason would mislead if the stimulus is about something else altogether.
                unrelated = self._confidence(seen._replace(rival=0.0)) < SIMILAR_FROM / 2
                return _novel(_unfitting(seen.reflex) if unrelated else objection, seen.reflex)
            seen, examples = twin, self._examples(twin.reflex, vector)
        reflex = seen.reflex
        # The others still compete: a stimulus that means one of them must not fall to the next best.
        if among is not None and reflex not in among:
            return _novel(f"the nearest reflex, {reflex}, is not among those asked for", reflex)
        if key in self._rejected.get(reflex, ()):
            return _novel(f"it was rejected for {reflex} in a review", reflex)
        confidence = self._confidence_among_twins(text, vector, seen, examples[0], ruled_out)
        if seen.nearest < calibration.NEAR_COPY and swaps_a_word(text, examples):
            confidence = calibration.doubted(confidence)
        if confidence < SIMILAR_FROM:
            return _novel(_unfitting(reflex), reflex, confidence)
        reason = f'close to "{one_line(examples[0])}"'
        return Match(reflex, confidence, MatchType.from_confidence(confidence), reason, reflex)

    def _agreeing_twin(
        self, text: str, vector: bytes, best: Evidence, ruled_out: list[str]
    ) -> Evidence | None:
        """A reflex that ties with the contradicted `best`, has a nearer example, and passes the guard."""
        seen = best
        while len(ruled_out) < _MOST_TWINS and seen.runner_up and best.score - seen.rival <= _TIE_GAP:
            ruled_out.append(seen.reflex)
            seen = self._index.best(vector, ruled_out) or seen
            if _objection(text, self._examples(seen.reflex, vector)) is None:
                return seen if seen.nearest >= best.nearest else None
        return None

    def _confidence_among_twins(
        self, text: str, vector: bytes, seen: Evidence, example: str, ruled_out: list[str]
    ) -> float:
        """A close runner-up casts no doubt if it contradicts both the stimulus and the best `example`."""
        while self._confidence(seen) < EXACT_FROM and len(ruled_out) < _MOST_TWINS:
            if seen.runner_up is None or seen.score - seen.rival > _TWIN_GAP:
                break
            theirs = self._examples(seen.runner_up, vector)
            if _objection(text, theirs) is None or _objection(example, theirs) is None:
                break
            ruled_out.append(seen.runner_up)
            seen = self._index.best(vector, ruled_out) or seen
        return self._confidence(seen)

    def _confidence(self, seen: Evidence) -> float:
        return min(round(calibration.confidence(self.embedder.kind, seen), 3), _MOST_UNTAUGHT)

    def _examples(self, reflex: str, vector: bytes) -> list[str]:
        return self._index.nearest_texts(reflex, vector, _GUARD_EXAMPLES)
