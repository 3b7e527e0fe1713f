"""The limit on how often mail may start or prolong an agent's work, which is paid for by its user."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import SettingsError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN

_FORMAT = RecordFormat()
HOUR = 3600.0


@dataclass
class Wakes:
    """When the agent was woken, and when mail was last held back."""

    times: list[float] = field(default_factory=list)
    held: float | None = None

    def is_spent(self, limit: int, now: float) -> bool:
        self.times = [moment for moment in self.times if abs(now - moment) < HOUR]
        return len(self.times) >= limit

    def hold(self, now: float) -> bool:
        """Says whether this is news: nothing was held back in the last hour."""
        before, self.held = self.held, now
        return before is None or abs(now - before) >= HOUR


class Allowance:
    """The agent's wakes, on disk. Use it under the lock of its notices."""

    def __init__(self, agent: BusAgent) -> None:
        from cns_bridge.runtime.settings import Settings, settings_of  # slow, and most hooks wake nobody

        self._agent, self._now = agent, agent.home.clock.now()
        self._file = agent.home.state_of("hooks") / f"{agent.agent_id}.wakes"
        self._wakes, self._limit = Wakes(), Settings().coding.wakes_per_hour
        with suppress(SettingsError):
            self._limit = settings_of(agent.home).coding.wakes_per_hour
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = _FORMAT.read(self._file)
            self._wakes = Wakes([*map(float, stored["times"])], stored["held"])
        self.is_spent = self._wakes.is_spent(self._limit, self._now)

    def spend(self) -> bool:
        """Counts a wake. If none is left, says so, and tells `human` unless they know."""
        if not self.is_spent:
            self._wakes.times.append(self._now)
        elif self._wakes.hold(self._now) and self._limit:
            name = self._agent.agent_id
            self._agent.send(
                Intent.SENSE,
                {"wakes_per_hour": self._limit},
                f"Mail for {name} is being held back: it has reached its limit of {self._limit} wakes in an hour, "
                f"so it may be in a loop with another agent. See 'cns inbox --as {name}'. The mail is announced "
                "at your next prompt, or when the hour allows. The limit is wakes_per_hour, under [coding].",
                destination_id=HUMAN,
            )
        _FORMAT.write(self._file, asdict(self._wakes), flush=False)
        return not self.is_spent
