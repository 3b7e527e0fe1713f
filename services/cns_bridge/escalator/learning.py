"""What follows from an answer: the action that it chose, and a proposal to make it a reflex."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.schemas import PROPOSAL_SCHEMA, REFLEX_SCHEMA
from cns_bridge.contracts.slots import Slots
from cns_bridge.errors import PacketError
from cns_bridge.escalator.meters import Meters
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.store import Store
from cns_bridge.escalator.tiers.ladder import EscalationTier
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.runtime.settings import Settings

LONGEST_PHRASE = 1000  # characters; anything longer is no phrase to teach, or to look up
_REMEMBER_SECONDS = 30 * 86400.0


class Choice(NamedTuple):
    """A declared action, with slots that have been checked."""

    action: str
    slots: Slots


class Learning:
    def __init__(self, agent: BusAgent, settings: Settings, store: Store, meters: Meters) -> None:
        self._agent, self._settings, self._store, self._meters = agent, settings, store, meters

    def act(self, question: Question, choice: Choice, confidence: float, reply_id: str) -> None:
        assert question.fresh_at is not None
        data = {
            "reflex": None,
            **choice._asdict(),
            "taught": False,
            "stimulus": question.text,
            "confidence": confidence,
            "match": "novel",
            "sender": question.asker,
            "stimulus_id": question.about,
            "expires": question.fresh_at + self._settings.escalator.action_seconds,
            "caused_by": [reply_id],
        }
        self._post(question, "nmi", Intent.COMMAND, REFLEX_SCHEMA, data, question.priority)

    def learn(
        self,
        question: Question,
        tier: EscalationTier,
        reply: str,
        choice: Choice | None,
        reply_id: str,
        now: float,
    ) -> None:
        action, slots = choice or (None, {})
        answer = f"{action} {json.dumps(slots, sort_keys=True)}" if slots else action or reply
        if not (question.text.strip() and (reply.strip() or action)) or len(question.text) > LONGEST_PHRASE:
            return
        by_hand = tier == EscalationTier.HUMAN
        if by_hand or self._count(question.text, answer, now) == self._settings.escalator.propose_after:
            data = {
                "text": question.text,
                "reply": reply,
                "action": action,
                "slots": slots,
                "source": "human" if by_hand else "repeated",
                "caused_by": [reply_id],
            }
            self._post(question, "pincher", Intent.SENSE, PROPOSAL_SCHEMA, data, Priority.NORMAL)
            self._meters.proposals.inc()

    def _count(self, text: str, answer: str, now: float) -> int:
        """How often this question has had this answer, whatever their case, spacing and closing marks."""
        key = derived_id(*(" ".join(part.casefold().split()).rstrip("?!. ") for part in (text, answer)))
        count: int = (self._store.one("SELECT count FROM answers WHERE key = ?", key) or 0) + 1
        self._store.run("REPLACE INTO answers VALUES (?, ?, ?)", (key, count, now + _REMEMBER_SECONDS))
        return count

    def _post(
        self, question: Question, to: str, intent: Intent, schema: str, data: dict[str, Any], priority: str
    ) -> None:
        packet_id, thread = question.id_of(schema), question.thread if to == "nmi" else None
        with suppress(PacketError):  # too large to send, which must not undo the answer
            self._store.post(
                self._agent.compose(
                    intent,
                    data,
                    question.text,
                    priority,
                    to,
                    None,
                    schema,
                    packet_id=packet_id,
                    thread=thread,
                )
            )
