"""A command to nmi, checked, and the packets that follow from it. No I/O."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from math import inf
from typing import Any, Self

from cns_bridge.bus.backup.mark import Restoration
from cns_bridge.contracts.chain import CommandChain, reflex_commands
from cns_bridge.contracts.crossing import report
from cns_bridge.contracts.pulse import ConstraintKind, IntentType, ReasoningPulse, number
from cns_bridge.contracts.reflex import PincherHook
from cns_bridge.contracts.schemas import (
    ACTION_SCHEMA,
    PULSE_SCHEMA,
    REFLEX_SCHEMA,
    RESET_SCHEMA,
    TELEMETRY_SCHEMA,
    TENSION_SCHEMA,
)
from cns_bridge.contracts.telemetry import TelemetryFrame
from cns_bridge.errors import PacketError
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import BOUNCE_SCHEMA, HERMES, HUMAN, TRANSPORT, did_you_mean
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings.actions import REFLEX_SOURCES, NmiSettings
from cns_bridge.timing.moments import to_datetime

_MATCH_KEYS = ("reflex", "confidence", "match")
# What a novel pulse carries beside its own fields, so that hermes can send one on as it came.
_PASSENGERS = {
    *_MATCH_KEYS,
    "stimulus_id",
    "sender",
    "reason",
    "caused_by",
    "stimulus_data",
    "slotted",
    "turns",
}
_JITTER = 0.25
_PULSE_KEYS = ReasoningPulse.__dataclass_fields__.keys()

Letter = dict[str, Any]  # the keywords of Agent.send


@dataclass
class Order:
    """`origin` and `packet_id` name the command. Telemetry goes to `sender`, as the answer to `answers`.

    `seen` is when the stimulus or the pulse reached the bus, or None if it waited through an outage.
    `attempts` counts the times that its action was started. `crossing` names the trigger or schedule behind it.
    `asked` is who must confirm it, within `patience` seconds of `asked_at` on the bus's clock, and `answer_id`
    is their answer. `ahead` is how far that clock was ahead of the wall clock when `expires` was read.
    `reading` has the `message` and `data` that set the trigger off, and `depth` counts the rules that led here.
    """

    origin: str
    packet_id: str
    timestamp: str
    priority: str
    sender: str
    answers: str
    pulse: ReasoningPulse
    seen: float | None
    action: str | None = None
    expires: float | None = None
    match: dict[str, Any] = field(default_factory=dict)
    reset: bool = False
    attempts: int = 0
    slots: dict[str, Any] = field(default_factory=dict)
    taught: bool = False
    crossing: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    asked: str | None = None
    asked_at: float = 0.0
    patience: float = 0.0
    answer_id: str | None = None
    confirmed: bool = False
    ahead: float = 0.0
    thread: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    depth: int = 1
    is_timer: bool = False

    @classmethod
    def read(cls, packet: Packet, seen: float | None, settings: NmiSettings) -> Self:
        """Raises PacketError for a sender that is not allowed, or a command that makes no sense."""
        header, schema, data = packet.header, packet.body.schema, packet.data
        origin, packet_id = header.origin_id, header.packet_id
        is_turn = origin == TRANSPORT and schema == REFLEX_SCHEMA  # of a schedule
        if not (is_turn or settings.allows(origin)):
            raise PacketError(
                f'{origin} may not send to nmi; add "{origin}" to allow under [nmi] in cns.toml'
            )
        envelope = origin, packet_id, header.timestamp, header.priority
        if schema == REFLEX_SCHEMA:
            if not (is_turn or origin in REFLEX_SOURCES):
                raise PacketError(
                    f"only pincher and escalator may send {REFLEX_SCHEMA}; try 'cns pulse reflex'"
                )
            return cls(
                *envelope,
                _text(data, "sender") or origin,
                _text(data, "stimulus_id") or packet_id,
                ReasoningPulse(IntentType.REFLEX, stimulus=_text(data, "stimulus"), pulse_id=packet_id),
                seen if data.get("first_seen") is None else number(data["first_seen"], "first_seen"),
                _text(data, "action"),
                None if is_turn else number(data.get("expires"), "expires"),
                {key: data.get(key) for key in _MATCH_KEYS},
                slots=_object(data, "slots"),
                taught=origin == "pincher" and data.get("taught") is True,
                crossing=_object(data, "crossing") if is_turn or origin == "pincher" else {},
                reading=_object(data, "reading"),
                depth=int(number(data.get("depth", 1), "depth")),
                is_timer=data.get("is_timer") is True,
                thread=packet.thread,
            )
        if schema == RESET_SCHEMA:
            pulse = ReasoningPulse(IntentType.REST, pulse_id=packet_id)
            return cls(*envelope, origin, packet_id, pulse, seen, reset=True)
        if schema != PULSE_SCHEMA and not (schema is None and "intent_type" in data):
            raise PacketError(f"nmi takes a pulse (schema {PULSE_SCHEMA}); see 'cns pulse --help'")
        # A misspelt "constraints" must not let the pulse run without them.
        for key in data.keys() - _PULSE_KEYS - _PASSENGERS:
            raise PacketError(f"a pulse has no field {key!r:.60}{did_you_mean(key, _PULSE_KEYS)}")
        pulse = ReasoningPulse.from_dict({**data, "pulse_id": data.get("pulse_id") or packet_id})
        return cls(
            *envelope,
            origin,
            packet_id,
            pulse,
            seen,
            settings.bindings.get(pulse.intent_type),
            thread=packet.thread,
        )

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "pulse": ReasoningPulse.from_dict(data["pulse"])})

    def allow_for_the_clock(self, arrived: float, ahead: float) -> None:
        """A reflex that seems to have `arrived` before it was written has seen the wall clock set back."""
        self.ahead = ahead
        if (
            self.expires is not None
            and (set_back := to_datetime(self.timestamp).timestamp() - arrived) > _JITTER
        ):
            self.expires -= set_back
            self.seen = self.seen and self.seen - set_back

    def is_from_before(self, restored: Restoration, ahead: float) -> bool:
        """`ahead` is how far the bus's clock is ahead of the wall clock. Of unknown age, it goes by its own date."""
        if self.seen is not None:
            return self.seen + ahead <= restored.clock
        try:
            return to_datetime(self.timestamp).timestamp() <= restored.wall
        except (ValueError, OverflowError):
            return restored != Restoration()

    def to_dict(self) -> dict[str, Any]:
        return {key.name: getattr(self, key.name) for key in fields(self)} | {"pulse": self.pulse.to_dict()}

    @cached_property
    def key(self) -> str:
        """Names the command, and is the id of its telemetry, which is therefore routed once."""
        return derived_id("nmi", self.origin, self.packet_id)

    @property
    def is_reflex(self) -> bool:
        return self.pulse.intent_type == IntentType.REFLEX

    @property
    def has_a_persons_yes(self) -> bool:
        return self.confirmed and self.asked == HUMAN

    @property
    def cause(self) -> str:
        if not self.match:
            return "pulse"
        if self.origin == TRANSPORT:
            return "schedule"
        return "trigger" if self.crossing else "stimulus" if self.origin == "pincher" else "model"

    @property
    def start_by(self) -> float:
        """The time after which it is too late to begin."""
        budgets = self.pulse.limits(ConstraintKind.TIME_BUDGET)
        spent = (self.seen or 0.0) + float(min(budgets)) if budgets else inf
        return spent if self.expires is None else min(spent, self.expires)

    def chain(self) -> CommandChain | None:
        """The chain of a matched reflex. None for a pulse, which is translated."""
        if not self.match:
            return None
        return CommandChain(self.packet_id, reflex_commands(self.match["reflex"], self.action), reflex=True)

    def request(self) -> dict[str, Any]:
        """What its action is given."""
        own: dict[str, Any] = {"action": self.action, "sender": self.sender, "slots": self.slots}
        if self.cause == "trigger":
            own["reading"] = self.reading or None
        return {**self.pulse.to_dict(), **self.match, **self.crossing, **own}

    def to_agent(self, agent: str, expires: float) -> Letter:
        data = {**self.request(), "expires": expires, "caused_by": self._causes()}
        return self.letter(f"action {self.attempts}", agent, Intent.COMMAND, ACTION_SCHEMA, self.action, data)

    def telemetry(self, frame: TelemetryFrame) -> Letter:
        data = frame.to_dict()
        if self.match:  # a frame's own `slots` are the Claw's
            data.update(self.match, **self.crossing, action=self.action, reflex_slots=self.slots)
        if self.match or self.answer_id:
            data["caused_by"] = self._causes()
        return {
            "packet_id": self.key,
            "destination_id": self.sender,
            "correlation_id": self.answers,
            "intent": Intent.RESPONSE,
            "priority": self.priority,
            "schema": TELEMETRY_SCHEMA,
            "message": frame.summary(),
            "thread": self.thread,
            "data": data,
        }

    def bounce(self, reason: str) -> Letter:
        """For the sender behind a reflex, whom a bounce of the command itself would not reach."""
        data = {"reason": reason, "dead_letter": None, "destination_id": "nmi", "caused_by": [self.packet_id]}
        letter = self.letter("bounce", self.sender, Intent.RESPONSE, BOUNCE_SCHEMA, reason, data)
        return {**letter, "correlation_id": self.answers, "thread": self.thread}

    def report(self, reason: str) -> Letter:
        """Tells a person that its action did not run, or did not succeed."""
        words = self.pulse.stimulus if self.crossing else f"{self.sender} asked for {self.action}"
        if self.has_a_persons_yes:
            words = f"{words} and you said yes"
        letter = report(str(words), self.crossing, str(self.action), reason, self._causes())
        return {**letter, "packet_id": self.id_for("report"), "priority": self.priority}

    def novel(self, reason: str) -> Letter:
        stimulus = self.pulse.stimulus or ""
        data = {
            **PincherHook.escalate(stimulus).to_dict(),
            "pulse_id": self.packet_id,
            "stimulus_id": self.answers,
            "sender": self.sender,
            "reason": reason,
            "caused_by": [self.packet_id],
        }
        return self.letter("novel", HERMES, Intent.QUERY, PULSE_SCHEMA, stimulus, data) | {
            "thread": self.thread
        }

    def alert(self, tension: float, energy: float) -> Letter:
        message = f"Tension is {tension:.2f}, with {energy:.2f} energy left: rest, or send lighter pulses."
        data = {"tension": tension, "energy": energy, "caused_by": [self.packet_id]}
        letter = self.letter("alert", HERMES, Intent.ALERT, TENSION_SCHEMA, message, data)
        return {**letter, "priority": Priority.HIGH}

    def id_for(self, purpose: str) -> str:
        return derived_id("nmi", self.origin, self.packet_id, purpose)

    def letter(
        self,
        purpose: str,
        to: str,
        intent: Intent,
        schema: str | None,
        message: str | None,
        data: dict[str, Any],
    ) -> Letter:
        return {
            "packet_id": self.id_for(purpose),
            "destination_id": to,
            "intent": intent,
            "priority": self.priority,
            "schema": schema,
            "message": message or "",
            "data": data,
        }

    def _causes(self) -> list[str]:
        return [self.packet_id, self.answer_id] if self.answer_id else [self.packet_id]


def _object(data: dict[str, Any], key: str) -> dict[str, Any]:
    value = data.get(key)
    if not isinstance(value, dict | None):
        raise PacketError(f"{key} must be an object, not {value!r:.60}")
    return value or {}


def _text(data: dict[str, Any], key: str) -> str | None:
    value = data.get(key)
    if not isinstance(value, str | None):
        raise PacketError(f"{key} must be text, not {value!r:.60}")
    return value
