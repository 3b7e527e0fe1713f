"""[coding]."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class CodingSettings:
    """`wakes_per_hour` is for each coding agent. With 0, only mail from human wakes one."""

    wakes_per_hour: int = field(default=20, metadata={"min": 0, "max": 100_000})
