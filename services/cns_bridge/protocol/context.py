"""An agent's defaults, its escalation rules and the secrets of its peers."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.timing.moments import Moment, to_datetime
from cns_bridge.timing.spans import Seconds


@dataclass(frozen=True)
class EscalationRule:
    """A packet of `min_priority` or more, unanswered for `no_response_seconds`, rises to `bump_to`."""

    min_priority: Priority = Priority.HIGH
    no_response_seconds: Seconds = field(default=30.0, metadata={"min": 0})
    bump_to: Priority = Priority.CRITICAL

    def should_escalate(
        self, sent_at: Moment, current_priority: Priority, has_response: bool, now: Moment | None = None
    ) -> bool:
        if has_response or not self.min_priority <= Priority(current_priority) < self.bump_to:
            return False
        waited = to_datetime(datetime.now(UTC) if now is None else now) - to_datetime(sent_at)
        return waited.total_seconds() >= self.no_response_seconds

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class ProtocolContext:
    default_intent: Intent = Intent.QUERY
    default_priority: Priority = Priority.NORMAL
    escalation_rules: list[EscalationRule] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)

    def check_escalation(
        self, sent_at: Moment, priority: Priority, has_response: bool, now: Moment | None = None
    ) -> Priority:
        """The priority that the packet should have now. The first matching rule wins; none lowers it."""
        for rule in self.escalation_rules:
            if rule.should_escalate(sent_at, priority, has_response, now):
                return Priority(rule.bump_to)
        return Priority(priority)

    def get_secret(self, origin_id: str) -> str | None:
        if origin_id in self.secrets:
            return self.secrets[origin_id]
        return next((text for name, text in self.secrets.items() if name.lower() == origin_id.lower()), None)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
