"""[actions.NAME] and [nmi]."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from cns_bridge.bus.home.reservations import AgentList
from cns_bridge.contracts.chain import EquipmentSlot
from cns_bridge.contracts.filling import check_mqtt_name, names_in, stand_ins
from cns_bridge.contracts.pulse import IntentType
from cns_bridge.errors import PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import EVERYONE, HUMAN, SERVICES, legal_name
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.protocol.topics import check_topic
from cns_bridge.runtime.settings.checks import check_command, check_declared
from cns_bridge.timing.spans import Seconds

REFLEX_SOURCES = ("pincher", "escalator")

_KINDS = ("run", "send", "publish", "mqtt", "read")
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*"|\[\s*("|\{\s*"))')


class _LeftOut(AgentList):
    """An `allow` that the table does not have."""


@dataclass(frozen=True)
class ActionSettings:
    """Something that a reflex, a trigger, a schedule or a pulse may do.

    It can `run` a command, `send` to an agent, `publish` on a topic or through `mqtt`, or `read` a last value.
    `contracts.filling` fills in the blanks of its topic, `message`, `data` and `say`.
    `needs` has the slots that it cannot do without; left out, those are the slots of its intent.
    `description` says what it does, to a model that chooses and to whoever confirms.
    """

    run: list[str] | None = None
    send: str | None = None
    allow: AgentList = field(default_factory=_LeftOut)
    timeout: Seconds = field(default=10.0, metadata={"min": 0.01, "max": 86400})
    idempotent: bool = False
    needs: list[EquipmentSlot] | None = None
    workers: int = field(default=8, metadata={"min": 1, "max": 256})
    directory: str | None = None
    description: str = ""
    min_confidence: float = field(default=0.0, metadata={"min": 0, "max": 1})
    confirm: Literal["human", "sender"] | None = None
    confirm_seconds: Seconds = field(default=30.0, metadata={"min": 0.01, "max": 7 * 86400})
    publish: str | None = None
    mqtt: str | None = None
    read: str | None = None
    message: str | None = None
    data: dict | None = None  # type: ignore[type-arg]  # bare, so that it takes any table
    retain: bool = False
    say: str | None = None
    old_after: Seconds = field(default=900.0, metadata={"min": 0, "max": envelope.LONGEST_SPAN})

    def __post_init__(self) -> None:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(
                'give either run, such as ["motorctl", "stop"], or send, such as "motor", or one of publish, mqtt '
                "and read, with a topic"
            )
        if self.run is not None:
            check_command(self.run)
        if self.send is not None and legal_name(self.send) == "nmi":
            raise ValueError("send must name another agent than nmi, which runs the action")
        self._check_topic()
        self._check_content()
        # Any local agent could read the value with `last`, so [topics] is what guards it.
        allow = [EVERYONE] if self.read and isinstance(self.allow, _LeftOut) else self.allow
        vars(self).update(allow=AgentList(allow), send=self.send and self.send.lower())

    @property
    def needs_no_program(self) -> bool:
        """Whether nmi carries it out alone, and not a command or an agent."""
        return not self.run and (not self.send or self._has_content)

    @property
    def _has_content(self) -> bool:
        return self.message is not None or self.data is not None

    def check_with(self, name: str, *, has_bridge: bool) -> None:
        if self.mqtt and not has_bridge:
            raise ValueError(f"actions.{name}.mqtt: it needs [mqtt], with the broker's url")
        if has_bridge and f"{self.publish}.".lower().startswith("mqtt."):
            raise ValueError(
                f'actions.{name}.publish: topics under mqtt come from the broker; to send to it, give mqtt = "a/b"'
            )

    def _check_topic(self) -> None:
        for key, check in (("publish", check_topic), ("read", check_topic), ("mqtt", check_mqtt_name)):
            if (template := getattr(self, key)) is not None:
                try:
                    check(stand_ins(template))
                except PacketError as error:
                    raise ValueError(f"{key}: {error}") from None

    def _check_content(self) -> None:
        if self._has_content and (self.run or self.read):
            raise ValueError("message and data go with send, publish or mqtt")
        if self.say is not None and not self.needs_no_program:
            raise ValueError(
                "say goes with read, publish, mqtt, or send with a message; a program says its own"
            )
        if self.retain and not (self.publish or self.mqtt):
            raise ValueError("retain goes with publish or mqtt")
        if self.mqtt and self.message and self.data:
            raise ValueError("an MQTT message has one payload, so give either message or data")
        if self.message and _STARTS_AS_JSON.match(self.message) and names_in(self.message):
            raise ValueError(
                'message: a value could break its JSON; give it as data, such as { state = "{value}" }'
            )
        if self.data is not None:
            _check_keys(self.data)
            try:
                Packet(Header("nmi"), Body(self.data)).to_bytes()
            except PacketError as error:
                raise ValueError(f"data: {error}") from None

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


def _check_keys(data: object) -> None:
    if isinstance(data, dict):
        for key in data:
            if key == envelope.KEY or names_in(key):
                raise ValueError(f"data: {key!r:.60} cannot be a key; only values are filled in")
        data = list(data.values())
    for inner in data if isinstance(data, list) else ():
        _check_keys(inner)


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
            check_declared(f"nmi.bindings.{intent}", action, settings.actions)
