"""[wyoming]."""

from dataclasses import dataclass, field

from cns_bridge.runtime.settings.checks import check_host
from cns_bridge.timing.spans import Seconds

NAME = "wyoming"


@dataclass(frozen=True)
class WyomingSettings:
    """`wait` is how long a speaker is kept waiting for a model's answer."""

    host: str = "127.0.0.1"
    port: int = field(default=10700, metadata={"min": 1, "max": 65535})
    wait: Seconds = field(default=20.0, metadata={"min": 0, "max": 300})

    def __post_init__(self) -> None:
        check_host(self.host)
