"""[pincher]."""

from dataclasses import dataclass, field
from typing import Literal

from cns_bridge.protocol.names import EVERYONE, HUMAN, legal_name
from cns_bridge.protocol.spans import Seconds


@dataclass(frozen=True)
class PincherSettings:
    """`teachers` may change reflexes, besides human. `max_age` is how long a stimulus may wait and still fire."""

    embedder: Literal["auto", "minilm", "hashed"] | None = None
    model_dir: str | None = None
    teachers: list[str] = field(default_factory=list)
    max_age: Seconds = field(default=10.0, metadata={"min": 0.001})
    max_examples: int = field(default=200_000, metadata={"min": 1})
    max_reviews: int = field(default=1000, metadata={"min": 1})

    def __post_init__(self) -> None:
        for name in self.teachers:
            if name != EVERYONE:
                legal_name(name)

    def may_teach(self, sender: str) -> bool:
        return sender == HUMAN or any(name.lower() in (sender, EVERYONE) for name in self.teachers)
