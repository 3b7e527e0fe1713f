"""[topics] and [transport] of cns.toml: who may publish and subscribe, what is kept, and how much."""

from dataclasses import dataclass, field, fields
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.bus.home.config import BusSettings, load_settings
from cns_bridge.bus.home.reservations import AgentList, Reservations
from cns_bridge.errors import PacketError
from cns_bridge.protocol.envelope import LONGEST_SPAN
from cns_bridge.protocol.names import SERVICES
from cns_bridge.protocol.topics import breadth, check_pattern, matches, overlap
from cns_bridge.timing.spans import Seconds


@dataclass(frozen=True)
class TopicTable:
    """A key that is left out is taken from the next most specific table that matches."""

    publishers: AgentList | None = None
    subscribers: AgentList | None = None
    ledger: bool | None = None
    history: Seconds | None = field(default=None, metadata={"min": 0, "max": LONGEST_SPAN})
    flush: Seconds | None = field(default=None, metadata={"min": 0, "max": 3600})

    def __post_init__(self) -> None:
        for key in ("publishers", "subscribers"):
            if (names := getattr(self, key)) is not None:
                vars(self)[key] = AgentList(names)


@dataclass(frozen=True)
class TransportSettings:
    max_subscriptions: int = field(default=20_000, metadata={"min": 1})  # of one agent
    max_retained_topics: int = field(default=10_000, metadata={"min": 1})

    def check_against(self, settings: "TopicSettings") -> None:
        spelt: dict[str, str] = {}
        for pattern in settings.topics:
            try:
                first = spelt.setdefault(check_pattern(pattern), pattern)
            except PacketError as error:
                raise ValueError(f"topics.{pattern}: {error}") from None
            if first != pattern:
                raise ValueError(
                    f"topics.{pattern}: it is the same as {first}, since topics ignore letter case"
                )


@dataclass(frozen=True)
class TopicSettings(BusSettings):
    topics: dict[str, TopicTable] = field(default_factory=dict)
    transport: TransportSettings = field(default_factory=TransportSettings)


class Rules:
    """Pure. The services may publish and subscribe anywhere, since the same file tells them to."""

    def __init__(self, settings: TopicSettings, reserved: Reservations) -> None:
        self.limits, self._reserved = settings.transport, reserved
        tables = ((pattern.lower(), table) for pattern, table in settings.topics.items())
        self._tables = sorted(tables, key=lambda item: breadth(item[0]))

    @classmethod
    def of(cls, home: Home) -> "Rules":
        """As cns.toml has them now."""
        return cls(
            load_settings(TopicSettings, home.settings_file, whole=False), home.registry.reservations()
        )

    def table_for(self, topic: str) -> TopicTable:
        return TopicTable(**{key.name: self._find(key.name, topic)[1] for key in fields(TopicTable)})

    def flush_for(self, topic: str) -> float | None:
        seconds: float | None = self._find("flush", topic)[1]
        return seconds

    def unindexed(self) -> list[str]:
        """The patterns whose publications the ledger leaves out."""
        return [one for one, table in self._tables if table.ledger is False or table.history is not None]

    def is_relayed(self, topic: str) -> bool:
        """Whether it comes through a bridge or a link."""
        return self._reserved.of_topic(topic) is not None

    def may_subscribe(self, agent: str, topic: str) -> bool:
        return not self._why_not(agent, "subscribers", topic)

    def check_publish(self, agent: str, topic: str) -> None:
        if reason := self._why_not_publish(agent, topic):
            raise PacketError(f"{agent} may not publish on {topic}: {reason}")

    def check_subscribe(self, agent: str, pattern: str) -> None:
        """A pattern is refused only if no topic that it matches is open to the agent."""
        parts = filter(None, (overlap(pattern, other) for other, _ in self._tables))
        reason = self._why_not(agent, "subscribers", pattern)
        if reason and not any(self.may_subscribe(agent, part) for part in parts):
            raise PacketError(f"{agent} may not subscribe to {pattern}: {reason}")

    def _why_not_publish(self, agent: str, topic: str) -> str:
        if (holder := self._reserved.of_topic(topic)) and not holder.covers_agent(agent):
            return f"it is reserved for {holder}"
        return self._why_not(agent, "publishers", topic)

    def _why_not(self, agent: str, key: str, topic: str) -> str:
        if key == "subscribers" and self._reserved.peer_of(agent) == agent:  # its topics were exported to it
            return ""
        pattern, names = self._find(key, topic)
        if names is None or agent in SERVICES or names.includes(agent, self._reserved.is_local):
            return ""
        return f'it is not among the {key} under [topics."{pattern}"] in cns.toml'

    def _find(self, key: str, topic: str) -> tuple[str, Any]:
        for pattern, table in self._tables:
            if (value := getattr(table, key)) is not None and matches(pattern, topic):
                return pattern, value
        return "", None
