"""From a matched stimulus to what follows it: a chain that runs at once, or a pulse for a mind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cns_bridge.contracts.chain import CommandChain, Term, cost_of, reflex_commands
from cns_bridge.contracts.pulse import IntentType, ReasoningPulse, number
from cns_bridge.protocol.ids import new_id

EXACT_FROM = 0.80
SIMILAR_FROM = 0.55


class MatchType(Term):
    EXACT = "exact"
    SIMILAR = "similar"
    NOVEL = "novel"

    @classmethod
    def from_confidence(cls, confidence: float) -> "MatchType":
        if confidence >= EXACT_FROM:
            return cls.EXACT
        return cls.SIMILAR if confidence >= SIMILAR_FROM else cls.NOVEL


@dataclass(frozen=True)
class ReflexMatch:
    """`matched_intent` is the name of the best reflex. With none, the stimulus is novel at any confidence."""

    stimulus: str
    confidence: float
    matched_intent: str | None = None

    def __post_init__(self) -> None:
        number(self.confidence, "confidence", most=1.0)

    @property
    def match_type(self) -> MatchType:
        return MatchType.from_confidence(self.confidence) if self.matched_intent else MatchType.NOVEL

    @property
    def should_fire(self) -> bool:
        return self.match_type != MatchType.NOVEL

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "match_type": str(self.match_type)}


@dataclass(frozen=True)
class ReflexTrigger:
    """A reflex that fires. `action` is the declared action that it invokes, if it has one."""

    reflex: str
    match_type: MatchType
    confidence: float
    action: str | None = None

    def chain(self) -> CommandChain:
        commands = reflex_commands(self.reflex, self.action)
        return CommandChain(new_id(), commands, cost_of(len(commands), 0.0), reflex=True)

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "match_type": str(self.match_type)}


class PincherHook:
    """`actions` maps a reflex's name to the declared action that it invokes."""

    def __init__(self, actions: Mapping[str, str] | None = None) -> None:
        self.actions = dict(actions or {})

    def trigger(self, match: ReflexMatch) -> ReflexTrigger | None:
        """None if the stimulus is novel."""
        reflex = match.matched_intent
        if reflex is None or not match.should_fire:
            return None
        return ReflexTrigger(reflex, match.match_type, match.confidence, self.actions.get(reflex))

    def process(self, match: ReflexMatch) -> CommandChain | ReasoningPulse:
        """The reflex's chain, or for a novel stimulus a pulse that carries it."""
        trigger = self.trigger(match)
        return trigger.chain() if trigger else self.escalate(match.stimulus, match.confidence)

    @staticmethod
    def escalate(stimulus: str, confidence: float = 0.0) -> ReasoningPulse:
        """The pulse for a novel stimulus. The less familiar it is, the more gravity it has."""
        return ReasoningPulse(IntentType.OBSERVE, gravity=1.0 - confidence, stimulus=stimulus)
