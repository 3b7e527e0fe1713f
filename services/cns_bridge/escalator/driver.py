"""Drives the ladder with packets. Nothing here waits: a call is a packet sent and a deadline noted."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.presence.online import is_online
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.schemas import ANSWER_SCHEMA, LOOKUP_SCHEMA, QUESTION_SCHEMA
from cns_bridge.errors import LimitError, PacketError
from cns_bridge.escalator import question as packets
from cns_bridge.escalator.budget import TierBudget
from cns_bridge.escalator.ladder import EscalationTier, Ladder, TierResult, Verdict, tokens_in
from cns_bridge.escalator.learning import LONGEST_PHRASE, Learning, why_not_run
from cns_bridge.escalator.meters import Meters
from cns_bridge.escalator.open_questions import DAY, Call, OpenQuestions
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.rules import Rules
from cns_bridge.escalator.store import Store
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.names import HUMAN, SERVICES
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.protocol.text import one_line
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
        self._learning = Learning(agent, settings, store, self.meters)
        self._pincher_inbox = Place(agent.home.registry.get("pincher").inbox)

    def open(self, question: Question, now: float) -> None:
        reply, question.rules_said = self._rules.answer(question.text)
        if reply is not None:
            # Nothing is stored: if the question comes again, the transport drops the second answer.
            self.meters.calls[_MECHANICAL.label].inc()
            self._ladder.judge(question.climb, TierResult(reply, 1.0), time.time() - now, now)
            self._agent.transport.outbox.put(self._answer(question, reply, question.resolution(None)))
            return
        if self._open.knows(question.key):
            return
        limit = self._settings.escalator.max_open
        if self.meters.open.total() >= limit:
            raise LimitError("escalator.max_open", limit, "too many questions are open; see 'cns inbox'")
        with self._store.change():
            if not (self._is_worth_a_lookup(question, now) and self._call(question, _MECHANICAL, now)):
                if not question.climb.attempts:
                    self.meters.calls[_MECHANICAL.label].inc()
                    self._ladder.fail(
                        question.climb, Verdict.NO_ANSWER, question.rules_said, time.time() - now
                    )
                self._climb(question, now)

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
                self._judge(question, reply, now)
            self._release(call.tier, now)
        return True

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
        barred = partial(self._barred, question.asker)
        while (tier := self._ladder.next_tier(question.climb, barred, now)) is not None:
            if self._ladder.must_wait(tier, now):
                question.held, question.since = True, now
                self._open.put(question, now + self._tiers[tier].timeout)
                return
            if self._call(question, tier, now):
                return
        about = Header(question.asker, question.about, priority=Priority(question.priority))
        reason = f"no tier could answer, not even {HUMAN}: {question.climb.attempts[-1].reason}"
        notice = bounce(self._agent.agent_id, question.asker, about, reason, None)
        notice.header.packet_id = question.id_of("answer")
        with suppress(PacketError):
            self._store.post(self._agent.signed(notice))
        self._open.close(question, now)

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
        """A stimulus has been to pincher already."""
        if question.is_stimulus or not 0 < len(question.text) <= LONGEST_PHRASE:
            return False
        return is_online(self._agent.home, "pincher", self._pincher_inbox, now, 0)

    def _call(self, question: Question, tier: EscalationTier, now: float) -> bool:
        """False, with the attempt noted, if the question cannot be put in a packet."""
        own, schema = self._settings.escalator, QUESTION_SCHEMA
        actions = list(self._settings.actions) if question.is_stimulus else []
        question.shorten_best_answer()
        if tier == _MECHANICAL:
            to, deadline, schema = "pincher", now + own.lookup_timeout, LOOKUP_SCHEMA
            data: dict[str, Any] = {"caused_by": [question.cause]}
        elif tier == _HUMAN:
            to, deadline = HUMAN, now + own.keep_days * DAY
            data = question.put_to_tier(actions, None, deadline)
        else:
            table, left = self._tiers[tier], self.budgets[tier].remaining(now=now)["tokens_remaining"]
            to, deadline = self._agent_of(tier), now + table.timeout
            most = min((limit for limit in (table.max_tokens, left) if limit > 0), default=None)
            data = question.put_to_tier(actions, most, deadline)
        call = Call(question.id_of(tier.label), question.key, tier, to)
        try:
            self._store.post(
                self._agent.compose(
                    Intent.QUERY, data, question.text, question.priority, to, None, schema, packet_id=call.id
                )
            )
        except PacketError as error:
            self._ladder.pass_over(question.climb, Verdict.SKIPPED, f"the question cannot be sent: {error}")
            return False
        question.held, question.since = False, now
        self._ladder.begin(tier, now)
        self.meters.calls[tier.label].inc()
        self._open.spend(tier, 1, 0, now)
        self._open.add_call(call, deadline)
        self._open.put(question, deadline)
        return True

    def _judge(self, question: Question, reply: Packet, now: float) -> None:
        climb, reply_id = question.climb, reply.header.packet_id
        tier = climb.tier
        if tier == _MECHANICAL:
            result = packets.reflex_result(reply, question.rules_said)
        else:
            result = packets.human_result(reply) if tier == _HUMAN else packets.model_result(reply)
        counts = self._ladder.judge(climb, result, now - question.since, now, final=tier == _HUMAN)
        attempt, action = climb.attempts[-1], result.metadata.get("action")
        self._open.spend(tier, 0, attempt.tokens_used, now)
        if not counts:
            self._climb(question, now)
            return
        data = {name: value for name, value in result.metadata.items() if value} | question.resolution(
            reply_id
        )
        refusal = action and why_not_run(self._settings, question, tier, action, now)
        if action:
            data |= {
                "action": action if action in self._settings.actions else None,
                "action_refused": refusal or None,
            }
        try:
            self._store.post(self._answer(question, result.response, data))
        except PacketError as error:
            attempt.outcome, attempt.reason = Verdict.FAILED, f"its answer cannot be sent: {error}"
            self._climb(question, now)
            return
        self._open.close(question, now)
        if action and not refusal:
            self._learning.act(question, action, attempt.confidence, reply_id)
        if tier != _MECHANICAL:
            self._learning.learn(question, tier, result.response, action, reply_id, now)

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

    def _answer(self, question: Question, text: str, data: dict[str, Any]) -> Packet:
        return self._agent.compose(
            Intent.RESPONSE,
            data,
            text,
            question.priority,
            question.asker,
            question.about,
            ANSWER_SCHEMA,
            packet_id=question.id_of("answer"),
        )
