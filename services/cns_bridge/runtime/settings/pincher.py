"""[pincher]."""

from dataclasses import dataclass, field
from typing import Literal

from cns_bridge.bus.home.reservations import AgentList
from cns_bridge.protocol.names import HUMAN
from cns_bridge.timing.spans import Seconds


@dataclass(frozen=True)
class PincherSettings:
    """`teachers` may change reflexes, besides human. `max_age` is how long a stimulus may wait and still fire."""

    embedder: Literal["auto", "minilm", "hashed"] | None = None
    model_dir: str | None = None
    language: Literal["en", "da", "de", "es", "fr", "it", "nl", "pt"] = "en"
    teachers: AgentList = field(default_factory=AgentList)
    max_age: Seconds = field(default=10.0, metadata={"min": 0.001})
    max_examples: int = field(default=200_000, metadata={"min": 1})
    max_reviews: int = field(default=1000, metadata={"min": 1})

    def __post_init__(self) -> None:
        vars(self).update(teachers=AgentList(self.teachers))

    def may_teach(self, sender: str) -> bool:
        return sender == HUMAN or self.teachers.includes(sender)
