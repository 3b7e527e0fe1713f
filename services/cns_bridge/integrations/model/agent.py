"""An agent that is a language model behind an OpenAI-compatible chat endpoint. The poller hosts it."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.schemas import QUESTION_SCHEMA
from cns_bridge.integrations.model.answers import instructions, read_answer
from cns_bridge.integrations.model.endpoint import Endpoint
from cns_bridge.protocol.enums import Intent
from cns_bridge.runtime.settings.models import ModelSettings
from cns_bridge.runtime.workers.threads import WorkCancelled, Workers, WorkFailed

_CHECK_EVERY = 0.2


class ModelAgent(Workers):
    """Requests run on one event loop, because a blocking one can be neither cancelled nor given a deadline."""

    def __init__(
        self, agent: BusAgent, settings: ModelSettings, observe: Callable[[str, float], None] | None = None
    ) -> None:
        super().__init__(agent, settings.workers, observe)
        self._settings = settings
        self._endpoint = Endpoint(settings)
        self._loop = asyncio.new_event_loop()
        self._network = threading.Thread(target=self._loop.run_forever, name=agent.agent_id, daemon=True)
        self._network.start()

    def work(self, claim: Claim) -> None:
        packet, header, settings = claim.packet, claim.packet.header, self._settings
        # Answering an answer would set two models talking for ever, and a reminder is not a new question.
        if header.intent in (Intent.RESPONSE, Intent.ESCALATION):
            return
        if not packet.body.message.strip():
            raise WorkFailed("the packet has no message to put to the model")
        actions, limit = _actions(packet.body.data), _limit(packet.body.data, settings.max_tokens)
        call = asyncio.run_coroutine_threadsafe(
            self._endpoint.complete(instructions(settings.system, actions), packet.body.message, limit),
            self._loop,
        )
        while not wait([call], _CHECK_EVERY).done:
            if self.should_cancel():
                call.cancel()
                raise WorkCancelled
        completion = call.result()
        answer = read_answer(completion, actions)
        # The escalator gets even an empty answer, so that it can charge the tokens.
        if not answer.text and packet.body.schema != QUESTION_SCHEMA:
            hint = f" within {limit} tokens; raise max_tokens" if completion.truncated else ""
            raise WorkFailed(f"{settings.model} gave no answer{hint}")
        data = {
            "confidence": answer.confidence,
            "confidence_from": answer.confidence_from,
            "tokens_used": completion.tokens_used,
            "tokens_estimated": completion.tokens_estimated,
            "truncated": completion.truncated,
            "model": settings.model,
            **({"action": answer.action} if answer.action else {}),
        }
        self.reply(packet, answer.text, data)

    def stop(self) -> None:
        super().stop()
        wait([asyncio.run_coroutine_threadsafe(self._endpoint.close(), self._loop)], 1.0)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._network.join()
        self._loop.close()


def _actions(data: dict[str, Any]) -> list[str]:
    actions = data.get("actions") or []
    if not isinstance(actions, list) or not all(isinstance(name, str) for name in actions):
        raise WorkFailed(f"data.actions must be a list of names, not {actions!r:.80}")
    return actions


def _limit(data: dict[str, Any], most: int) -> int:
    limit = data.get("max_tokens")
    if limit is None:
        return most
    if type(limit) is not int or limit < 1:
        raise WorkFailed(f"data.max_tokens must be a whole number from 1 up, not {limit!r:.80}")
    return min(limit, most)
