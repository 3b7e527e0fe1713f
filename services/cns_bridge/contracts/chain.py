"""What the Claw is told to do: its slots and states, single commands, and chains of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from cns_bridge.errors import PacketError

Vector = tuple[float, float, float]
ORIGIN: Vector = (0.0, 0.0, 0.0)
COMMAND_COST = 0.1


class Term(StrEnum):
    """Read in any letter case, with or without the marks between words: `PartialSuccess`, `set-state`."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        letters = "".join(filter(str.isalnum, str(value)[:60])).lower()
        for member in cls:
            if member.replace("_", "") == letters:
                return member
        raise PacketError(f"unknown {cls.__name__} {value!r:.60}; use one of: {', '.join(cls)}")


class EquipmentSlot(Term):
    HEAD = "head"
    TORSO = "torso"
    ARMS = "arms"
    LEGS = "legs"
    SPECIAL = "special"


class AgentState(Term):
    IDLE = "idle"
    THINKING = "thinking"
    ACTING = "acting"
    ERROR = "error"


class ClawAction(Term):
    EQUIP = "equip"
    UNEQUIP = "unequip"
    STEP = "step"
    SET_STATE = "set_state"
    INVOKE = "invoke"


_OPERANDS = {
    ClawAction.EQUIP: "slot",
    ClawAction.UNEQUIP: "slot",
    ClawAction.SET_STATE: "state",
    ClawAction.INVOKE: "name",
}


@dataclass(frozen=True)
class Command:
    """`name` is the declared action to invoke, or what a step is for. Only the non-essential is trimmed."""

    action: ClawAction
    slot: EquipmentSlot | None = None
    state: AgentState | None = None
    target: Vector | None = None
    name: str | None = None
    essential: bool = True

    def __post_init__(self) -> None:
        if (operand := _OPERANDS.get(self.action)) and getattr(self, operand) is None:
            raise PacketError(f"a command to {self.action} needs a {operand}")

    @classmethod
    def equip(cls, slot: str, *, essential: bool = True) -> Self:
        return cls(ClawAction.EQUIP, slot=EquipmentSlot(slot), essential=essential)

    @classmethod
    def unequip(cls, slot: str) -> Self:
        return cls(ClawAction.UNEQUIP, slot=EquipmentSlot(slot))

    @classmethod
    def step(cls, target: Vector | None = None, *, name: str | None = None) -> Self:
        """A move toward `target`, or with none a unit of work on the spot."""
        return cls(ClawAction.STEP, target=target, name=name)

    @classmethod
    def set_state(cls, state: str) -> Self:
        state = AgentState(state)
        return cls(ClawAction.SET_STATE, state=state, essential=state != AgentState.THINKING)

    @classmethod
    def invoke(cls, name: str) -> Self:
        return cls(ClawAction.INVOKE, name=name)

    def __str__(self) -> str:
        """As telemetry lists it: `equip arms`, `set_state thinking`, `invoke stop`, `step`."""
        operand = self.slot or self.state or self.name
        return f"{self.action} {operand}" if operand else str(self.action)

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "target": self.target and list(self.target)}


@dataclass(frozen=True)
class CommandChain:
    """`trimmed` has the commands that tension removed. A chain that is a `reflex` runs however tired."""

    source_pulse_id: str
    commands: tuple[Command, ...] = ()
    estimated_cost: float = 0.0
    trimmed: tuple[Command, ...] = ()
    reflex: bool = False

    def __iter__(self) -> Iterator[Command]:
        return iter(self.commands)

    def __len__(self) -> int:
        return len(self.commands)

    @property
    def states(self) -> list[AgentState]:
        """The states that it passes through, in order."""
        return [command.state for command in self.commands if command.state]

    def to_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "commands": [command.to_dict() for command in self.commands],
            "trimmed": [command.to_dict() for command in self.trimmed],
        }


def cost_of(commands: int, tension: float) -> float:
    """The energy that so many commands take."""
    return round(commands * COMMAND_COST * (1 + tension), 9)  # so that three of 0.1 fit a quota of 0.3


_ACT = Command.set_state(AgentState.ACTING)


def reflex_commands(reflex: str | None, action: str | None) -> tuple[Command, ...]:
    """Straight to Acting, then the declared action, or with none a bare step."""
    return _ACT, Command.invoke(action) if action else Command.step(name=reflex)
