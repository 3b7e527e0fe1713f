"""What a person says to the escalator about its open questions."""

from typing import Any

from cns_bridge.client.verbs.base import Verbs
from cns_bridge.contracts.schemas import QUESTIONS_SCHEMA, SETTLE_SCHEMA
from cns_bridge.errors import CnsError


class QuestionVerbs(Verbs):
    """Only human may answer or dismiss. A refusal raises CnsError."""

    def questions(self, *, timeout: float | None = 30.0) -> list[dict[str, Any]]:
        """The oldest open questions, up to 1,000 or a packet's worth. Any agent but human gets only its own."""
        return list(self.ask("escalator", schema=QUESTIONS_SCHEMA, timeout=timeout).data["questions"])

    def answer_question(
        self,
        question_id: str,
        text: str = "",
        *,
        action: str | None = None,
        slots: dict[str, Any] | None = None,
        timeout: float | None = 30.0,
    ) -> None:
        """Answers at whichever tier it is. For a stimulus, `action` and `slots` are proposed as its reflex."""
        self._settle(text, {"question": question_id, "action": action, "slots": slots}, timeout)

    def dismiss_question(self, question_id: str, reason: str = "", *, timeout: float | None = 30.0) -> None:
        """Closes it with no answer. Its asker gets a bounce with the reason."""
        self._settle(reason, {"question": question_id, "dismiss": True}, timeout)

    def _settle(self, text: str, data: dict[str, Any], timeout: float | None) -> None:
        reply = self.ask("escalator", text, data=data, schema=SETTLE_SCHEMA, timeout=timeout)
        if "error" in reply.data:
            raise CnsError(reply.data["error"])
