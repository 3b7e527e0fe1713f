"""All of cns.toml. A service's tables are declared in a file of this package, and joined here."""

from dataclasses import dataclass, field

from cns_bridge.bus.config import BusSettings, load_settings
from cns_bridge.bus.home import Home
from cns_bridge.protocol.names import HUMAN, SERVICES, legal_name
from cns_bridge.runtime.settings.agents import AgentSettings, PollerSettings
from cns_bridge.runtime.settings.operations import LogSettings, MetricsSettings


@dataclass(frozen=True)
class Settings(BusSettings):
    agents: dict[str, AgentSettings] = field(default_factory=dict)
    poller: PollerSettings = field(default_factory=PollerSettings)
    logs: LogSettings = field(default_factory=LogSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)

    def __post_init__(self) -> None:
        legal_name(self.hermes)
        declared = set()
        for name in self.agents:
            if legal_name(name) in (*SERVICES, HUMAN):
                raise ValueError(f"agents.{name}: that name belongs to the bus; choose another")
            if name.lower() in declared:
                raise ValueError(f"agents.{name}: that agent is declared twice; names ignore letter case")
            declared.add(name.lower())


def settings_of(home: Home) -> Settings:
    """Reads and checks the whole file. Raises SettingsError."""
    return load_settings(Settings, home.require().settings_file)
