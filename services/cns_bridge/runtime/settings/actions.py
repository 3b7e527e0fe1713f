"""[actions.NAME] and [nmi]."""

from dataclasses import dataclass, field
from typing import Any, Literal

from cns_bridge.bus.home.reservations import AgentList
from cns_bridge.contracts.chain import EquipmentSlot
from cns_bridge.contracts.pulse import IntentType
from cns_bridge.protocol.names import HUMAN, SERVICES, did_you_mean, legal_name
from cns_bridge.runtime.settings.agents import check_command
from cns_bridge.timing.spans import Seconds

REFLEX_SOURCES = ("pincher", "escalator")


@dataclass(frozen=True)
class ActionSettings:
    """Something that a reflex or a pulse may do: `run` a command, or `send` to an agent.

    `needs` has the slots that it cannot do without; left out, those are the slots of its intent.
    `description` says what it does, to a model that chooses and to whoever confirms.
    """

    run: list[str] | None = None
    send: str | None = None
    allow: AgentList = field(default_factory=AgentList)
    timeout: Seconds = field(default=10.0, metadata={"min": 0.01, "max": 86400})
    idempotent: bool = False
    needs: list[EquipmentSlot] | None = None
    workers: int = field(default=8, metadata={"min": 1, "max": 256})
    directory: str | None = None
    description: str = ""
    min_confidence: float = field(default=0.0, metadata={"min": 0, "max": 1})
    confirm: Literal["human", "sender"] | None = None
    confirm_seconds: Seconds = field(default=30.0, metadata={"min": 0.01, "max": 7 * 86400})

    def __post_init__(self) -> None:
        if (self.run is None) == (self.send is None):
            raise ValueError('give either run, such as ["motorctl", "stop"], or send, such as "motor"')
        if self.run is not None:
            check_command(self.run)
        if self.send is not None and legal_name(self.send) == "nmi":
            raise ValueError("send must name another agent than nmi, which runs the action")
        vars(self).update(allow=AgentList(self.allow), send=self.send and self.send.lower())

    def allows(self, sender: str) -> bool:
        """Whether a stimulus or a pulse from `sender` may cause it."""
        return sender.lower() == HUMAN or self.allow.includes(sender)

    def doubt(self, name: str, confidence: float, taught: bool = False) -> str:
        """Why a match or a model's choice is too unsure to run it, or nothing.

        `taught` says that the stimulus is a taught phrase, or fits a template.
        """
        if taught or (self.min_confidence < 1 and confidence >= self.min_confidence):
            return ""
        if self.min_confidence == 1:
            return f"{name} runs only on a taught phrase or template (min_confidence = 1)"
        return (
            f"the confidence of {confidence:.3g} is under {name}'s min_confidence of {self.min_confidence:g}"
        )

    def confirmer(self, sender: str) -> str | None:
        """Who must say yes before it runs for `sender`. A person answers for a service."""
        if self.confirm is None:
            return None
        return HUMAN if self.confirm == "human" or sender.lower() in SERVICES else sender.lower()


@dataclass(frozen=True)
class NmiSettings:
    """`allow` adds to human, pincher and escalator. `bindings` maps an intent to an action's name."""

    allow: AgentList = field(default_factory=AgentList)
    bindings: dict[str, str] = field(default_factory=dict)
    energy: float = field(default=10.0, metadata={"min": 0.1, "max": 1e9})
    recovery_per_second: float = field(default=0.05, metadata={"min": 0, "max": 1e9})
    max_waiting: int = field(default=256, metadata={"min": 0, "max": 10_000})

    def __post_init__(self) -> None:
        bindings = {IntentType(intent): action for intent, action in self.bindings.items()}
        vars(self).update(allow=AgentList(self.allow), bindings=bindings)

    def allows(self, sender: str) -> bool:
        return sender.lower() in (HUMAN, *REFLEX_SOURCES) or self.allow.includes(sender)

    def check_against(self, settings: Any) -> None:
        for intent, action in self.bindings.items():
            if action not in settings.actions:
                hint = did_you_mean(action, settings.actions)
                raise ValueError(f"nmi.bindings.{intent}: there is no [actions.{action}]{hint}")
