"""Sends the packet of each [schedules.NAME] when its turn comes.

A schedule has one timed file in state/schedules/, for its next turn. When that is due, the packet is put in
its sender's outbox under an id made from that time, and the file is renamed to the first turn after now. So
a crash in between sends only a repeat, and any number of missed turns give one packet.
"""

import logging
import time
from math import inf

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox.outbox import Outbox
from cns_bridge.bus.mailbox.timetable import Timed, timed_among
from cns_bridge.contracts.turns import turn_id
from cns_bridge.errors import CnsError
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.runtime.settings import Settings
from cns_bridge.transport.later.timekeeper import Timekeeper

log = logging.getLogger(__name__)

_RETRY = 5.0
_LOOK_BACK = (60, 3600, 86400, 8 * 86400, 370 * 86400)  # for the last of the missed turns


class Schedules:
    def __init__(self, home: Home, settings: Settings, clock: Timekeeper, metrics: Metrics) -> None:
        schedules, self._location = settings.schedules, settings.place
        self._home, self._schedules, self._clock = home, schedules, clock
        self._place = Place(home.schedules)
        self._turns: dict[str, Timed] = {}
        self._retry_at: dict[str, float] = {}
        self._runs = metrics.counter("schedule_runs_total", "Packets that schedules have sent.")
        metrics.gauge("schedules", "Schedules in cns.toml.").set(len(schedules))
        if schedules or home.schedules.exists():
            names = {schedule.label(name, settings.place): name for name, schedule in schedules.items()}
            with self._place.open_or_make() as folder:
                for timed in sorted(timed_among(folder.names())):
                    if name := names.pop(timed.label, None):
                        self._turns[name] = timed
                    else:  # it was removed, or its times were changed
                        folder.remove(timed.name)
            self.plan()

    def plan(self) -> None:
        """Gives new schedules a turn, and corrects one that was planned by another clock or in another zone."""
        for name, schedule in self._schedules.items():
            planned = self._turns.get(name)
            if planned is None:
                self._set(name, self._next_turn(name, None))
            elif schedule.on_wall:
                # An overdue turn stays if the line has it. If not, the line's next one stands in for it.
                due = schedule.turn_after(min(time.time(), planned.due - 0.5), None, self._location)
                if (turn := Timed.at(due, planned.label, on_wall=True)) != planned:
                    self._set(name, turn)

    def next_due(self) -> float:
        return min((turn.due - self._now(turn.on_wall) for turn in list(self._turns.values())), default=inf)

    def advance(self) -> float:
        """Sends what is due, and returns the seconds until the next turn."""
        pause, due = inf, []
        for name, turn in self._turns.items():
            wait = max(turn.due - self._now(turn.on_wall), self._retry_at.get(name, 0) - time.monotonic())
            if wait <= 0:
                due.append(name)
            pause = min(pause, wait)
        if len(due) > 1:  # after an outage, "on at sunset" and "off at sunrise" must end as they would have
            due.sort(key=self._since_last_turn, reverse=True)
        for name in due:
            self._run(name, self._turns[name])
        return pause

    def _since_last_turn(self, name: str) -> float:
        """Of a schedule that is due, which may have missed many."""
        schedule, turn = self._schedules[name], self._turns[name]
        now = self._now(turn.on_wall)
        if schedule.every:
            return (now - turn.due) % schedule.every
        for span in _LOOK_BACK:  # the shortest first, so that few turns are walked
            last, following = None, schedule.turn_after(max(now - span, turn.due), None, self._location)
            while following <= now:
                last, following = following, schedule.turn_after(following, None, self._location)
            if last or now - span <= turn.due:
                break
        return now - (last or turn.due)

    def _run(self, name: str, turn: Timed) -> None:
        schedule, registry = self._schedules[name], self._home.registry
        try:
            sender = registry.get(schedule.sender)
            packet = schedule.packet(name, turn_id(name, turn.due_ns))
            packet.sign(registry.key(sender.name).secret(), sender.name)
            Outbox(Place(sender.outbox), self._home.settings, clock=self._home.clock).put(packet)
            self._set(name, self._next_turn(name, turn))
        except (OSError, CnsError) as error:
            if name not in self._retry_at:
                log.error("the schedule %s cannot run yet: %s", name, error)
            self._retry_at[name] = time.monotonic() + _RETRY
        else:
            self._retry_at.pop(name, None)
            self._runs.inc()

    def _now(self, on_wall: bool) -> float:
        return time.time() if on_wall else self._clock.now()

    def _next_turn(self, name: str, last: Timed | None) -> Timed:
        schedule = self._schedules[name]
        on_wall = schedule.on_wall
        due = schedule.turn_after(self._now(on_wall), last.due if last else None, self._location)
        return Timed.at(due, schedule.label(name, self._location), on_wall=on_wall)

    def _set(self, name: str, turn: Timed) -> None:
        with self._place.open_or_make() as folder:
            if name in self._turns and folder.status(self._turns[name].name):
                folder.rename(self._turns[name].name, turn.name)
            else:
                folder.create(turn.name, b"")
            self._turns[name] = turn
            if self._home.settings.flushes:
                folder.flush()
