"""What follows from an answer: the action that it chose, and a proposal to make it a reflex."""

from contextlib import suppress
from typing import Any

from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.schemas import PROPOSAL_SCHEMA, REFLEX_SCHEMA
from cns_bridge.errors import PacketError
from cns_bridge.escalator.ladder import EscalationTier
from cns_bridge.escalator.meters import Meters
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.store import Store
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.runtime.settings import Settings

LONGEST_PHRASE = 1000  # characters; anything longer is no phrase to teach, or to look up
_REMEMBER_SECONDS = 30 * 86400.0


def why_not_run(settings: Settings, question: Question, tier: EscalationTier, action: str, now: float) -> str:
    """Empty if the action that a tier chose may run."""
    if action not in settings.actions:
        return "no such action is declared"
    if not question.is_stimulus:
        return "only a stimulus can fire an action"
    if tier == EscalationTier.HUMAN:
        return "a person's choice is proposed as a reflex, and is not run"
    if action not in settings.escalator.model_actions:
        return "it is not in escalator.model_actions"
    if not settings.actions[action].allows(question.asker):
        return f"it does not allow {question.asker}"
    if question.fresh_at is None or now >= question.fresh_at + settings.escalator.action_seconds:
        return "the stimulus is too old to act on"
    return ""


class Learning:
    def __init__(self, agent: BusAgent, settings: Settings, store: Store, meters: Meters) -> None:
        self._agent, self._settings, self._store, self._meters = agent, settings, store, meters

    def act(self, question: Question, action: str, confidence: float, reply_id: str) -> None:
        assert question.fresh_at is not None
        data = {
            "reflex": None,
            "action": action,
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
        action: str | None,
        reply_id: str,
        now: float,
    ) -> None:
        action = action if question.is_stimulus and action in self._settings.actions else None
        if not (question.text.strip() and (reply.strip() or action)) or len(question.text) > LONGEST_PHRASE:
            return
        by_hand = tier == EscalationTier.HUMAN
        if (
            by_hand
            or self._count(question.text, action or reply, now) == self._settings.escalator.propose_after
        ):
            data = {
                "text": question.text,
                "reply": reply,
                "action": action,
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
        packet_id = question.id_of(schema)
        with suppress(PacketError):  # too large to send, which must not undo the answer
            self._store.post(
                self._agent.compose(
                    intent, data, question.text, priority, to, None, schema, packet_id=packet_id
                )
            )
