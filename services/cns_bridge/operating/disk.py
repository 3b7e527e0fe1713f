"""What the home holds, what is growing, and when the disk will be full."""

from cns_bridge.bus.disk.outlook import Disk, Outlook
from cns_bridge.bus.disk.trend import Trend
from cns_bridge.bus.disk.usage import measure
from cns_bridge.bus.home import Home
from cns_bridge.runtime.settings import Settings


def disk_outlook(home: Home, settings: Settings) -> Outlook | None:
    """Measures the home now, and goes by the poller's samples for the pace. None on a host that has only joined."""
    if home.is_joined or not home.journal.is_dir():
        return None
    disk = Disk.of(home, settings.ledger.max_readings_bytes)
    return Outlook.of(disk, measure(home), Trend.read(home).samples)
