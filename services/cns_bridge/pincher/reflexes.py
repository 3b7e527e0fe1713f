"""Reflexes as their users have them: what a stimulus leads to, and learning from reviews and mistakes."""

import logging
import re
import time
from collections.abc import Iterable
from itertools import count, starmap, takewhile

from cns_bridge.contracts.chain import CommandChain
from cns_bridge.contracts.pulse import ReasoningPulse
from cns_bridge.contracts.reflex import MatchType, PincherHook, ReflexTrigger
from cns_bridge.contracts.slots import Signature, SlotKind, Slots
from cns_bridge.pincher import rows
from cns_bridge.pincher.evaluation import Evaluation, evaluate
from cns_bridge.pincher.experience import MOST_REFUSALS
from cns_bridge.pincher.language.words import Mention, Phrase
from cns_bridge.pincher.lessons import check_loads
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.offer import Offer
from cns_bridge.pincher.records import (
    Case,
    Lesson,
    Match,
    ReflexError,
    Review,
    checked,
    checked_slots,
    phrase_key,
)
from cns_bridge.pincher.repertoire import Repertoire
from cns_bridge.pincher.templates.syntax import escaped, escaped_braces
from cns_bridge.pincher.templates.values import Lists
from cns_bridge.protocol.ids import derived_id

log = logging.getLogger(__name__)

_REFUSALS_HEEDED = 2


def _refusal_key(text: str) -> str:
    return phrase_key(text).encode(errors="replace").decode()


class Reflexes(Repertoire):
    """Needs no bus. With a `path` it survives restarts. For one thread at a time."""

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

    def offers(self, text: str) -> list[Offer]:
        """What to ask the speaker of a stimulus that does not fire: nothing, one thing, or two that are close."""
        offers, key = self._matcher.offers(text), _refusal_key(text)
        # A counter-example that is set aside might be these very words.
        unchecked = {item.name for item in self.set_aside if item.kind is rows.COUNTERS}
        return list(
            takewhile(
                lambda offer: (
                    offer.reflex not in unchecked
                    and self._refusals.get((offer.reflex, key), 0) < _REFUSALS_HEEDED
                ),
                offers,
            )
        )

    def refuse(self, text: str, offers: Iterable[Offer]) -> None:
        """Counts a no to those offers. After the second, they are not made for this wording again."""
        for name in {offer.reflex for offer in offers}:
            pair = name, _refusal_key(text)
            times = self._refusals.pop(pair, 0) + 1
            self._refusals[pair] = times
            self.store.note_refusal(*pair, times)
            if len(self._refusals) > MOST_REFUSALS:
                del self._refusals[next(iter(self._refusals))]

    def lesson_from(self, text: str, offer: Offer) -> Lesson | None:
        """The example that a yes to the offer makes of the wording, unless it is not safe to learn."""
        if reason := self._matcher.why_not_learnt(text, offer):
            log.info("%.200r is not learnt for %s: %s", text, offer.reflex, reason)
            return None
        return Lesson(offer.reflex, escaped(text), slots=offer.slots, learnt=True)

    def was_rejected(self, reflex: str, text: str) -> bool:
        """Whether these very words are a counter-example of the reflex."""
        return self._matcher.was_rejected(reflex, text)

    def only_answers(self, name: str) -> bool:
        """Whether the reflex replies or reads, and so changes nothing."""
        return bool(self[name].reply) or self[name].reads(self._harmless)

    @property
    def lists(self) -> Lists:
        return self._matcher.lists

    def mentions(self, phrase: Phrase) -> list[Mention]:
        """The places in it that could fill a slot."""
        return self._matcher.mentions(phrase)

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
        names = Names(self._known)
        spelled = (
            one._replace(reflex=one.reflex and names.spelling(one.reflex)) for one in starmap(Case, cases)
        )
        return evaluate(self._matcher, spelled, self.offers)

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
        check_loads(Lesson(name, escaped(text)))
        known = self.store.owner(escaped(text))
        if (
            known is not None
            and known in self._known
            and (self[known].action, self[known].reply)
            == (
                lesson.action,
                lesson.reply and escaped_braces(lesson.reply),
            )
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
        if name in self or review.kind == "similar":
            reflex = self[name or review.reflex]
            keeps = reflex.name == review.reflex or (reflex.action and reflex.action == review.action)
            lesson = Lesson(reflex.name, text, slots=review.slots if keeps else {}, learnt=True)
        else:
            reply = review.reply and escaped_braces(review.reply)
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
        """Makes a stimulus that fired a counter-example of that reflex, and forgets the learnt wordings behind it."""
        return self.correct(stimulus_id)[0]

    def correct(self, stimulus_id: str) -> tuple[Lesson, list[str]]:
        """As `wrong`, and gives the wordings that were forgotten too. A reflex keeps its last example."""
        if (fire := self.store.fire(stimulus_id)) is None:
            raise ReflexError(
                f"no recent fire has the id {stimulus_id!r:.60}; see 'cns reflex review --recent'"
            )
        behind = self._matcher.relied_on(fire.reflex, fire.text, self.store.learnt(fire.reflex))
        if behind and (behind := behind[: self[fire.reflex].examples - 1]):
            self.forget(fire.reflex, *behind, counter=False)
        self.learn([lesson := Lesson(fire.reflex, fire.text, counter=True)])
        return lesson, behind

    def _unused(self, name: str) -> str:
        candidates = (f"{name}-{number}" if number > 1 else name for number in count(1))
        return next(candidate for candidate in candidates if candidate not in self)
