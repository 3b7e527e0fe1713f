"""Decides which reflex a stimulus means, and how surely. It keeps nothing on disk and needs no bus.

A reflex that acts fires only if an example accounts for the stimulus (`guard.actions`). Any other also fires
for what is merely near in meaning (`recall`).
"""

import logging
import re
from collections.abc import Collection, Container, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, lru_cache, partial

from cns_bridge.contracts.reflex import SIMILAR_FROM, MatchType
from cns_bridge.contracts.slots import Slots
from cns_bridge.pincher.asking.learning import why_not_learnt
from cns_bridge.pincher.asking.offers import Offering
from cns_bridge.pincher.asking.words import ARTICLES
from cns_bridge.pincher.embedders import Embedder, TooLongError
from cns_bridge.pincher.guard.actions.examples import Example, example_of
from cns_bridge.pincher.guard.actions.hearing import Hearing, Verdict
from cns_bridge.pincher.guard.actions.synonyms import Synonyms
from cns_bridge.pincher.index import Candidate, Evidence, cosine
from cns_bridge.pincher.language.requests import other_times
from cns_bridge.pincher.language.sentence import Sentence
from cns_bridge.pincher.language.words import split
from cns_bridge.pincher.offer import Offer
from cns_bridge.pincher.recall import Recall, unfitting
from cns_bridge.pincher.records import Match, cause_of, novel, phrase_key
from cns_bridge.pincher.stock import Stock, check_length
from cns_bridge.pincher.templates.syntax import Template, parse
from cns_bridge.protocol.text import one_line

log = logging.getLogger(__name__)

# Of a stimulus that has an example's very words, with other courtesies. Each liberty takes from it.
_SAME_WORDS = 0.97
_NEAREST_TRIED = 3
_CLAUSE_END = re.compile(r"\b(?:and|then|but)\b|[,;.!?](?!\d)", re.IGNORECASE)
_MOST_CLAUSES = 8
_MOST_ARTICLE_LETTERS = 12
# From this cosine with a request, a word by itself is about the same thing, as "espresso" is for "make coffee".
_ABOUT_IT = 0.5


def _fires(reflex: str, confidence: float, reason: str, slots: Slots) -> Match:
    return Match(reflex, confidence, MatchType.from_confidence(confidence), reason, reflex, dict(slots))


def _without_articles(text: str) -> list[str]:
    return [word for word in text.split() if word not in ARTICLES]


class Matcher(Stock):
    """Not for use from two threads at once, except for `vector`."""

    def __init__(self, embedder: Embedder, *, language: str = "en") -> None:
        super().__init__(embedder, language=language)
        self._synonyms = Synonyms(embedder)
        # A stimulus that does not fire is looked at again for an offer, and should be embedded only once.
        self._recent_vector = lru_cache(maxsize=1)(self.vector)

    def match(self, text: str, among: Container[str] | None = None) -> Match:
        """The verdict on a stimulus. `among` limits the reflexes that may be chosen.

        One whose analysis fails is novel.
        """
        try:
            check_length(text)
            if not (key := phrase_key(text)):
                return novel("the stimulus is blank")
            if taught := self._taught_to(key, text, among):
                return _fires(taught[0], 1.0, "a taught phrase", self._fixed.get(taught, {}))
            found = self._search(heard := self._hearing(text))
            if found.reflex and not found.taught and (untimely := self._untimely(heard, found.reflex)):
                return novel(untimely, found.reflex)
            if found.reflex and (swallowed := self._second_command(text, found)):
                return novel(swallowed, found.reflex)
        except TooLongError as error:
            return novel(str(error))
        except Exception as error:
            log.exception("the stimulus %.200r could not be analysed", text)
            return novel(f"it could not be analysed ({cause_of(error)})")
        # The others still compete: a stimulus that means one of them must not fall to the next best.
        if found.reflex and among is not None and found.reflex not in among:
            return novel(f"the nearest reflex, {found.reflex}, is not among those asked for", found.reflex)
        return found

    def offers(self, text: str) -> list[Offer]:
        """What a stimulus that does not fire most likely asks for: nothing, one thing, or two that are close."""
        if not (self._worded and phrase_key(text)):
            return []
        try:
            check_length(text)
            heard = self._hearing(text)
            verdict = heard.fit() or heard.paraphrase()
            if verdict and verdict.is_doubtful and self._countered(heard, verdict):
                return []
            countered = partial(self._nearer_counter, heard)
            offering = Offering(
                heard, self._index, self.embedder, self._worded, self._fixed, self._acting, countered
            )
            offers = offering.offers(verdict if verdict and verdict.is_doubtful else None)
            # A yes to one of two commands would lose the other unnoticed.
            clauses = _CLAUSE_END.split(text) if offers else []
            is_one = all(reflex == offers[0].reflex for _, reflex in self._commands(clauses, text))
            if not is_one or any(self._untimely(heard, offer.reflex) for offer in offers):
                return []
            return [self._fullest(offer) for offer in offers]
        except TooLongError:
            return []
        except Exception:
            log.exception("the stimulus %.200r could not be analysed", text)
            return []

    def why_not_learnt(self, text: str, offer: Offer) -> str:
        """Why a wording that got a yes to the offer must not become an example, or nothing."""
        reflex, request = offer.reflex, self.vector(offer.text)
        alike = (
            one for one in self.texts(reflex) if self._fixed.get((reflex, one), offer.slots) == offer.slots
        )
        examples = (example.utterance for one in alike if (example := self._worded.get(reflex, one)))
        listed = self.lists.mentions(text, {"@duration", *(f"@list {name}" for name in self.lists.spoken)})
        return why_not_learnt(
            text, listed, offer, examples, lambda word: cosine(self.vector(word), request) >= _ABOUT_IT
        )

    def relied_on(self, reflex: str, text: str, suspects: Collection[str]) -> list[str]:
        """Those of the reflex's plain examples `suspects` that are this text, or without which it would not fire."""
        key = phrase_key(text)
        same = [one for one in suspects if (reflex, one) in self._taught.get(key, ())]
        if same or not suspects or (found := self.match(text)).reflex != reflex or found.taught:
            return same
        if reflex not in self._acting:
            return [one for one in self._index.nearest_texts(reflex, self.vector(text), 1) if one in suspects]
        examples = [example for one in suspects if (example := self._worded.get(reflex, one))]
        for example in examples:
            self._worded.discard(reflex, example.text)
        try:
            if self.match(text).reflex == reflex:
                return []
            return [example.text for example in examples if self._fires_with(example, text)]
        finally:
            for example in examples:
                self._worded.add(reflex, example.text, example.template)

    def _fires_with(self, example: Example, text: str) -> bool:
        self._worded.add(example.reflex, example.text, example.template)
        fires = self.match(text).reflex == example.reflex
        self._worded.discard(example.reflex, example.text)
        return fires

    def nearest(self, text: str, count: int) -> list[tuple[str, str, str]]:
        """Up to `count` reflexes, the nearest first, each with its nearest example and the verdict on it."""
        try:
            return self._nearest(text, count)
        except TooLongError:
            return []
        except Exception:
            log.exception("the stimulus %.200r could not be analysed", text)
            return []

    def _nearest(self, text: str, count: int) -> list[tuple[str, str, str]]:
        vector = self.vector(text)
        heard = Hearing(text, self._worded, self.lists, lambda: vector)
        verdict, recall, found = self.match(text), self._recall(heard), dict[str, tuple[str, str, str]]()
        while len(found) < count and (seen := self._index.best(vector, found)):
            if (name := seen.reflex) == verdict.nearest:
                reason: str | None = verdict.reason
            elif name in self._acting:
                reason = miss.objection if (miss := heard.guess(self._near(name, heard), None)) else None
            else:
                reason = recall.objection(text, recall.examples(name))
            found[name] = (
                name,
                self._index.nearest_texts(name, vector, 1)[0],
                reason or "it does not fit well enough",
            )
        return list(found.values())

    def _hearing(self, text: str) -> Hearing:
        return Hearing(text, self._worded, self.lists, cache(partial(self._recent_vector, text)))

    def _untimely(self, heard: Hearing, reflex: str) -> str:
        """A reflex that reads has only the present value, unless its examples speak of that other time too."""
        if reflex not in self._reading or not (times := other_times(heard.text, heard.listed)):
            return ""
        for text in self._index.nearest_texts(reflex, heard.vector(), _NEAREST_TRIED):
            example = self._worded.get(reflex, text)
            times -= other_times(example.template.spoken(heard.wording(example)) if example else text)
        return (
            f"it asks about another time ({', '.join(sorted(times))}), and {reflex} reads the present"
            if times
            else ""
        )

    def _fullest(self, offer: Offer) -> Offer:
        """In the wording that has its optional articles: "turn on the fan" for "turn on fan"."""
        reflex, own = offer.reflex, offer.example.settled()
        words, fixed = _without_articles(own), self._fixed.get((reflex, own))
        fuller = (
            text
            for text in self._index.texts(reflex)
            if 0 < len(text) - len(own) <= _MOST_ARTICLE_LETTERS
            and len(text.split()) > len(own.split())
            and _without_articles(text) == words
            and self._fixed.get((reflex, text)) == fixed
        )
        fullest = max(fuller, key=len, default=None)
        return replace(offer, example=parse(fullest, self.lists)) if fullest else offer

    def _second_command(self, text: str, found: Match) -> str:
        """Free text and a match by meaning take any words, so a command among them would be lost unnoticed."""
        if not self._acting:
            return ""
        if found.reflex in self._acting or found.taught:
            written = (value for value in found.slots.values() if isinstance(value, str) and value in text)
            clauses = [clause for value in written for clause in _CLAUSE_END.split(value)[1:]]
        else:
            clauses = _CLAUSE_END.split(text)
        for clause, reflex in self._commands(clauses, text):
            return f'"{one_line(clause)}" could be a command of its own, for {reflex}'
        return ""

    def _commands(self, clauses: list[str], text: str) -> Iterator[tuple[str, str]]:
        """Each clause of the text that by itself fits a reflex that acts, with that reflex."""
        for clause in [one.strip() for one in clauses if one.strip() not in ("", text)][:_MOST_CLAUSES]:
            heard = self._hearing(clause)
            verdict = heard.fit() or heard.paraphrase()
            fits = verdict and (verdict.is_doubtful or not verdict.objection)
            if verdict and fits and verdict.example.reflex in self._acting:
                yield clause, verdict.example.reflex

    def _taught_to(self, key: str, text: str, among: Container[str] | None) -> tuple[str, str] | None:
        """The example that is this very text, or else one with its key. The latest lesson wins."""
        pairs = [
            (reflex, phrase)
            for reflex, phrase in self._taught.get(key, ())
            if (among is None or reflex in among)
            and key not in self._counters.get(reflex, ())
            and not (reflex in self._acting and self._only_asks(text, self._worded.get(reflex, phrase)))
        ]
        return max(reversed(pairs), key=lambda pair: pair[1] == text) if pairs else None

    @staticmethod
    def _only_asks(text: str, example: Example | None) -> bool:
        """Whether a question mark makes another kind of utterance of the example's words."""
        if example is None or "?" not in text:
            return False
        return example_of("", text, Template((text,))).utterance.kind != example.utterance.kind

    def _search(self, heard: Hearing) -> Match:
        verdict = (heard.fit() or heard.paraphrase()) if self._worded else None
        if verdict and (verdict.cost is None or len(self._worded) == len(self._index)):
            return self._accounted(heard, verdict)
        if (seen := self._index.best(heard.vector())) is None:
            return novel("no reflex has been taught")
        if verdict and not self._is_as_near(heard, seen.reflex, verdict):
            return self._accounted(heard, verdict)
        recall = self._recall(heard)
        if seen.reflex not in self._acting:
            if respelt := self._respelt(heard, seen.reflex):
                return self._accounted(heard, respelt)
            seen, confidence, reason = recall.verdict(seen)
            if seen.reflex not in self._acting:
                if confidence < SIMILAR_FROM:
                    return novel(reason, seen.reflex, confidence)
                return self._recalled(heard, seen, confidence, reason)
        verdict = heard.guess(self._near(seen.reflex, heard), self._synonyms)
        if verdict is None or (verdict.is_remote and recall.is_unrelated(seen)):
            return novel(unfitting(seen.reflex), seen.reflex)
        return self._accounted(heard, verdict)

    def _respelt(self, heard: Hearing, reflex: str) -> Verdict | None:
        """The nearest plain example of a reflex that does not act, if the stimulus only spells it otherwise."""
        (text,) = self._index.nearest_texts(reflex, heard.vector(), 1)
        template, language = parse(text, self.lists), self.lists.language
        if template.slots or Sentence(template.spoken(), language).spelling != heard.sentence.spelling:
            return None
        return Verdict(example_of(reflex, text, template, language), {}, 0.0)

    def _is_as_near(self, heard: Hearing, reflex: str, verdict: Verdict) -> bool:
        """Whether a plain example of a reflex that does not act has the stimulus's words as closely."""
        (text,) = self._index.nearest_texts(reflex, heard.vector(), 1)
        if self._worded.get(reflex, text):
            return False
        distance = heard.distance(example_of(reflex, text, parse(text, self.lists), self.lists.language))
        return distance is not None and distance <= (verdict.cost or 0)

    def _accounted(self, heard: Hearing, verdict: Verdict) -> Match:
        example, reflex = verdict.example, verdict.example.reflex
        fits = verdict.is_doubtful or not verdict.objection
        if objection := (fits and self._countered(heard, verdict)) or verdict.objection:
            return novel(objection, reflex)
        slots = verdict.slots or self._fixed.get((reflex, example.text), {})
        if verdict.cost is None:
            return _fires(reflex, 1.0, f'it fits the template "{one_line(example.text)}"', slots)
        if reflex in self._acting and (mismatch := heard.amount_mismatch(example.template)):
            return novel(f'{mismatch}, for the taught "{one_line(example.text)}"', reflex)
        if (confidence := round(_SAME_WORDS - verdict.cost, 3)) < SIMILAR_FROM:
            return novel(unfitting(reflex), reflex, max(confidence, 0))
        return _fires(reflex, confidence, f'close to "{one_line(example.text)}"', slots)

    def _recalled(self, heard: Hearing, seen: Evidence, confidence: float, reason: str) -> Match:
        """For a reflex that does not act, a value anywhere in the stimulus fills a slot."""
        reflex = seen.reflex
        if counter := self._nearer_counter(heard, seen):
            return novel(_rejected(counter), reflex)
        if not (self._worded.wanted or self._fixed):
            return _fires(reflex, confidence, reason, {})
        texts = self._index.nearest_texts(reflex, heard.vector(), _NEAREST_TRIED)
        filled = [heard.loosely(example) for text in texts if (example := self._worded.get(reflex, text))]
        choices = [one.slots for one in filled if not one.objection]
        choices += (
            self._fixed.get((reflex, text), {}) for text in texts if not self._worded.get(reflex, text)
        )
        return (
            _fires(reflex, confidence, reason, choices[0]) if choices else novel(filled[0].objection, reflex)
        )

    def _nearer_counter(self, heard: Hearing, seen: Evidence | Candidate) -> Example | None:
        """A counter-example that is nearer in meaning than any example is."""
        for key, (counter, vector) in self._counters.get(seen.reflex, {}).items():
            if key == phrase_key(heard.text) or (vector and cosine(vector, heard.vector()) >= seen.nearest):
                return counter
        return None

    def _countered(self, heard: Hearing, verdict: Verdict) -> str:
        """Nearness is counted in words. Where that is a tie or a guess, the embedder decides.

        A rewording that was rejected never stops the words that were taught, whatever courtesies they have.
        """
        example, cost = verdict.example, verdict.cost or 0.0
        for key, (counter, vector) in self._counters.get(example.reflex, {}).items():
            if key == phrase_key(heard.text):
                return _rejected(counter)
            if verdict.cost is None:
                continue
            taught = [example, *self._near(example.reflex, heard)]  # the verdict's may be one of a tie
            if any(_is_worded_as_taught(heard, one, counter) for one in taught):
                continue
            distance = heard.distance(counter)
            if distance is not None and distance < cost:
                return _rejected(counter)
            if distance is not None and distance == cost and example.slots:
                return _rejected(counter)
            if vector and (distance == cost or verdict.is_guess):
                own = self._index.vector_of(example.reflex, example.text)
                if cosine(vector, heard.vector()) >= cosine(own, heard.vector()):
                    return _rejected(counter)
        return ""

    def _near(self, reflex: str, heard: Hearing) -> list[Example]:
        texts = self._index.nearest_texts(reflex, heard.vector(), _NEAREST_TRIED)
        return [example for text in texts if (example := self._worded.get(reflex, text))]

    def _recall(self, heard: Hearing) -> Recall:
        def worded(reflex: str, text: str) -> str:
            if "{" not in text:
                return text
            example = self._worded.get(reflex, text)
            return (
                example.template.spoken(heard.wording(example))
                if example
                else parse(text, self.lists).spoken()
            )

        return Recall(self._index, self.embedder.kind, heard.text, heard.vector(), worded)


def _is_worded_as_taught(heard: Hearing, example: Example, counter: Example) -> bool:
    """Whether the stimulus has the example's words in a row, and is no more like the counter-example."""
    said = heard.phrase.words
    taught, rejected = split(example.template.spoken(heard.wording(example))).words, split(counter.text).words
    if taught == rejected or f" {' '.join(taught)} " not in f" {' '.join(said)} ":
        return False
    return SequenceMatcher(None, said, taught).ratio() >= SequenceMatcher(None, said, rejected).ratio()


def _rejected(counter: Example) -> str:
    return f'it is nearer to "{one_line(counter.text)}", which was rejected for {counter.reflex}'
