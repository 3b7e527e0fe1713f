"""The packet that puts a question to a tier."""

from contextlib import suppress
from typing import Any, NamedTuple

from cns_bridge.client.connection import BusAgent
from cns_bridge.context.turns import DEFAULT_TURNS, Conversations
from cns_bridge.contracts.jobs import ASK
from cns_bridge.contracts.schemas import LOOKUP_SCHEMA, QUESTION_SCHEMA
from cns_bridge.errors import PacketError
from cns_bridge.escalator.actions import offers
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.store import Store
from cns_bridge.escalator.tiers.ladder import EscalationTier
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.runtime.settings import Settings

_TURN_TOKENS = 32_000  # at most 128 kB of a packet


class Terms(NamedTuple):
    agent: str
    deadline: float
    max_tokens: int | None = None


def turns_wanted(settings: Settings, agent: str) -> int:
    wanted = (model.max_turns for name, model in settings.models.items() if name.lower() == agent.lower())
    return next(wanted, DEFAULT_TURNS)


class Calls:
    def __init__(
        self, agent: BusAgent, settings: Settings, store: Store, conversations: Conversations
    ) -> None:
        self._agent, self._settings, self._store, self._conversations = agent, settings, store, conversations

    def post(self, question: Question, tier: EscalationTier, terms: Terms, now: float) -> None:
        """Raises PacketError if it is past a limit even without the turns and the actions' details."""
        if tier == EscalationTier.MECHANICAL:
            asked = {"actions": list(self._settings.actions)} if question.is_stimulus else {}
            self._post(question, tier, terms, LOOKUP_SCHEMA, {"caused_by": [question.cause], **asked})
            return
        offered = offers(self._settings, question, tier, now)
        data = question.put_to_tier(list(offered), terms.max_tokens, terms.deadline)
        data = envelope.wrap(data, thread=question.thread, attachments=question.attachments)
        if self._agent.home.registry.reservations().peer_of(terms.agent):
            data = envelope.wrap(data, job=ASK)  # or it could not be cancelled once it has crossed the link
        data["seconds"] = terms.deadline - now
        more = {
            "offers": {name: offer.to_dict() for name, offer in offered.items()},
            "nearest": question.nearest,
            "turns": self._turns(question, terms.agent, now),
        }
        if more := {key: value for key, value in more.items() if value}:
            with suppress(PacketError):
                self._post(question, tier, terms, QUESTION_SCHEMA, data | more)
                return
        self._post(question, tier, terms, QUESTION_SCHEMA, data)

    def _turns(self, question: Question, agent: str, now: float) -> list[dict[str, Any]]:
        """Oldest first."""
        if not question.thread:
            return []
        count, room, turns = turns_wanted(self._settings, agent), _TURN_TOKENS, []
        for turn in self._conversations.latest(question.asker, question.thread, question.about, count, now):
            if (room := room - turn.tokens) < 0:
                break
            turns.append(turn._asdict())
        return turns[::-1]

    def _post(
        self, question: Question, tier: EscalationTier, terms: Terms, schema: str, data: dict[str, Any]
    ) -> None:
        packet_id, text = question.id_of(tier.label), question.text
        packet = self._agent.compose(
            Intent.QUERY, data, text, question.priority, terms.agent, None, schema, packet_id=packet_id
        )
        self._store.post(packet)
