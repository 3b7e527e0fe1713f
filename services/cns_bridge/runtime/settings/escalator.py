"""[tiers.small], [tiers.big], [[rules]] and [escalator]."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cns_bridge.protocol.names import HUMAN, SERVICES, did_you_mean, legal_name
from cns_bridge.runtime.settings.checks import check_command
from cns_bridge.timing.spans import Seconds

if TYPE_CHECKING:
    from regex import Pattern


@dataclass(frozen=True)
class TierSettings:
    """A limit of 0 is no limit. `max_tokens` is for one answer, and is handed to the agent."""

    agent: str
    timeout: Seconds = field(default=20.0, metadata={"min": 0.01})
    max_calls_per_hr: int = field(default=0, metadata={"min": 0})
    max_tokens_per_hr: int = field(default=0, metadata={"min": 0})
    max_tokens: int = field(default=0, metadata={"min": 0})

    def __post_init__(self) -> None:
        name = legal_name(self.agent)
        if name == HUMAN:
            raise ValueError("human is always the last tier; name another agent, or leave this tier out")
        if name in SERVICES:
            raise ValueError(
                f"{name} is a service, and cannot be a tier; name an agent that answers questions"
            )


@dataclass(frozen=True)
class RuleSettings:
    match: str
    reply: str

    def __post_init__(self) -> None:
        self.compiled()

    def compiled(self) -> "Pattern[str]":
        import regex

        try:
            return regex.compile(self.match)
        except (regex.error, ValueError, LookupError, OverflowError, RecursionError) as error:
            raise ValueError(f"match = {self.match!r:.200} is not a regular expression: {error}") from None


@dataclass(frozen=True)
class EscalatorSettings:
    threshold: float = field(default=0.7, metadata={"min": 0, "max": 1})
    lookup_timeout: Seconds = field(default=1.0, metadata={"min": 0.01})
    propose_after: int = field(default=2, metadata={"min": 0})
    model_actions: list[str] = field(default_factory=list)
    action_seconds: Seconds = field(default=30.0, metadata={"min": 0.01})
    notify: list[str] | None = None
    notify_every: Seconds = field(default=30.0, metadata={"min": 0.1})
    keep_days: float = field(default=30.0, metadata={"min": 0.00001, "max": 36500})
    max_open: int = field(default=100_000, metadata={"min": 1})

    def __post_init__(self) -> None:
        if self.notify is not None:
            check_command(self.notify, "notify", '["wall"]')

    def check_against(self, settings: Any) -> None:
        for name in self.model_actions:
            if name not in settings.actions:
                raise ValueError(
                    f"escalator.model_actions names {name!r:.80}, but there is no such [actions] table"
                    f"{did_you_mean(name, settings.actions)}"
                )
