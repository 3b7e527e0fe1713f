"""What a person says to the escalator about its open questions."""

from typing import Any

from cns_bridge.client.verbs.base import Query, nothing, unless_refused, verb
from cns_bridge.contracts.schemas import QUESTIONS_SCHEMA, SETTLE_SCHEMA


class QuestionVerbs:
    """Only human may answer or dismiss. A refusal raises CnsError."""

    @verb
    def questions(self, *, timeout: float | None = 30.0) -> Query[list[dict[str, Any]]]:
        """The oldest open questions, up to 1,000 or a packet's worth. Any agent but human gets only its own."""
        return Query(
            lambda reply: list(reply.data["questions"]), "escalator", schema=QUESTIONS_SCHEMA, timeout=timeout
        )

    @verb
    def answer_question(
        self,
        question_id: str,
        text: str = "",
        *,
        action: str | None = None,
        slots: dict[str, Any] | None = None,
        timeout: float | None = 30.0,
    ) -> Query[None]:
        """Answers at whichever tier it is. For a stimulus, `action` and `slots` are proposed as its reflex."""
        return _settle(text, {"question": question_id, "action": action, "slots": slots}, timeout)

    @verb
    def dismiss_question(
        self, question_id: str, reason: str = "", *, timeout: float | None = 30.0
    ) -> Query[None]:
        """Closes it with no answer. Its asker gets a bounce with the reason."""
        return _settle(reason, {"question": question_id, "dismiss": True}, timeout)


def _settle(text: str, data: dict[str, Any], timeout: float | None) -> Query[None]:
    return Query(unless_refused(nothing), "escalator", text, data=data, schema=SETTLE_SCHEMA, timeout=timeout)
