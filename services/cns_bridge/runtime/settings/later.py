"""[schedules.NAME] and [later]."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import EVERYONE, TRANSPORT, legal_name
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.timing.spans import Seconds, format_span


@dataclass(frozen=True)
class LaterSettings:
    """`max_packets` is how many delayed packets one sender may have waiting."""

    max_packets: int = field(default=200_000, metadata={"min": 0})


@dataclass(frozen=True)
class ScheduleSettings:
    """A packet that is sent again and again. Replies and bounces go to `sender`."""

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

    def __post_init__(self) -> None:
        if (self.cron is None) == (self.every is None):
            raise ValueError('give either cron, such as "0 */4 * * *", or every, such as "10m"')
        if (self.to is None) == (self.topic is None):
            raise ValueError("give either to, an agent, or topic")
        if self.timezone is not None and self.cron is None:
            raise ValueError("timezone goes with cron; every is the same span in any zone")
        if self.retain and self.topic is None:
            raise ValueError("retain goes with topic")
        if self.to not in (None, EVERYONE):
            legal_name(self.to)
        vars(self).update(sender=legal_name(self.sender))
        self.turn_after(datetime.now(UTC).timestamp(), None)
        self.packet("").to_bytes()

    @property
    def times(self) -> str:
        zone = f" ({self.timezone})" if self.timezone else ""
        return f"every {format_span(self.every)}" if self.every else f"{self.cron}{zone}"

    def label(self, name: str) -> str:
        """Names its file. It changes with its times, so that a turn planned under the old ones is dropped."""
        return derived_id("schedule", name, repr((self.cron, self.timezone, self.every)))

    def turn_after(self, now: float, last: float | None) -> float:
        """The first turn after `now`. `every` keeps the beat of the turn that was due at `last`."""
        if self.every:
            return now + self.every - (0 if last is None else (now - last) % self.every)
        from cns_bridge.timing.cron import next_turn

        return next_turn(self.cron or "", _zone(self.timezone), now)

    def packet(self, packet_id: str) -> Packet:
        intent = self.intent or (Intent.SENSE if self.topic else Intent.COMMAND)
        header = Header(self.sender, packet_id, intent, self.priority, self.to or TRANSPORT)
        asked = {"ttl": self.ttl, "publish": self.topic, "retain": self.retain or None}
        return Packet(
            header, Body(envelope.admit(envelope.wrap(envelope.without(self.data), **asked)), self.message)
        )


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f'timezone = {name!r:.80} is not a zone, such as "America/Anchorage" or "UTC"'
        ) from None
