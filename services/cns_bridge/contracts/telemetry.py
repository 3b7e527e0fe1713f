"""What comes back from the Claw. `TelemetryFrame.to_dict()` is the `data` of nmi's reply."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, Self

from cns_bridge.contracts.chain import AgentState, EquipmentSlot, Term, Vector
from cns_bridge.contracts.pulse import LARGEST, number, vector
from cns_bridge.errors import PacketError


class Status(Term):
    SUCCESS = "success"
    PARTIAL_SUCCESS = "partial_success"
    FAILURE = "failure"
    REROUTE = RE_ROUTE = "re_route"
    RETHINK = RE_THINK = "re_think"

    @property
    def label(self) -> str:
        """As JSON has it: Success, PartialSuccess, Failure, ReRoute or ReThink."""
        return _LABELS[self]

    @property
    def ok(self) -> bool:
        return self in (Status.SUCCESS, Status.PARTIAL_SUCCESS)


_LABELS = {status: status.title().replace("_", "") for status in Status}


class ContactState(Term):
    NONE = "none"
    SOFT = "soft"
    HARD = "hard"
    PUSHING = "pushing"


def _measure(value: Any, name: str) -> float:
    return number(value, name, -LARGEST)


_READINGS: dict[str, Any] = {
    "velocity": lambda value, name: (vector if isinstance(value, list | tuple) else _measure)(value, name),
    "proximity": _measure,
    "contact_state": lambda value, name: ContactState(value),
    "resistance": _measure,
    "positional_delta": vector,
}


@dataclass(frozen=True)
class SensorPayload:
    """A reading that nothing reported is None."""

    velocity: float | Vector | None = None
    proximity: float | None = None
    contact_state: ContactState | None = None
    resistance: float | None = None
    positional_delta: Vector | None = None
    extras: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        data = {key: list(value) if isinstance(value, tuple) else value for key, value in vars(self).items()}
        return {**data, "contact_state": self.contact_state and str(self.contact_state)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Loses nothing: other keys, and readings of the wrong shape, go to `extras`."""
        extras, readings = dict(data), {}
        for name, read in _READINGS.items():
            with suppress(PacketError):
                if extras.get(name) is not None:
                    readings[name] = read(extras[name], name)
                extras.pop(name, None)
        if isinstance(extras.get("extras"), dict):
            extras = extras.pop("extras") | extras
        return cls(**readings, extras=extras)


@dataclass(frozen=True)
class TelemetryFrame:
    """`executed` and `trimmed` list commands. `state`, `slots` and `energy` are the Claw's afterwards.

    `say` is what the action had to say, for a person to read or hear.
    """

    pulse_id: str
    timestamp: str
    tension_at_execution: float
    state_hash: str
    sensor_data: SensorPayload
    fulfillment_status: Status
    reason: str | None = None
    executed: tuple[str, ...] = ()
    trimmed: tuple[str, ...] = ()
    state: AgentState = AgentState.IDLE
    slots: tuple[EquipmentSlot, ...] = ()
    energy: float = 0.0
    energy_spent: float = 0.0
    fuzziness: float = 0.0
    may_have_run: bool = False
    say: str | None = None

    def summary(self) -> str:
        """One line for a person: the status, then the reason or what ran."""
        detail = self.reason or ", ".join(self.executed)
        return f"{self.fulfillment_status.label}: {detail}" if detail else self.fulfillment_status.label

    def to_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "sensor_data": self.sensor_data.to_dict(),
            "fulfillment_status": self.fulfillment_status.label,
            "executed": list(self.executed),
            "trimmed": list(self.trimmed),
            "state": str(self.state),
            "slots": [str(slot) for slot in self.slots],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Keys that are not fields are passed over."""
        known = {key.name: data[key.name] for key in fields(cls) if key.name in data}
        try:
            known.update(
                sensor_data=SensorPayload.from_dict(data["sensor_data"]),
                fulfillment_status=Status(data["fulfillment_status"]),
                executed=tuple(data.get("executed", ())),
                trimmed=tuple(data.get("trimmed", ())),
                state=AgentState(data.get("state", AgentState.IDLE)),
                slots=tuple(map(EquipmentSlot, data.get("slots", ()))),
            )
            return cls(**known)
        except (KeyError, TypeError) as error:
            raise PacketError(f"not a telemetry frame ({type(error).__name__}: {error})") from None
