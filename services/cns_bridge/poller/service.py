"""Keeps inboxes moving, and watches the disk."""

import os
import time
from dataclasses import asdict
from functools import partial
from pkgutil import resolve_name
from typing import Any

from cns_bridge import _extras
from cns_bridge.bus.dead.replay import count_dead_letters
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.presence.online import MailboxState, mailbox_state
from cns_bridge.client.serving import Outcome
from cns_bridge.contracts.schemas import PRESENCE_SCHEMA
from cns_bridge.errors import MissingExtraError, SettingsError
from cns_bridge.poller.disk_watch import DiskWatch
from cns_bridge.poller.hosted import Build, Hosted
from cns_bridge.poller.rivals import Rivals
from cns_bridge.poller.sweeper import Sweeper
from cns_bridge.protocol.enums import Intent
from cns_bridge.runtime.service import Context, MailService
from cns_bridge.runtime.settings import Settings
from cns_bridge.runtime.settings.models import ModelSettings
from cns_bridge.runtime.workers.command_agent import CommandAgent

_SWEEP_EVERY = 1.5
_OUTCOMES = [outcome.value for outcome in Outcome]
# Loaded by name, and only when a model is declared: its client would double this process's memory.
_MODEL_AGENT = "cns_bridge.integrations.model.agent:ModelAgent"
_MODEL_BUCKETS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0)
_GAUGES = {
    "agents": "Agents in the home, services included.",
    "agents_online": "Agents with a live reader or a recent heartbeat.",
    "mailboxes_unreachable": "Mailboxes whose folders cannot be opened.",
    "inbox_packets": "Packets waiting in all inboxes.",
    "inbox_oldest_age_seconds": "Age of the oldest packet waiting in any inbox.",
    "dead_letters": "Dead letters in all mailboxes.",
    "disk_free_bytes": "Space that the bus may still use, on the journal's filesystem.",
    "disk_size_bytes": "Size of the journal's filesystem.",
    "disk_free_inodes": "Files that can still be made on the journal's filesystem.",
    "disk_inodes": "Files that the journal's filesystem can hold; 0 if it has no fixed number.",
}


class Poller(MailService):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        metrics = self.metrics
        self._returned = metrics.counter("claims_returned_total", "Claims taken back from dead readers.")
        self._runs = metrics.counters(
            "command_runs_total", "Packets given to command agents.", "outcome", _OUTCOMES
        )
        self._seconds = metrics.histogram("command_duration_seconds", "How long command agents took.")
        metrics.sampled(_GAUGES, self._sample)
        self._sweeper = Sweeper(self.home, self.agent)
        self._rivals = Rivals(self.home, self.agent, self.settings.poller.presence_seconds)
        self._disk = DiskWatch(self.agent, metrics, self.settings.ledger.max_readings_bytes)
        self._hosted = Hosted(self.home)
        try:
            self._hosted.declare(self._declared(self.settings))
        except BaseException:
            self.close()
            raise

    def reload(self, context: Context) -> bool:
        declared = self._declared(context.settings)
        self.take_settings(context)
        self._sweeper = Sweeper(self.home, self.agent)
        self._rivals.window = self.settings.poller.presence_seconds
        self._disk.max_readings_bytes = self.settings.ledger.max_readings_bytes
        self._hosted.declare(declared)
        return True

    def handle(self, claim: Claim) -> None:
        """Answers a query with the roll. A `register` needs nothing: the transport has noted its sender."""
        if claim.packet.header.intent == Intent.QUERY:
            states = self._states()
            online = ", ".join(state.name for state in states if state.online)
            data = {"agents": [asdict(state) for state in states]}
            self.agent.reply(claim.packet, f"online: {online}", data=data, schema=PRESENCE_SCHEMA)

    def tick(self, now: float) -> float:
        self._returned.inc(self._sweeper.sweep())
        self._rivals.check(self._sweeper.remote_agents, now)
        self._hosted.tend()
        self._disk.tend()
        return _SWEEP_EVERY

    def close(self) -> None:
        self._hosted.close()
        self._disk.close()
        super().close()

    def _declared(self, settings: Settings) -> dict[str, tuple[Build, Any]]:
        build = partial(CommandAgent, observe=self._observe)
        commands = {name: (build, table) for name, table in settings.agents.items()}
        return {**commands, **self._model_agents(settings.models)}

    def _model_agents(self, models: dict[str, ModelSettings]) -> dict[str, tuple[Build, Any]]:
        calls = self.metrics.counters(
            "model_calls_total", "Packets given to model agents.", "outcome", _OUTCOMES
        )
        durations = self.metrics.histogram("model_duration_seconds", "How long models took.", _MODEL_BUCKETS)
        if not models:
            return {}
        try:
            _extras.require("model", f"[models.{next(iter(models))}]")
        except MissingExtraError as error:
            raise SettingsError(str(error)) from None
        build = resolve_name(_MODEL_AGENT)

        def observe(outcome: str, seconds: float) -> None:
            calls[outcome].inc()
            durations.observe(seconds)

        return {name: (partial(build, observe=observe), table) for name, table in models.items()}

    def _observe(self, outcome: str, seconds: float) -> None:
        self._runs[outcome].inc()
        self._seconds.observe(seconds)

    def _states(self) -> list[MailboxState]:
        now, window = time.time(), self.settings.poller.presence_seconds
        return [mailbox_state(self.home, record, now, window) for record in self.home.registry.all()]

    def _sample(self) -> dict[str, float]:
        states, disk = self._states(), os.statvfs(self.home.journal)
        return {
            "agents": len(states),
            "agents_online": sum(state.online for state in states),
            "mailboxes_unreachable": sum(not state.reachable for state in states),
            "inbox_packets": sum(state.waiting for state in states),
            "inbox_oldest_age_seconds": max((state.oldest_seconds or 0 for state in states), default=0),
            "dead_letters": count_dead_letters(self.home.registry.all()),
            "disk_free_bytes": disk.f_bavail * disk.f_frsize,
            "disk_size_bytes": disk.f_blocks * disk.f_frsize,
            "disk_free_inodes": disk.f_favail,
            "disk_inodes": disk.f_files,
        }
