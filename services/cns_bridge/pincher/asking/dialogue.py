"""Each thread's open question and last deed, and what a stimulus means in their light. The time is handed in.

A question runs nothing. Only a later stimulus can, from the same sensor in the same thread, and it closes the
question whatever it says. All of this lies in memory, so a restart drops every question.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cns_bridge.contracts.reflex import SIMILAR_FROM, MatchType
from cns_bridge.pincher.asking import answers
from cns_bridge.pincher.asking.follow_ups import Completion, complete, leans_on_a_pronoun
from cns_bridge.pincher.language.requests import why_not_a_request
from cns_bridge.pincher.language.words import split
from cns_bridge.pincher.offer import Offer
from cns_bridge.pincher.records import LONGEST, Match, Reflex, novel
from cns_bridge.pincher.reflexes import Reflexes
from cns_bridge.pincher.templates.syntax import Template

ANSWER_WITHIN, FOLLOW_WITHIN, TURNS_KEPT_FOR = 30.0, 60.0, 300.0
MOST_THREADS, MOST_TURNS = 64, 6  # of each sensor, and of each thread
# What a speaker agreed to, or left to be understood, is no surer than the weakest match that fires.
AGREED = SIMILAR_FROM
_MOST_QUESTIONS = 5  # about one request
# The times of two processes may disagree by this much.
_JITTER = 0.05


class Turn(NamedTuple):
    asked: str
    answered: str


@dataclass(frozen=True)
class Question:
    """About the request `text`, which `stands_alone` unless it was a follow-up.

    `reserve` is offered next, after a no. `effects` are what the offers' reflexes did when it was first asked.
    """

    text: str
    found: Match
    offers: tuple[Offer, ...]
    effects: dict[str, tuple[str | None, str | None]]
    stands_alone: bool = True
    reserve: tuple[Offer, ...] = ()
    count: int = 1

    @property
    def say(self) -> str:
        return answers.question(self.offers)

    @property
    def wants_value(self) -> bool:
        return len(self.offers) == 1 and bool(self.offers[0].missing)


@dataclass(frozen=True)
class Move:
    """What is to be done about the request `text`: ask the `question`, else fire or pass on as `found` says.

    `whole` is the request with all that it left unsaid. `accepted` is an offer that this wording by itself got
    a yes to, and `refused` are those that it got a no to. `is_direct` says that `found` is its own match.
    """

    text: str
    found: Match
    question: Question | None = None
    whole: str = ""
    accepted: Offer | None = None
    refused: tuple[Offer, ...] = ()
    is_direct: bool = False


@dataclass
class _Deed:
    text: str
    found: Match
    time: float
    is_certain: bool


@dataclass
class _Thread:
    time: float = 0.0
    question: Question | None = None
    last: _Deed | None = None
    turns: deque[Turn] = field(default_factory=lambda: deque(maxlen=MOST_TURNS))


def _agreed(offer: Offer, reason: str) -> Match:
    return Match(offer.reflex, AGREED, MatchType.SIMILAR, reason, offer.reflex, dict(offer.slots))


def _effect(reflex: Reflex) -> tuple[str | None, str | None]:
    return reflex.action, reflex.reply


class Threads:
    """A thread's name is its sensor's own. Past MOST_THREADS, a sensor loses the one that was quiet longest."""

    def __init__(self) -> None:
        self._of: dict[str, dict[str, _Thread]] = {}

    def get(self, sensor: str, name: str, now: float) -> _Thread:
        for other, threads in list(self._of.items()):
            if now - next(reversed(threads.values())).time > TURNS_KEPT_FOR:
                del self._of[other]
        threads = self._of.setdefault(sensor, {})
        thread = threads.pop(name, None)
        if thread is None or now - thread.time > TURNS_KEPT_FOR:
            thread = _Thread(now)
        threads[name] = thread
        if len(threads) > MOST_THREADS:
            del threads[next(iter(threads))]
        return thread


class Dialogue:
    """One stimulus in one thread: `hear` it, carry out the move, and then say what came of it.

    `may_run` says whether a match would fire for this sensor. Nothing else is offered.
    """

    def __init__(
        self, reflexes: Reflexes, thread: _Thread, may_run: Callable[[Match], bool], now: float
    ) -> None:
        self._reflexes, self._thread, self._may_run, self._now = reflexes, thread, may_run, now
        self._text = ""

    def hear(self, text: str, waited: float = 0.0) -> Move:
        """`waited` is how long ago it was said. What was said before a question is no answer to it."""
        thread, self._text = self._thread, text
        question, thread.question = thread.question, None
        delay = self._now - waited - thread.time
        thread.time = self._now
        is_open = question and -_JITTER <= delay <= ANSWER_WITHIN and self._is_unchanged(question)
        if question and is_open and len(text) <= LONGEST["text"] and (move := self._answer(question, text)):
            return move
        found = self._reflexes.match(text)
        if found.reflex or len(text) > LONGEST["text"] or answers.is_yes(text) or answers.is_no(text):
            return Move(text, found, whole=text, is_direct=True)
        return self._follow_up(text, found) or self._ask(text, found, self._reflexes.offers(text))

    def asked(self, question: Question) -> None:
        self._thread.question = question
        self._add_turn(question.say)

    def done(self, move: Move, result: str, *, is_certain: bool = True) -> None:
        """The move fired or replied. It is not certain if it has yet to be confirmed."""
        self._thread.last = _Deed(move.whole, move.found, self._now, is_certain)
        self._add_turn(result)

    def not_done(self) -> None:
        """Something else was spoken of, which "it" may mean from now on."""
        if self._thread.last:
            self._thread.last.is_certain = False

    def take_turns(self, move: Move) -> list[Turn]:
        """The turns that whoever gets the stimulus has not had yet, oldest first."""
        if move.text != self._text:  # the request is passed on in place of the no to it
            self._add_turn("(passed on)")
        turns = list(self._thread.turns)
        self._thread.turns.clear()
        return turns

    def _add_turn(self, answered: str) -> None:
        self._thread.turns.append(Turn(self._text[: LONGEST["text"]], answered[: LONGEST["text"]]))

    def _is_unchanged(self, question: Question) -> bool:
        reflexes = self._reflexes
        return all(
            name in reflexes and _effect(reflexes[name]) == effect
            for name, effect in question.effects.items()
        )

    def _ask(self, text: str, found: Match, offers: Sequence[Offer], *, stands_alone: bool = True) -> Move:
        # If the likeliest may not run, the next is no better a guess for that.
        if not offers or not self._may_run(_agreed(offers[0], "")):
            return Move(text, found)
        allowed = tuple(offer for offer in offers if self._may_run(_agreed(offer, "")))
        effects = {offer.reflex: _effect(self._reflexes[offer.reflex]) for offer in allowed}
        return self._put(Question(text, found, allowed, effects, stands_alone))

    def _ask_again(self, question: Question, offer: Offer, reserve: tuple[Offer, ...] = ()) -> Move:
        if question.count >= _MOST_QUESTIONS:
            return Move(question.text, novel("the answers did not settle what was meant", offer.reflex))
        return self._put(replace(question, offers=(offer,), reserve=reserve, count=question.count + 1))

    @staticmethod
    def _put(question: Question) -> Move:
        found = replace(question.found, nearest=question.offers[0].reflex)
        return Move(question.text, found, question)

    def _answer(self, question: Question, text: str) -> Move | None:
        """None if the text is no answer to the question."""
        first = question.offers[0]
        if question.wants_value and (move := self._value(question, text)):
            return move
        if answers.is_no(text):
            return self._no(question)
        if answers.is_yes(text):
            if len(question.offers) > 1:
                return self._ask_again(question, first, question.offers[1:])
            return self._ask_again(question, first) if first.missing else self._yes(question, first)
        if len(question.offers) > 1 and (chosen := answers.choice(text, question.offers)):
            return self._ask_again(question, chosen) if chosen.missing else self._yes(question, chosen)
        return None

    def _value(self, question: Question, text: str) -> Move | None:
        offer = question.offers[0]
        if (slot := offer.missing[0]).takes != "@text":
            filled = answers.with_answer(text, offer, self._reflexes.lists)
        elif (
            answers.is_no(text)
            or answers.is_yes(text)
            or self._reflexes.match(text).reflex
            or not text.strip()
        ):
            filled = None
        else:  # any words could be free text, so they are said back
            filled = replace(offer.with_value(slot.name, text.strip(), text.strip()), is_accounted_for=False)
        if filled is None:
            return None
        if filled.missing or not filled.is_accounted_for:
            return self._ask_again(question, filled, question.reserve)
        return Move(question.text, _agreed(filled, f'completed as "{filled.text}"'), whole=filled.text)

    def _yes(self, question: Question, offer: Offer) -> Move:
        found = _agreed(offer, f'a yes to "{answers.said_back(offer)}"')
        return Move(question.text, found, whole=offer.text, accepted=offer if question.stands_alone else None)

    def _no(self, question: Question) -> Move:
        refused = question.offers if question.stands_alone and not question.wants_value else ()
        if question.reserve:
            return replace(self._ask_again(question, question.reserve[0]), refused=refused)
        found = novel(f"the answer was no to: {question.say}", question.offers[0].reflex)
        return Move(question.text, found, refused=refused)

    def _follow_up(self, text: str, found: Match) -> Move | None:
        last = self._thread.last
        if last is None or self._now - last.time > FOLLOW_WITHIN:
            return None
        phrase = split(last.text)
        if (completion := complete(text, phrase, self._reflexes.mentions(phrase))) is None:
            return None
        meanings = self._meanings(text, completion, last)
        if not meanings and completion.is_fragment:  # by itself it could be taken for the opposite
            return Move(text, found)
        if not meanings:
            return None if completion.repeats else self._ask_about(completion.sentences[0], text, found)
        first = meanings[0]
        acts = not self._reflexes.only_answers(first.reflex)
        is_certain = last.is_certain and completion.is_plain and self._keeps_values(first, completion, last)
        if len(meanings) == 1 and (is_certain or not acts):
            return Move(text, _agreed(first, f'it follows on, as "{first.text}"'), whole=first.text)
        return self._ask(text, found, meanings[:2], stands_alone=False)

    def _ask_about(self, sentence: str, text: str, found: Match) -> Move | None:
        """For a text whose completed `sentence` does not fire. None if it is better judged as it was said."""
        if not leans_on_a_pronoun(text) and self._reflexes.offers(text):
            return None
        offers = [
            one
            for one in self._reflexes.offers(sentence)
            if not self._reflexes.was_rejected(one.reflex, text)
        ]
        return self._ask(text, found, offers, stands_alone=False)

    def _meanings(self, text: str, completion: Completion, last: _Deed) -> list[Offer]:
        """What the completed sentences would fire. Another value for the same reflex rules out the rest."""
        meanings: list[Offer] = []
        for sentence in completion.sentences:
            found = self._reflexes.match(sentence)
            if not found.reflex or self._reflexes.was_rejected(found.reflex, text):
                continue
            replies = self._reflexes.only_answers(found.reflex)
            if (
                not replies
                and completion.repeats
                and why_not_a_request(sentence) not in ("", why_not_a_request(last.text))
            ):
                continue
            is_again = found.reflex == last.found.reflex
            if (
                completion.repeats
                and replies
                and not (found.taught or (is_again and found.slots != last.found.slots))
            ):
                continue  # near in meaning only by the words of the last request
            offer = Offer(found.reflex, Template((sentence,)), found.slots, dict.fromkeys(found.slots, ""))
            if completion.repeats and is_again and found.slots.keys() == last.found.slots.keys() != set():
                return [offer]
            if all((one.reflex, one.slots) != (offer.reflex, offer.slots) for one in meanings):
                meanings.append(offer)
        return meanings

    def _keeps_values(self, offer: Offer, completion: Completion, last: _Deed) -> bool:
        """Whether it is about no more than the last deed was, and takes no free text on trust."""
        listed = {one.value for one in self._reflexes.mentions(split(offer.text))}
        if any(isinstance(value, str) and value not in listed for value in offer.slots.values()):
            return False
        before = [value for value in last.found.slots.values() if isinstance(value, str)]
        return completion.repeats or not before or any(value in offer.slots.values() for value in before)
