"""A ReasoningPulse: what a mind wants done, how much it matters, and within which limits.

Pulses and constraints are immutable and checked when made. Every fault raises PacketError, a ValueError.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from cns_bridge.contracts.chain import ORIGIN, AgentState, EquipmentSlot, Term, Vector
from cns_bridge.errors import PacketError
from cns_bridge.protocol.ids import new_id

MAX_CONSTRAINTS = 64
LARGEST = 1e15  # sums and distances of such numbers stay finite


def number(value: Any, name: str, least: float = 0.0, most: float = LARGEST) -> float:
    """`value` as a float, or a PacketError that calls it `name`."""
    if isinstance(value, bool) or not hasattr(value, "__float__") or not least <= value <= most:
        raise PacketError(f"{name} must be a number from {least:g} to {most:g}, not {value!r:.60}")
    return float(value)


def vector(value: Any, name: str) -> Vector:
    if isinstance(value, str | Mapping) or not hasattr(value, "__len__") or len(value) != 3:
        raise PacketError(f"{name} must be three numbers, such as [1, 0, 0], not {value!r:.60}")
    x, y, z = (number(part, f"each of {name}", -LARGEST) for part in value)
    return x, y, z


class IntentType(Term):
    NAVIGATE = "navigate"
    INTERACT = "interact"
    OBSERVE = "observe"
    EQUIP = "equip"
    REFLEX = "reflex"
    REST = "rest"


class ConstraintKind(Term):
    TIME_BUDGET = "time_budget"
    ENERGY_CEILING = "energy_ceiling"
    PRECISION = "precision"
    REQUIRED_SLOTS = "required_slots"
    AVOIDED_STATES = "avoided_states"


_LISTS = {ConstraintKind.REQUIRED_SLOTS: EquipmentSlot, ConstraintKind.AVOIDED_STATES: AgentState}


@dataclass(frozen=True)
class Constraint:
    """`value` is a number, or for the last two kinds a tuple of slots or of states."""

    kind: ConstraintKind
    value: Any

    def __post_init__(self) -> None:
        kind, value = ConstraintKind(self.kind), self.value
        if term := _LISTS.get(kind):
            words = value if isinstance(value, list | tuple | set | frozenset) else [value]
            named = {term(word) for word in words}
            value = tuple(member for member in term if member in named)
        else:
            value = number(value, kind, most=1.0 if kind == ConstraintKind.PRECISION else LARGEST)
        vars(self).update(kind=kind, value=value)

    @classmethod
    def time_budget(cls, seconds: float) -> Self:
        """The pulse must be over so soon after it reached the bus."""
        return cls(ConstraintKind.TIME_BUDGET, seconds)

    @classmethod
    def energy_ceiling(cls, energy: float) -> Self:
        """The chain may cost no more."""
        return cls(ConstraintKind.ENERGY_CEILING, energy)

    @classmethod
    def precision(cls, least: float) -> Self:
        """1 - fuzziness must be at least this, from 0 to 1."""
        return cls(ConstraintKind.PRECISION, least)

    @classmethod
    def required_slots(cls, *slots: str | Iterable[str]) -> Self:
        """Each must be equipped already, or by the chain itself."""
        return cls(ConstraintKind.REQUIRED_SLOTS, _flat(slots))

    @classmethod
    def avoided_states(cls, *states: str | Iterable[str]) -> Self:
        """The Claw must be in none of them while the chain runs."""
        return cls(ConstraintKind.AVOIDED_STATES, _flat(states))

    def to_dict(self) -> dict[str, Any]:
        value = [str(word) for word in self.value] if self.kind in _LISTS else self.value
        return {"kind": str(self.kind), "value": value}

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        if not isinstance(data, Mapping) or data.keys() != {"kind", "value"}:
            raise PacketError(
                f'a constraint looks like {{"kind": "precision", "value": 0.9}}, not {data!r:.80}'
            )
        return cls(data["kind"], data["value"])


def _flat(items: Iterable[str | Iterable[str]]) -> list[str]:
    return [word for item in items for word in ([item] if isinstance(item, str) else item)]


@dataclass(frozen=True)
class ReasoningPulse:
    """`energy_quota` is the most that its chain may cost. `stimulus` is the text that caused it, if any."""

    intent_type: IntentType
    target_coordinates: Vector = ORIGIN
    gravity: float = 0.5
    energy_quota: float = 1.0
    constraints: tuple[Constraint, ...] = ()
    stimulus: str | None = None
    pulse_id: str = field(default_factory=new_id)

    def __post_init__(self) -> None:
        constraints, target = self.constraints, self.target_coordinates
        if not isinstance(constraints, list | tuple) or len(constraints) > MAX_CONSTRAINTS:
            raise PacketError(f"constraints must be a list of at most {MAX_CONSTRAINTS}")
        if not isinstance(self.stimulus, str | None):
            raise PacketError(f"stimulus must be text, not {self.stimulus!r:.60}")
        if not isinstance(self.pulse_id, str):
            raise PacketError(f"pulse_id must be text, not {self.pulse_id!r:.60}")
        vars(self).update(
            intent_type=IntentType(self.intent_type),
            target_coordinates=target if target is ORIGIN else vector(target, "target_coordinates"),
            gravity=number(self.gravity, "gravity", most=1.0),
            energy_quota=number(self.energy_quota, "energy_quota"),
            constraints=tuple(
                c if isinstance(c, Constraint) else Constraint.from_dict(c) for c in constraints
            ),
        )

    def with_gravity(self, gravity: float) -> Self:
        return replace(self, gravity=gravity)

    def with_energy(self, energy_quota: float) -> Self:
        return replace(self, energy_quota=energy_quota)

    def with_constraint(self, constraint: Constraint) -> Self:
        return replace(self, constraints=(*self.constraints, constraint))

    def limits(self, kind: ConstraintKind) -> list[Any]:
        """The values of its constraints of one kind. All of them hold."""
        return [constraint.value for constraint in self.constraints if constraint.kind == kind]

    def to_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "intent_type": str(self.intent_type),
            "target_coordinates": list(self.target_coordinates),
            "constraints": [constraint.to_dict() for constraint in self.constraints],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Only `intent_type` is needed. Keys that are not fields are passed over."""
        if data.get("intent_type") is None:
            raise PacketError(f"a pulse needs an intent_type, one of: {', '.join(IntentType)}")
        return cls(**{key.name: data[key.name] for key in fields(cls) if data.get(key.name) is not None})
