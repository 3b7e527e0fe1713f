"""[schedules.NAME] and [later]."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from cns_bridge.contracts.schemas import REFLEX_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import EVERYONE, TRANSPORT, legal_name
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.protocol.topics import check_topic
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.checks import check_declared
from cns_bridge.timing.spans import Seconds, format_span
from cns_bridge.timing.sun import Place, next_event, parse_event


@dataclass(frozen=True)
class LaterSettings:
    """`max_packets` is how many delayed packets one sender may have waiting."""

    max_packets: int = field(default=200_000, metadata={"min": 0})


@dataclass(frozen=True)
class ScheduleSettings:
    """A packet that is sent, or an action that is run, again and again. Replies and bounces go to `sender`.

    An action is given `data` as its slots.
    """

    cron: str | None = None
    timezone: str | None = None
    every: Seconds | None = field(default=None, metadata={"min": 0.1, "max": envelope.LONGEST_SPAN})
    to: str | None = None
    topic: str | None = None
    message: str = ""
    data: dict = field(default_factory=dict)  # type: ignore[type-arg]  # bare, so that it takes any table
    intent: Intent | None = None
    priority: Priority = Priority.NORMAL
    ttl: Seconds | None = field(default=None, metadata={"min": 0.001, "max": envelope.LONGEST_SPAN})
    retain: bool = False
    sender: str = TRANSPORT
    sun: str | None = None
    action: str | None = None

    def __post_init__(self) -> None:
        if [self.cron, self.every, self.sun].count(None) != 2:
            raise ValueError(
                'give either cron, such as "0 */4 * * *", or every, such as "10m", or sun, such as "sunset-30m"'
            )
        if [self.to, self.topic, self.action].count(None) != 2:
            raise ValueError("give either to, an agent, or topic, or action")
        if self.action is not None and (self.message or self.intent or self.sender != TRANSPORT):
            raise ValueError("message, intent and sender go with to or topic; an action has its own")
        if self.timezone is not None and self.cron is None:
            raise ValueError("timezone goes with cron; every and sun are the same in any zone")
        if self.retain and self.topic is None:
            raise ValueError("retain goes with topic")
        if self.to not in (None, EVERYONE):
            legal_name(self.to)
        vars(self).update(sender=legal_name(self.sender), topic=self.topic and check_topic(self.topic))
        if self.sun is None:
            self.turn_after(datetime.now(UTC).timestamp(), None, None)
        else:
            try:
                parse_event(self.sun)
            except ValueError as error:
                raise ValueError(f"sun: {error}") from None
        self.packet("", "").to_bytes()

    def check_with(self, name: str, actions: Mapping[str, ActionSettings], *, has_place: bool) -> None:
        if self.sun and not has_place:
            raise ValueError(f"schedules.{name}.sun: it needs [place], with latitude and longitude")
        if self.action is not None:
            check_declared(f"schedules.{name}.action", self.action, actions)
        if self.action and actions[self.action].confirm == "sender":
            raise ValueError(
                f'schedules.{name}.action: {self.action} has confirm = "sender", and a schedule cannot confirm; '
                'use "human"'
            )

    @property
    def on_wall(self) -> bool:
        """Whether its turns follow the wall clock."""
        return self.every is None

    @property
    def times(self) -> str:
        zone = f" ({self.timezone})" if self.timezone else ""
        return f"every {format_span(self.every)}" if self.every else self.sun or f"{self.cron}{zone}"

    def label(self, name: str, place: Place | None) -> str:
        """Names its file. It changes with its times, so that a turn planned under the old ones is dropped."""
        times = (self.sun, place) if self.sun else (self.cron, self.timezone, self.every)
        return derived_id("schedule", name, repr(times))

    def turn_after(self, now: float, last: float | None, place: Place | None) -> float:
        """The first turn after `now`. `every` keeps the beat of the turn that was due at `last`."""
        if self.every:
            return now + self.every - (0 if last is None else (now - last) % self.every)
        if self.sun and place:
            return next_event(place, parse_event(self.sun), now)
        from cns_bridge.timing.cron import next_turn

        return next_turn(self.cron or "", _zone(self.timezone), now)

    def packet(self, name: str, packet_id: str) -> Packet:
        if self.action is not None:
            return self._command(name, packet_id)
        intent = self.intent or (Intent.SENSE if self.topic else Intent.COMMAND)
        header = Header(self.sender, packet_id, intent, self.priority, self.to or TRANSPORT)
        asked = {"ttl": self.ttl, "publish": self.topic, "retain": self.retain or None}
        return Packet(
            header, Body(envelope.admit(envelope.wrap(envelope.without(self.data), **asked)), self.message)
        )

    def _command(self, name: str, packet_id: str) -> Packet:
        words = f"Schedule {name}: {self.times}"
        data = {
            "reflex": name,
            "action": self.action,
            "stimulus": words,
            "confidence": 1.0,
            "match": "schedule",
            "crossing": {"schedule": name},
            "slots": self.data,
        }
        header = Header(TRANSPORT, packet_id, Intent.COMMAND, self.priority, "nmi")
        return Packet(header, Body(envelope.wrap(data, ttl=self.ttl), words, schema=REFLEX_SCHEMA))


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f'timezone = {name!r:.80} is not a zone, such as "America/Anchorage" or "UTC"'
        ) from None
