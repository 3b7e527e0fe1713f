"""How the bridge stands, for `status` and `doctor`."""

from dataclasses import dataclass

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.integrations.bridging.state import StateFile
from cns_bridge.runtime.settings.mqtt import NAME


@dataclass(frozen=True)
class Report:
    trouble: str | None = "connecting"


def state_file(home: Home) -> StateFile[Report]:
    return StateFile(home, NAME, "broker", Report, RecordFormat())


def trouble(home: Home) -> str | None:
    """None while it is connected."""
    file = state_file(home)
    return file.read().trouble if file.is_current else "it is not running; run 'cns up' or 'cns reload'"
