"""How the exports and the agents elsewhere stand, for `status` and `doctor`."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.integrations.bridging.state import StateFile
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings.a2a import NAME, A2aSettings


@dataclass(frozen=True)
class Report:
    """`troubles` has each agent elsewhere that has been tried, with None if it answered."""

    troubles: dict[str, str | None] = field(default_factory=dict)


class Standing(NamedTuple):
    name: str
    direction: str  # "in" for an export, and "out" for an agent elsewhere
    url: str
    error: str | None

    def __str__(self) -> str:
        where = "exported at" if self.direction == "in" else "reached at"
        return f"{self.name}: {self.error}" if self.error else f"{self.name} is {where} {self.url}"


def state_file(home: Home) -> StateFile[Report]:
    return StateFile(home, NAME, "agents", Report, RecordFormat())


def standings(home: Home, table: A2aSettings) -> list[Standing]:
    is_running = roster.state_of(home, NAME).state == "running"
    stopped = None if is_running else "the process a2a is not running"
    host = f"[{table.host}]" if ":" in table.host else table.host
    base = (table.url or f"http://{host}:{table.port}").rstrip("/")
    found = [Standing(name, "in", f"{base}/{name}", stopped or absence(home, name)) for name in table.export]
    troubles = state_file(home).read().troubles
    for name, remote in table.agents.items():
        found.append(Standing(name, "out", remote.url, stopped or troubles.get(name, "connecting")))
    return found


def absence(home: Home, name: str) -> str | None:
    if home.registry.reaches(home.resolve(name)):
        return None
    return "it is exported, but there is no such agent or pool yet; start it, or see 'cns agent list'"
