"""[guardian] and [mood]."""

from dataclasses import dataclass, field
from typing import Literal

from cns_bridge.protocol.names import HERMES, HUMAN, SERVICES, legal_name
from cns_bridge.timing.spans import Seconds


@dataclass(frozen=True)
class GuardianSettings:
    """`folder` is where the logs go; a relative one starts at the home."""

    threshold: float = field(default=0.8, metadata={"min": 0.01, "max": 1})
    folder: str = "state/guardian/logs"
    max_logs: int = field(default=1000, metadata={"min": 1})
    max_notes: int = field(default=2000, metadata={"min": 1, "max": 20_000})
    max_requests: int = field(default=100, metadata={"min": 1, "max": 10_000})
    request_days: float = field(default=7.0, metadata={"min": 0})

    def __post_init__(self) -> None:
        if not self.folder.strip() or "\0" in self.folder:
            raise ValueError('folder must be a path, such as "~/projects/ai-writings"')


@dataclass(frozen=True)
class MoodSettings:
    """A ring needs `agents` agents, and `share` of all who spoke, within `ring_within` seconds."""

    window: Seconds = field(default=300.0, metadata={"min": 1, "max": 3600})
    ring_within: Seconds = field(default=60.0, metadata={"min": 1, "max": 3600})
    agents: int = field(default=3, metadata={"min": 2, "max": 256})
    share: float = field(default=0.2, metadata={"min": 0, "max": 1})
    rings: list[Literal["panic", "laugh"]] = field(default_factory=lambda: ["panic", "laugh"])
    notify: str = HUMAN

    def __post_init__(self) -> None:
        if legal_name(self.notify) in SERVICES:
            raise ValueError(f"notify must name an agent, {HUMAN} or {HERMES}, not the service {self.notify}")
