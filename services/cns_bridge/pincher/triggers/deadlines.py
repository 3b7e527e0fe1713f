"""Ends the holds, silences and timers whose time is up, each once the readings sent until then have been read."""

import heapq
from collections.abc import Iterator
from itertools import count, islice
from math import inf

from cns_bridge.bus.backup.mark import MAY_HAVE_RUN, Restoration
from cns_bridge.client.connection import BusAgent
from cns_bridge.pincher.triggers.catching_up import CatchUp
from cns_bridge.pincher.triggers.machine import Crossing, Now, Trigger
from cns_bridge.protocol.packet import Packet

# Seconds of uptime to wait for that. A hold is then reported. For a silence or a timer, it is enough that nothing came.
_HOLD_PATIENCE, _OTHER_PATIENCE = 30.0, 5.0
_PROMPT = 0.5  # more readings may have been sent during a slower catch-up, so another follows it
_AT_ONCE = 100  # triggers, so that thousands which fall due together delay no reflex


class _Wait:
    """The triggers of one rule, behind one relay or none, that are due. Each has the uptime since which it is."""

    def __init__(self) -> None:
        self.due: dict[Trigger, float] = {}
        self.catch_up: CatchUp | None = None
        self.covered: dict[Trigger, None] = {}  # those that were due when `catch_up` began


class Deadlines:
    def __init__(self, agent: BusAgent, max_age: float) -> None:
        self._agent, self._max_age = agent, max_age
        self._reservations = agent.home.registry.reservations()
        self._restored = Restoration.of(agent.home)
        self._alarms: list[tuple[float, int, Trigger]] = []  # a heap, on the bus's clock
        self._alarm_at: dict[Trigger, float] = {}
        self._serial = count()
        self._waits: dict[tuple[str, object], _Wait] = {}

    def seconds_left(self, now: Now) -> float:
        """Until `ringing` or `advance` has work. Most catch-ups are over at once, and the others may take long."""
        waited = (now.uptime - next(reversed(wait.due.values())) for wait in self._waits.values() if wait.due)
        is_ready = any(
            wait.covered and wait.catch_up and wait.catch_up.is_over for wait in self._waits.values()
        )
        first_alarm = self._alarms[0][0] - now.clock if self._alarms else inf
        return 0.0 if is_ready else min(first_alarm, min(waited, default=inf) / 4)

    def follow(self, trigger: Trigger, now: Now) -> None:
        """Call it after anything that may have changed when the trigger is due, or is next worth saving."""
        left = trigger.seconds_left(now)
        if left <= 0:
            self._waits.setdefault(self._key_of(trigger), _Wait()).due.setdefault(trigger, now.uptime)
            return
        if self._waits and (wait := self._waits.get(self._key_of(trigger))):
            wait.due.pop(trigger, None)
            wait.covered.pop(trigger, None)
        alarm_at = now.clock + min(left, trigger.saved_every)
        if left < inf and alarm_at < self._alarm_at.get(trigger, inf):
            self._alarm_at[trigger] = alarm_at
            heapq.heappush(self._alarms, (alarm_at, next(self._serial), trigger))

    def ringing(self, now: Now) -> list[Trigger]:
        """The triggers that want to be looked at. Uptime is slower than the clock, so some are early."""
        found: list[Trigger] = []
        while self._alarms and self._alarms[0][0] <= now.clock and len(found) < _AT_ONCE:
            alarm_at, _, trigger = heapq.heappop(self._alarms)
            if self._alarm_at.get(trigger) == alarm_at:
                del self._alarm_at[trigger]
                found.append(trigger)
        for trigger in found:
            self.follow(trigger, now)
        return found

    def hear(self, answer: Packet) -> None:
        for wait in self._waits.values():
            if wait.catch_up:
                wait.catch_up.hear(answer)

    def advance(self, now: Now) -> list[tuple[Trigger, Crossing | None]]:
        """The triggers whose wait has ended. Call it only while the transport runs."""
        ended: list[tuple[Trigger, Crossing | None]] = []
        for key, wait in list(self._waits.items()):
            if not wait.due:
                del self._waits[key]
            for trigger, doubt in list(islice(self._ending(wait, now), _AT_ONCE - len(ended))):
                del wait.due[trigger]
                wait.covered.pop(trigger, None)
                ended.append((trigger, self._complete(trigger, now, doubt)))
                self.follow(trigger, now)
        return ended

    def _complete(self, trigger: Trigger, now: Now, doubt: str) -> Crossing | None:
        if now.clock + trigger.seconds_left(now) > self._restored.clock:
            return trigger.complete(now, doubt)
        crossing = trigger.complete(now, MAY_HAVE_RUN)
        return crossing._replace(doubt=MAY_HAVE_RUN) if crossing and crossing.is_timer else crossing

    def _ending(self, wait: _Wait, now: Now) -> Iterator[tuple[Trigger, str]]:
        """Each trigger whose wait can end, with why it is not certain that no reading is on its way."""
        if not wait.due:
            return
        if not (wait.catch_up and wait.covered):
            self._begin(wait, now, is_repeat=False)
        assert wait.catch_up
        catch_up = wait.catch_up
        longest = max(self._max_age, _PROMPT) if catch_up.is_repeat else _PROMPT
        if catch_up.advance() and now.clock - catch_up.began <= longest:
            for trigger in wait.covered:
                yield trigger, _doubt_after(catch_up, trigger)
            return
        if catch_up.is_over:
            self._begin(wait, now, is_repeat=True)
        obstacle = catch_up.obstacle or "readings come too slowly"
        for trigger, since in wait.due.items():
            is_hold = trigger.phase == "holding" and trigger.wait_left(now) <= trigger.timer_left(now)
            if now.uptime - since < _OTHER_PATIENCE:
                break
            if now.uptime - since >= _HOLD_PATIENCE or not is_hold:
                yield trigger, f"{obstacle}, so it is not known whether that still holds"

    def _begin(self, wait: _Wait, now: Now, *, is_repeat: bool) -> None:
        wait.covered = dict.fromkeys(wait.due)
        wait.catch_up = CatchUp(self._agent, list(wait.due), now.clock, is_repeat=is_repeat)

    def _key_of(self, trigger: Trigger) -> tuple[str, object]:
        return trigger.terms.name, self._reservations.of_topic(trigger.topic)


def _doubt_after(catch_up: CatchUp, trigger: Trigger) -> str:
    last, answer = trigger.last, catch_up.answer
    if last and answer and answer.may_have_lost(last.arrived, unassured=last.unassured):
        return f"{last.sender} was away during the hold, and may have missed its end"
    return ""
