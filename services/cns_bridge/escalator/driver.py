"""Drives the ladder with packets. Nothing here waits: a call is a packet sent and a deadline noted."""

import time
from functools import partial

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.presence.online import is_online
from cns_bridge.client.connection import BusAgent
from cns_bridge.context.turns import Conversations, Turn
from cns_bridge.contracts.jobs import cancellation
from cns_bridge.errors import LimitError, PacketError
from cns_bridge.escalator import question as packets
from cns_bridge.escalator.actions import checked_slots
from cns_bridge.escalator.calls import Calls, Terms, turns_wanted
from cns_bridge.escalator.learning import LONGEST_PHRASE
from cns_bridge.escalator.meters import Meters
from cns_bridge.escalator.open_questions import DAY, Call, OpenQuestions
from cns_bridge.escalator.outcomes import Outcomes
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.store import Store
from cns_bridge.escalator.tiers.budget import TierBudget
from cns_bridge.escalator.tiers.ladder import EscalationTier, Ladder, TierResult, Verdict, tokens_in
from cns_bridge.escalator.tiers.rules import Rules
from cns_bridge.protocol.enums import Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN, SERVICES, TRANSPORT
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line, printable
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.runtime.settings import Settings

_MODELS = {EscalationTier.SMALL_LM: "small", EscalationTier.BIG_LM: "big"}
_MECHANICAL, _HUMAN = EscalationTier.MECHANICAL, EscalationTier.HUMAN
_AT_ONCE = 200  # overdue questions in one change


class Driver:
    def __init__(self, agent: BusAgent, settings: Settings, store: Store, metrics: Metrics) -> None:
        self._agent, self._settings, self._store = agent, settings, store
        self._tiers = {tier: settings.tiers[name] for tier, name in _MODELS.items() if name in settings.tiers}
        self.budgets = {tier: TierBudget() for tier in _MODELS}
        for tier, table in self._tiers.items():
            self.budgets[tier] = TierBudget(table.max_calls_per_hr, table.max_tokens_per_hr)
        self.meters = Meters(metrics, self.budgets)
        self._ladder = Ladder(settings.escalator.threshold, self.budgets, self.meters.observe)
        self._open = OpenQuestions(store, self.budgets, self.meters)
        self._rules = Rules(settings.rules)
        turns = max(turns_wanted(settings, name) for name in (HUMAN, *map(self._agent_of, self._tiers)))
        self.conversations = Conversations(store.db, turns, settings.escalator.keep_days * DAY)
        self._calls = Calls(agent, settings, store, self.conversations)
        self._outcomes = Outcomes(agent, settings, store, self.conversations, self.meters)
        self._pincher_inbox = Place(agent.home.registry.get("pincher").inbox)

    def open(self, question: Question, now: float) -> None:
        reply, question.rules_said = self._rules.answer(question.text)
        if reply is not None:
            self.meters.calls[_MECHANICAL.label].inc()
            self._ladder.judge(question.climb, TierResult(reply, 1.0), time.time() - now, now)
            self._outcomes.by_rule(question, reply, now)
            return
        if self._open.knows(question.key):
            return
        limit = self._settings.escalator.max_open
        if self.meters.open.total() >= limit:
            raise LimitError("escalator.max_open", limit, "too many questions are open; see 'cns questions'")
        question.clock_ahead = self._agent.home.clock.ahead()
        with self._store.change():
            if not (self._is_worth_a_lookup(question, now) and self._call(question, _MECHANICAL, now)):
                if not question.climb.attempts:
                    self.meters.calls[_MECHANICAL.label].inc()
                    self._ladder.fail(
                        question.climb, Verdict.NO_ANSWER, question.rules_said, time.time() - now
                    )
                self._climb(question, now)

    def keep_turns(self, question: Question, turns: list[dict[str, str]], now: float) -> None:
        """Adds what pincher asked and did in the thread before this stimulus, for a model to read."""
        with self._store.change():
            for number, turn in enumerate(turns):
                kept, turn_id = Turn.of(turn["asked"], turn["answered"]), question.id_of(f"turn {number}")
                self.conversations.add(question.asker, question.thread or "", turn_id, kept, now)

    def hear(self, reply: Packet, now: float) -> bool:
        """False if the packet answers no call. Raises ValueError if it is not from the agent that was asked."""
        origin, call = reply.header.origin_id, self._open.call(reply.header.correlation_id or "")
        if call is None:
            return False
        if origin != call.agent and not (reply.is_bounce and origin in SERVICES):
            if reply.is_notice:
                return True
            raise ValueError(f"only {call.agent} was asked that question, so {origin} cannot answer it")
        with self._store.change():
            self._open.end_call(call)
            question = self._open.take(call.question, call.tier)
            if question is None:
                self._charge_late(call.tier, reply, now)
            elif reply.is_bounce:
                self._ladder.fail(
                    question.climb, Verdict.FAILED, one_line(reply.body.message, 300), now - question.since
                )
                self._climb(question, now)
            else:
                self._judge(question, self._result(question, reply), reply.id, now)
            self._release(call.tier, now)
        return True

    def settle(self, request: Packet, now: float) -> None:
        """Answers or dismisses a question, at whichever tier it is. Raises ValueError with the reason if not."""
        data, text = request.data, request.text
        if request.sender != HUMAN:
            raise ValueError(f"only {HUMAN} may answer or dismiss a question")
        if self._open.knows(request_key := derived_id("escalator", "settled", request.id)):
            return
        if not (question := self._open.find(printable(str(data.get("question"))))):
            raise ValueError(f"no open question has the id {data.get('question')!r:.80}; see 'cns questions'")
        climb, tier, result = question.climb, question.climb.tier, packets.human_result(request)
        del result.metadata["data"]
        if action := result.metadata["action"]:
            if not (question.is_stimulus and action in self._settings.actions):
                raise ValueError("an action must be a declared one, and the question a stimulus")
            checked_slots(question, action, result.metadata["slots"])
        elif not (text.strip() or data.get("dismiss")):
            raise ValueError("the answer is empty, so the question stays open")
        with self._store.change():
            self._open.take(question.key, tier)
            self._open.close(request_key, now)
            if tier != _HUMAN and not question.held:
                self._ladder.fail(climb, Verdict.SKIPPED, "a person came first", now - question.since)
            while climb.tier != _HUMAN:
                self._ladder.pass_over(climb, Verdict.SKIPPED, "a person came first")
            if data.get("dismiss"):
                reason = f"{HUMAN} dismissed the question" + (f": {text}" if text.strip() else "")
                self._ladder.fail(climb, Verdict.NO_ANSWER, reason, now - question.since)
                self._give_up(question, reason, now, request.id)
            else:
                self._judge(question, result, request.id, now)
            self._release(tier, now)

    def cancel(self, asker: str, about: str, now: float) -> None:
        """Closes the question of a cancelled job, and cancels its calls in turn."""
        if not (question := self._open.find(packets.id_of(EscalationTier.HUMAN.label, asker, about))):
            return
        tier = question.climb.tier
        with self._store.change():
            self._open.take(question.key, tier)
            self._open.close(question.key, now)
            if not question.held:
                self._ladder.fail(question.climb, Verdict.SKIPPED, "it was cancelled", now - question.since)
            for asked in (*_MODELS, _HUMAN):  # a tier that timed out may have its call still
                if call := self._open.call(question.id_of(asked.label)):
                    request = cancellation(self._agent.agent_id, TRANSPORT, call.id)
                    request.header.priority = Priority(question.priority)  # or it could overtake the call
                    self._store.post(self._agent.signed(request))
            self._release(tier, now)

    def expire(self, now: float) -> bool:
        """Passes over the tiers whose time is up, and says whether more of that remains."""
        if not self._open.has_overdue(now):
            return False
        with self._store.change():
            for _ in range(_AT_ONCE):
                if not (question := self._open.take_overdue(now)):
                    return False
                climb, waited = question.climb, now - question.since
                tier = climb.tier
                if question.held:
                    self._ladder.pass_over(
                        climb, Verdict.OVER_BUDGET, "calls in flight hold the rest of the budget"
                    )
                else:
                    self._ladder.fail(climb, Verdict.LATE, f"timed out after {waited:,.1f} s", waited)
                self._climb(question, now)
                self._release(tier, now)
        return True

    def _climb(self, question: Question, now: float) -> None:
        """Puts the question to the next tier that will have it."""
        if now >= question.expires:
            self._give_up(question, "the question expired before any tier had answered it", now)
            return
        barred = partial(self._barred, question.asker)
        while (tier := self._ladder.next_tier(question.climb, barred, now)) is not None:
            if self._ladder.must_wait(tier, now):
                question.held, question.since = True, now
                self._open.put(question, min(now + self._tiers[tier].timeout, question.expires))
                return
            if self._call(question, tier, now):
                return
        reason = question.climb.attempts[-1].reason
        self._give_up(question, f"no tier could answer, not even {HUMAN}: {reason}", now)

    def _give_up(self, question: Question, reason: str, now: float, cause: str | None = None) -> None:
        self._outcomes.give_up(question, reason, cause)
        self._open.close(question.key, now)

    def _barred(self, asker: str, tier: EscalationTier) -> tuple[Verdict, str] | None:
        if tier == _HUMAN:
            return None
        if tier not in self._tiers:
            return Verdict.UNSET, f"[tiers.{_MODELS[tier]}] is not set"
        if self._agent_of(tier) == self._agent.agent_id:
            return Verdict.UNSET, f"[tiers.{_MODELS[tier]}] names hermes, which is the escalator itself"
        # A tier's own question may only go up, or two tiers could ask each other for ever.
        if any(self._agent_of(other) == asker for other in self._tiers if other >= tier):
            return Verdict.SKIPPED, "the asker is the agent of this tier, or of a higher one"
        return None

    def _agent_of(self, tier: EscalationTier) -> str:
        return self._agent.home.resolve(self._tiers[tier].agent)

    def _is_worth_a_lookup(self, question: Question, now: float) -> bool:
        """A stimulus has been to pincher already, which is asked only for what a model or an action needs."""
        needless = question.is_stimulus and not (self._tiers or self._settings.actions)
        if needless or not 0 < len(question.text) <= LONGEST_PHRASE:
            return False
        return is_online(self._agent.home, "pincher", self._pincher_inbox, now, 0)

    def _call(self, question: Question, tier: EscalationTier, now: float) -> bool:
        """False, with the attempt noted, if the question cannot be put in a packet."""
        question.shorten_best_answer()
        terms = self._terms(tier, now)
        terms = terms._replace(deadline=min(terms.deadline, question.expires))
        try:
            self._calls.post(question, tier, terms, now)
        except PacketError as error:
            self._ladder.pass_over(question.climb, Verdict.SKIPPED, f"the question cannot be sent: {error}")
            return False
        question.held, question.since = False, now
        self._ladder.begin(tier, now)
        self.meters.calls[tier.label].inc()
        self._open.spend(tier, 1, 0, now)
        self._open.add_call(Call(question.id_of(tier.label), question.key, tier, terms.agent), terms.deadline)
        self._open.put(question, terms.deadline)
        return True

    def _terms(self, tier: EscalationTier, now: float) -> Terms:
        if tier == _MECHANICAL:
            return Terms("pincher", now + self._settings.escalator.lookup_timeout)
        if tier == _HUMAN:
            return Terms(HUMAN, now + self._settings.escalator.keep_days * DAY)
        table, left = self._tiers[tier], self.budgets[tier].remaining(now=now)["tokens_remaining"]
        most = min((limit for limit in (table.max_tokens, left) if limit > 0), default=None)
        return Terms(self._agent_of(tier), now + table.timeout, most)

    def _result(self, question: Question, reply: Packet) -> TierResult:
        tier = question.climb.tier
        if tier == _MECHANICAL:
            return packets.reflex_result(reply, question)
        return packets.human_result(reply) if tier == _HUMAN else packets.model_result(reply)

    def _judge(self, question: Question, result: TierResult, reply_id: str, now: float) -> None:
        climb, tier = question.climb, question.climb.tier
        question.allow_for_clock(self._agent.home.clock.ahead())
        counts = self._ladder.judge(climb, result, now - question.since, now, final=tier == _HUMAN)
        attempt = climb.attempts[-1]
        self._open.spend(tier, 0, attempt.tokens_used, now)
        if counts:
            try:
                self._outcomes.by_tier(question, tier, result, reply_id, now)
                self._open.close(question.key, now)
                return
            except PacketError as error:
                attempt.outcome, attempt.reason = Verdict.FAILED, f"its answer cannot be sent: {error}"
        self._climb(question, now)

    def _charge_late(self, tier: EscalationTier, reply: Packet, now: float) -> None:
        if tier in _MODELS and not reply.is_bounce:
            tokens = tokens_in(packets.model_result(reply).tokens_used)
            self._ladder.charge(tier, tokens, now)
            self._open.spend(tier, 0, tokens, now)

    def _release(self, tier: EscalationTier, now: float) -> None:
        """Moves on the questions that waited to learn what a call would cost."""
        while tier in _MODELS and not self._ladder.must_wait(tier, now):
            if not (question := self._open.take_held(tier)):
                break
            self._climb(question, now)
