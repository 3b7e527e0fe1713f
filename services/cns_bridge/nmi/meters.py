"""What nmi shows of itself: its metrics, and its answer to a dashboard."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from cns_bridge.contracts.chain import AgentState
from cns_bridge.contracts.telemetry import Status
from cns_bridge.nmi.adapter import ClawNmiAdapter
from cns_bridge.nmi.energy import Tension
from cns_bridge.runtime.metrics import Metrics

_GAUGES = {
    "tension": "The last pulse's gravity x the share of energy that is spent now.",
    "energy": "Energy left.",
    "energy_capacity": "Energy when fully rested.",
    "actions_running": "Actions under way.",
    "actions_waiting": "Pulses and reflexes that wait for their action to have a free worker.",
}


class Meters:
    def __init__(self, metrics: Metrics, adapter: ClawNmiAdapter, waiting: Callable[[], int]) -> None:
        self._adapter, self._waiting = adapter, waiting
        labels = [status.label for status in Status]
        by_label = metrics.counters(
            "pulses_total", "Pulses and reflexes that were answered.", "status", labels
        )
        self.pulses = {status: by_label[status.label] for status in Status}
        self.alerts = metrics.counter("tension_alerts_total", "Alerts sent to hermes.")
        self.latency = metrics.histogram(
            "reflex_latency_seconds", "From a stimulus's first sighting to its telemetry being sent."
        )
        self.action_seconds = metrics.histogram("action_duration_seconds", "How long actions took.")
        metrics.sampled(_GAUGES, self._numbers)
        for state, gauge in metrics.gauges(
            "claw_state", "1 for the Claw's state.", "state", AgentState
        ).items():
            gauge.set_function(partial(self._is_in, state))

    def state(self) -> dict[str, Any]:
        claw = self._adapter.claw
        return {
            **self._numbers(),
            "state": claw.state,
            "fault": claw.fault,
            "slots": list(claw.equipped),
            "position": list(claw.position),
        }

    def _is_in(self, state: str) -> float:
        return float(self._adapter.claw.state == state)

    def _numbers(self) -> dict[str, float]:
        adapter = self._adapter
        budget = adapter.budget_at(time.time())
        return {
            "tension": Tension.of(adapter.gravity, budget).level,
            "energy": budget.remaining,
            "energy_capacity": budget.total,
            "actions_running": adapter.claw.running,
            "actions_waiting": self._waiting(),
        }
