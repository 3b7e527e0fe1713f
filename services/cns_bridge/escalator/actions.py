"""Which actions a tier is offered for a stimulus, and whether the one that it chose may run. No I/O."""

from typing import Any

from cns_bridge.contracts.slots import Offer, Signature, SlotError, Slots
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.tiers.ladder import EscalationTier
from cns_bridge.runtime.settings import Settings


def offers(settings: Settings, question: Question, tier: EscalationTier, now: float) -> dict[str, Offer]:
    """A model gets those that would run if it were sure enough. A person, who only proposes, gets all."""
    return {
        name: Offer(action.description, signature)
        for name, action in (settings.actions.items() if question.is_stimulus else ())
        if (signature := _signature(question, name))
        and (tier == EscalationTier.HUMAN or not why_not_run(settings, question, tier, name, 1.0, now))
    }


def why_not_run(
    settings: Settings, question: Question, tier: EscalationTier, action: str, confidence: float, now: float
) -> str:
    """Empty if the action that a tier chose may run, given proper slots."""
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
    return settings.actions[action].doubt(action, confidence)


def checked_slots(question: Question, action: str, slots: Any) -> Slots:
    """Raises SlotError unless an example of the action could have given them."""
    if not (signature := _signature(question, action)):
        raise SlotError(f"pincher did not say in time which slots {action} takes")
    return signature.check({} if slots is None else slots)


def _signature(question: Question, action: str) -> Signature | None:
    if action in question.signatures:
        return Signature.from_dict(question.signatures[action])
    return None if action in question.slotted else Signature()
