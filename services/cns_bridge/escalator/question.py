"""A question as the process keeps it, and what the packets about it say. No I/O."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Any, Self

from cns_bridge.bus.fs.set_aside import NUMBER, require, with_declared_types
from cns_bridge.contracts.schemas import PULSE_SCHEMA
from cns_bridge.escalator.tiers.ladder import Attempt, Climb, EscalationTier, TierResult, confidence_in
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line

_SHOWN_CHARS = 4000


def id_of(part: str, asker: str, about: str) -> str:
    """The id of one of the packets that a question gives rise to: the same after any crash."""
    return derived_id("escalator", part, asker, about)


@dataclass
class Question:
    """The answer goes to `asker`, correlated to `about`. For a stimulus, `cause` is the pulse that brought it.

    `fresh_at` is when a stimulus arrived, if it is still one to act on. `since` is when the question reached
    its present tier, and `held` says that it waits there for room in the budget. `expires` is the end of its
    packet's ttl. `slotted` names the model_actions that have slots, and pincher is asked for their `signatures`.
    """

    asker: str
    about: str
    cause: str
    text: str
    priority: str
    context: dict[str, Any]
    is_stimulus: bool = False
    fresh_at: float | None = None
    climb: Climb = field(default_factory=Climb)
    rules_said: str = ""
    since: float = 0.0
    held: bool = False
    thread: str | None = None
    attachments: list[dict[str, str]] | None = None
    expires: float = inf
    clock_ahead: float = 0.0
    slotted: list[str] = field(default_factory=list)
    signatures: dict[str, Any] = field(default_factory=dict)
    nearest: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def asked_in(cls, packet: Packet, first_seen: float | None, expires: float = inf) -> Self:
        header, body = packet.header, packet.body
        question = cls(packet.sender, packet.id, packet.id, packet.text, header.priority, packet.data)
        question.thread, question.expires = packet.thread, expires
        question.attachments = envelope.of(body.data).get("attachments")
        # Only these two may speak for a sensor: anyone else could direct an answer, or an action, at will.
        if body.schema == PULSE_SCHEMA and header.origin_id in ("pincher", "nmi"):
            sender, stimulus_id = body.data.get("sender"), body.data.get("stimulus_id")
            if isinstance(sender, str) and isinstance(stimulus_id, str):
                question.asker, question.about, question.is_stimulus = sender, stimulus_id, True
                question.context = {"reason": body.data.get("reason")}
                if data := body.data.get("stimulus_data"):
                    question.context["data"] = data
                question.slotted = body.data.get("slotted", [])
                # nmi sends only those that it was too late to act on.
                if header.origin_id == "pincher" and first_seen is not None:
                    arrived = body.data.get("first_seen", first_seen)  # the stimulus may have waited too
                    question.fresh_at = None if arrived is None else min(arrived, first_seen)
        return question

    @property
    def key(self) -> str:
        return self.id_of("question")

    @property
    def id(self) -> str:
        """As a person knows it: that of the packet which puts it to human, or would."""
        return self.id_of(EscalationTier.HUMAN.label)

    def id_of(self, part: str) -> str:
        return id_of(part, self.asker, self.about)

    def put_to_tier(self, actions: list[str], max_tokens: int | None, expires: float) -> dict[str, Any]:
        """The data of a `cns/question/v1` packet."""
        return {
            "asker": self.asker,
            "stimulus": self.is_stimulus,
            **self.climb.so_far(),
            "actions": actions,
            "max_tokens": max_tokens,
            "expires": expires,
            "context": self.context,
            "caused_by": [self.cause],
        }

    def resolution(self, reply_id: str | None) -> dict[str, Any]:
        """The data of a `cns/answer/v1` packet."""
        climb, causes = self.climb, [reply_id] if reply_id else []
        return {
            "resolved_by": climb.attempts[-1].tier,
            "confidence": climb.attempts[-1].confidence,
            "tokens_used": climb.tokens_used,
            "attempts": [attempt.to_dict() for attempt in climb.attempts],
            "caused_by": [*causes, self.cause] if self.is_stimulus else causes,
        }

    def allow_for_clock(self, ahead: float) -> None:
        """Keeps a stimulus from growing younger when the wall clock is set back. `ahead` is the bus clock's lead."""
        if self.fresh_at is not None:
            self.fresh_at -= max(0.0, ahead - self.clock_ahead)
        self.clock_ahead = ahead

    def shorten_best_answer(self) -> None:
        """It travels with the question, and must not make that too large to send."""
        best = self.climb.best_answer
        if best and len(best) > _SHOWN_CHARS:
            self.climb.best_answer = best[: _SHOWN_CHARS - 1] + "…"

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        climb = fields.pop("climb")
        climb["attempts"] = [Attempt(**attempt) for attempt in climb["attempts"]]
        question = with_declared_types(cls(**fields, climb=Climb(**climb)))
        require(NUMBER, question.climb.best_confidence, question.climb.tokens_used)
        Priority(question.priority)
        return question


def model_result(reply: Packet) -> TierResult:
    """From `data`, or from the JSON object that a command printed. The ladder judges the numbers."""
    fields = {"message": reply.body.message, **reply.data}
    if "confidence" not in fields and reply.body.message.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            printed = json.loads(reply.body.message)
            if printed.keys() & {"message", "confidence", "tokens_used"}:
                fields = {**fields, "message": None, **printed}
    elif reply.body.message:
        fields["message"] = reply.body.message
    text, action = fields["message"], _action_in(fields)
    if type(text) in (int, float):
        text = str(text)
    if not (isinstance(text, str) and text.strip()):
        text = "" if action else None
    untrusted: Any = fields.get("confidence"), fields.get("tokens_used")
    metadata = {"action": action, "slots": fields.get("slots")}
    if text is None and isinstance(fields.get("reason"), str):
        metadata["reason"] = one_line(fields["reason"], 300)
    return TierResult(text, untrusted[0], untrusted[1], metadata)


def human_result(reply: Packet) -> TierResult:
    """A person's words are taken as they are, and are certain unless the reply says otherwise."""
    data = reply.data
    confidence = confidence_in(data.get("confidence"))
    metadata = {"action": _action_in(data), "slots": data.get("slots"), "data": data}
    return TierResult(reply.body.message, 1.0 if confidence is None else confidence, 0, metadata)


def reflex_result(reply: Packet, question: Question) -> TierResult:
    """A stimulus has been matched already, so of that lookup only what the later tiers need is kept."""
    data, rules_said = reply.data, question.rules_said
    if question.is_stimulus:
        question.signatures, question.nearest = data.get("signatures", {}), data.get("nearest", [])
        return TierResult(metadata={"reason": rules_said})
    if isinstance(data.get("reply"), str):
        return TierResult(data["reply"], data.get("confidence", 1.0), 0, {"reflex": data.get("reflex")})
    return TierResult(metadata={"reason": f"{rules_said}, and no reflex does"})


def _action_in(fields: dict[str, Any]) -> str | None:
    action = fields.get("action")
    return action[:200] if isinstance(action, str) and action else None
