"""The body that chains act on: what it holds, where it is, and whether it is in Error."""

import math
from dataclasses import dataclass, field
from hashlib import sha256

from cns_bridge.contracts.chain import ORIGIN, AgentState, EquipmentSlot, Vector

STEP_LENGTH = 1.0


@dataclass
class Claw:
    """`fault` says why it is in Error. `running` counts the actions under way."""

    slots: set[EquipmentSlot] = field(default_factory=set)
    position: Vector = ORIGIN
    fault: str | None = None
    running: int = 0

    @property
    def state(self) -> AgentState:
        """Thinking takes no time, so it shows only among the commands that a frame lists."""
        if self.fault is not None:
            return AgentState.ERROR
        return AgentState.ACTING if self.running else AgentState.IDLE

    @property
    def equipped(self) -> tuple[EquipmentSlot, ...]:
        """From head to special."""
        return tuple(slot for slot in EquipmentSlot if slot in self.slots) if self.slots else ()

    @property
    def state_hash(self) -> str:
        """Equal for the same state, slots and position, in any process."""
        text = f"{self.state} {','.join(self.equipped)} {self.position}"
        return sha256(text.encode()).hexdigest()[:16]

    def stride_toward(self, target: Vector) -> Vector:
        """The move that one step makes. It never overshoots."""
        share = STEP_LENGTH / max(STEP_LENGTH, math.dist(self.position, target))
        x, y, z = ((there - here) * share for here, there in zip(self.position, target, strict=True))
        return x, y, z

    def move(self, delta: Vector) -> None:
        x, y, z = (here + change for here, change in zip(self.position, delta, strict=True))
        self.position = x, y, z
