"""All of cns.toml. A service's tables are declared in a file of this package, and joined here."""

from dataclasses import dataclass, field

from cns_bridge.bus.home import Home
from cns_bridge.bus.home.config import load_settings
from cns_bridge.bus.home.reservations import Kind
from cns_bridge.bus.topics.rules import TopicSettings
from cns_bridge.protocol.context import EscalationRule
from cns_bridge.protocol.names import HUMAN, SERVICES, did_you_mean, legal_name
from cns_bridge.runtime.settings.a2a import A2aSettings
from cns_bridge.runtime.settings.actions import ActionSettings, NmiSettings
from cns_bridge.runtime.settings.agents import AgentSettings, CodingSettings, PollerSettings
from cns_bridge.runtime.settings.escalator import EscalatorSettings, RuleSettings, TierSettings
from cns_bridge.runtime.settings.guardian import GuardianSettings, MoodSettings
from cns_bridge.runtime.settings.later import LaterSettings, ScheduleSettings
from cns_bridge.runtime.settings.models import ModelSettings
from cns_bridge.runtime.settings.mqtt import MqttSettings
from cns_bridge.runtime.settings.operations import LedgerSettings, LogSettings, MetricsSettings
from cns_bridge.runtime.settings.pincher import PincherSettings
from cns_bridge.runtime.settings.triggers import TriggerSettings
from cns_bridge.runtime.settings.wyoming import WyomingSettings
from cns_bridge.timing.sun import Place


@dataclass(frozen=True)
class Settings(TopicSettings):
    agents: dict[str, AgentSettings] = field(default_factory=dict)
    poller: PollerSettings = field(default_factory=PollerSettings)
    models: dict[str, ModelSettings] = field(default_factory=dict)
    actions: dict[str, ActionSettings] = field(default_factory=dict)
    nmi: NmiSettings = field(default_factory=NmiSettings)
    pincher: PincherSettings = field(default_factory=PincherSettings)
    tiers: dict[str, TierSettings] = field(default_factory=dict)
    rules: list[RuleSettings] = field(default_factory=list)
    escalation: list[EscalationRule] = field(default_factory=lambda: [EscalationRule()])
    escalator: EscalatorSettings = field(default_factory=EscalatorSettings)
    schedules: dict[str, ScheduleSettings] = field(default_factory=dict)
    later: LaterSettings = field(default_factory=LaterSettings)
    ledger: LedgerSettings = field(default_factory=LedgerSettings)
    guardian: GuardianSettings = field(default_factory=GuardianSettings)
    mood: MoodSettings = field(default_factory=MoodSettings)
    mqtt: MqttSettings | None = None
    wyoming: WyomingSettings | None = None
    a2a: A2aSettings | None = None
    coding: CodingSettings = field(default_factory=CodingSettings)
    logs: LogSettings = field(default_factory=LogSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
    triggers: dict[str, TriggerSettings] = field(default_factory=dict)
    place: Place | None = None

    @property
    def harmless_actions(self) -> set[str]:
        """Those that change nothing."""
        return {name for name, action in self.actions.items() if action.read}

    def __post_init__(self) -> None:
        legal_name(self.hermes)
        for tier in self.tiers.keys() - {"small", "big"}:
            raise ValueError(
                f"tiers.{tier}: the tiers are small and big{did_you_mean(tier, ['small', 'big'])}"
            )
        declared = set()
        for name in (*self.agents, *self.models):
            if legal_name(name) in (*SERVICES, HUMAN) or name.lower() in self.bridges:
                raise ValueError(f"agents.{name}: that name belongs to the bus; choose another")
            if name.lower() in declared:
                raise ValueError(f"agents.{name}: that agent is declared twice; names ignore letter case")
            declared.add(name.lower())
        for name, action in self.actions.items():
            action.check_with(name, has_bridge=self.mqtt is not None)
        for name, schedule in self.schedules.items():
            schedule.check_with(name, self.actions, has_place=self.place is not None)
        for name, trigger in self.triggers.items():
            trigger.check_with(name, self.actions, has_place=self.place is not None)
        for table in vars(self).values():  # a table may have to agree with another
            if hasattr(table, "check_against"):
                table.check_against(self)

    @property
    def bridges(self) -> list[str]:
        """The names of the bridges that are configured. Each is an agent, which `*` does not include."""
        return [name for name in ("mqtt", "wyoming", "a2a") if getattr(self, name)]

    @property
    def reserved_names(self) -> dict[str, Kind]:
        """The bridges, and the agents that stand for an A2A agent elsewhere."""
        bridges: dict[str, Kind] = dict.fromkeys(self.bridges, "bridge")
        return bridges | dict.fromkeys(self.a2a.agents if self.a2a else (), "proxy")


def settings_of(home: Home, content: bytes | None = None) -> Settings:
    """Reads and checks the whole file, or `content` in its place. Raises SettingsError."""
    settings = load_settings(Settings, home.require().settings_file, content)
    lists = settings.nmi.allow, settings.pincher.teachers, *(one.allow for one in settings.actions.values())
    for agents in lists:
        agents.is_local = home.registry.is_local
    return settings
