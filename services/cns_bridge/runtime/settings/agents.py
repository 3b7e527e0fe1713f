"""[agents.NAME], [poller] and [coding]."""

from dataclasses import dataclass, field
from typing import Literal

from cns_bridge.runtime.settings.checks import check_command
from cns_bridge.timing.spans import Seconds


@dataclass(frozen=True)
class AgentSettings:
    """An agent that is a command. `input` is what it reads: the message, or the whole packet as JSON."""

    run: list[str]
    timeout: Seconds = field(default=60.0, metadata={"min": 0.01})
    workers: int = field(default=1, metadata={"min": 1, "max": 256})
    input: Literal["message", "packet"] = "message"
    directory: str | None = None
    retries: int = field(default=0, metadata={"min": 0, "max": 10_000})

    def __post_init__(self) -> None:
        check_command(self.run)


@dataclass(frozen=True)
class PollerSettings:
    presence_seconds: Seconds = field(default=30.0, metadata={"min": 0.1})


@dataclass(frozen=True)
class CodingSettings:
    """`wakes_per_hour` is for each coding agent. With 0, only mail from human wakes one."""

    wakes_per_hour: int = field(default=20, metadata={"min": 0, "max": 100_000})
