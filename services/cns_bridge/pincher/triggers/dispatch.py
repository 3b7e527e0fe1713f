"""Sees each stored crossing to its end: a command for nmi, or a report to a person."""

import logging
import time
from collections import deque
from collections.abc import Iterable, Mapping
from math import inf

from prometheus_client import Counter

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.presence.online import is_online
from cns_bridge.client.connection import BusAgent
from cns_bridge.pincher.triggers.letters import report_of
from cns_bridge.pincher.triggers.store import Command, Outcome, TriggerStore
from cns_bridge.protocol.packet import Packet

log = logging.getLogger(__name__)

_NMI_RESTART = 5.0
_LOOK_FOR_NMI = 0.1
_SLICE = 0.005
# A backlog can hold many crossings, so a trigger's reports wait a moment for more, and keep apart.
_GATHER_FOR, _REPORTS_APART = 0.5, 10.0
_MOST_IN_A_REPORT = 1000  # as many causes as the ledger follows


class Dispatch:
    def __init__(self, agent: BusAgent, store: TriggerStore, counts: Mapping[str, Counter]) -> None:
        self._agent, self._store = agent, store
        self._nmi_inbox = Place(agent.home.registry.get("nmi").inbox)
        self._unsent: deque[Command] = deque()
        self._give_up_at = inf
        self._missed: dict[str, list[Outcome]] = {}
        self._report_at: dict[str, float] = {}
        self._counts = counts
        self.add(store.unsent())

    def add(self, crossings: Iterable[Outcome]) -> None:
        """They are in the store already. One with no reason is for nmi."""
        for crossing in crossings:
            if not crossing.reason:
                self._unsent.append(crossing.command)
                continue
            name = crossing.command["data"]["reflex"]
            if name not in self._missed:
                self._report_at[name] = max(self._report_at.get(name, 0.0), time.monotonic() + _GATHER_FOR)
            self._missed.setdefault(name, []).append(crossing)

    def takes_bounce(self, packet: Packet) -> bool:
        """Reports a command that did not reach nmi. False if the packet is about something else."""
        if not (packet.is_bounce and packet.sender in ("nmi", "transport")):
            return False
        if command := self._store.command(packet.header.correlation_id or ""):
            self._miss(command, f"nmi did not take it: {packet.text}")
        return bool(command)

    def advance(self) -> float:
        """Sends what can go, and returns the seconds until it is wanted again."""
        until = time.monotonic() + _SLICE
        while self._unsent and self._hand_over(self._unsent[0]):
            self._unsent.popleft()
            if self._unsent and time.monotonic() > until:
                return 0.0
        if not self._unsent:
            self._give_up_at = inf
        now = time.monotonic()
        for name, missed in list(self._missed.items()):
            if now >= self._report_at[name] or len(missed) >= _MOST_IN_A_REPORT:
                self._report(name)
        next_report = min((self._report_at[name] for name in self._missed), default=inf)
        return min(next_report - now, _LOOK_FOR_NMI if self._unsent else inf)

    def _hand_over(self, command: Command) -> bool:
        """False while it waits for nmi to come back. A timer's command waits in its inbox, for however long."""
        now = time.time()
        if command["data"].get("is_timer") or is_online(self._agent.home, "nmi", self._nmi_inbox, now, 0):
            self._agent.send(**command)
            self._counts["sent"].inc()
            self._store.sent([command])
            return True
        self._give_up_at = min(self._give_up_at, time.monotonic() + _NMI_RESTART)
        if time.monotonic() < self._give_up_at and now < command["data"]["expires"]:
            return False
        self._miss(command, "nmi is not running; see 'cns status'")
        return True

    def _miss(self, command: Command, reason: str) -> None:
        self._store.save([], [Outcome(command, reason)], flush=True)
        self.add([Outcome(command, reason)])

    def _report(self, name: str) -> None:
        missed = self._missed.pop(name)
        for start in range(0, len(missed), _MOST_IN_A_REPORT):
            gathered = missed[start : start + _MOST_IN_A_REPORT]
            log.warning("%s", self._agent.send(**report_of(gathered)).text)
            self._store.sent([one.command for one in gathered])
        self._counts["reported"].inc(len(missed))
        self._report_at[name] = time.monotonic() + _REPORTS_APART
