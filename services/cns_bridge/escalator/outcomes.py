"""How a question ends: its asker gets the answer, or is told why there is none. Call it within `Store.change`."""

from contextlib import suppress
from typing import Any

from cns_bridge.bus.backup.mark import MAY_HAVE_RUN, Restoration
from cns_bridge.client.connection import BusAgent
from cns_bridge.context.turns import Conversations, Turn, as_asked
from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.schemas import ANSWER_SCHEMA
from cns_bridge.contracts.slots import SlotError, Slots
from cns_bridge.errors import PacketError
from cns_bridge.escalator.actions import checked_slots, why_not_run
from cns_bridge.escalator.learning import Choice, Learning
from cns_bridge.escalator.meters import Meters
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.store import Store
from cns_bridge.escalator.tiers.ladder import EscalationTier, TierResult
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.runtime.settings import Settings


class Outcomes:
    def __init__(
        self, agent: BusAgent, settings: Settings, store: Store, conversations: Conversations, meters: Meters
    ) -> None:
        self._agent, self._settings, self._store, self._conversations = agent, settings, store, conversations
        self._learning = Learning(agent, settings, store, meters)

    def by_rule(self, question: Question, reply: str, now: float) -> None:
        """Outside a change. Only a turn is stored: if the question comes again, the transport drops the answer."""
        if question.thread:
            with self._store.change():
                self._keep_turn(question, reply, now)
        self._agent.transport.outbox.put(self._answer(question, reply, question.resolution(None)))

    def by_tier(
        self, question: Question, tier: EscalationTier, result: TierResult, reply_id: str, now: float
    ) -> None:
        """Raises PacketError, with nothing done, if the answer is past a limit."""
        action, confidence = result.metadata.get("action"), question.climb.attempts[-1].confidence
        data = {name: value for name, value in result.metadata.items() if value and name != "slots"}
        choice, refusal, unfit = None, "", ""
        if action:
            slots: Slots = {}
            if question.is_stimulus and action in self._settings.actions:
                try:
                    choice = Choice(
                        action, slots := checked_slots(question, action, result.metadata["slots"])
                    )
                except SlotError as error:
                    unfit = str(error)
            refusal = unfit or why_not_run(self._settings, question, tier, action, confidence, now)
            if not refusal and (question.fresh_at or 0.0) <= Restoration.of(self._agent.home).wall:
                refusal = MAY_HAVE_RUN
            declared = action if action in self._settings.actions else None
            data |= {"action": declared, "slots": slots, "action_refused": refusal or None}
        self._store.post(self._answer(question, result.response, data | question.resolution(reply_id)))
        self._keep_turn(question, result.response or action or "", now)
        if choice and not refusal:
            self._learning.act(question, choice, confidence, reply_id)
        if tier != EscalationTier.MECHANICAL and not unfit:
            self._learning.learn(question, tier, result.response, choice, reply_id, now)

    def give_up(self, question: Question, reason: str, cause: str | None = None) -> None:
        about = Header(question.asker, question.about, priority=Priority(question.priority))
        notice = bounce(self._agent.agent_id, question.asker, about, reason, None, question.thread)
        notice.header.packet_id = question.id_of("answer")
        causes = {"caused_by": [cause]} if cause else {}
        notice.body.data |= causes
        with suppress(PacketError):
            self._store.post(self._agent.signed(notice))

    def _keep_turn(self, question: Question, answer: str, now: float) -> None:
        if question.thread:
            data = question.context.get("data", {}) if question.is_stimulus else question.context
            turn = Turn.of(as_asked(question.text, data), answer)
            self._conversations.add(question.asker, question.thread, question.about, turn, now)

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
            thread=question.thread,
        )
