"""[guardian]."""

from dataclasses import dataclass, field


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
