"""Feeds the triggers with readings and with time, and sends their crossings to nmi."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from math import inf
from typing import Any

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.presence.online import is_online
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import BounceError
from cns_bridge.pincher.records import PINCHER
from cns_bridge.pincher.triggers.letters import command_for, report_of
from cns_bridge.pincher.triggers.machine import USES, Reading, Trigger
from cns_bridge.pincher.triggers.store import Command, TriggerStore
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import DISK_ERRORS, Context

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.25  # at the transport, while time counts
_LONGEST_GAP = 1.0  # between two looks; the rest of a longer one was a stall, in which nothing could be heard
_MAIL_FIRST = 1.0  # how long a timer yields to mail, which may hold the reading that stops it
_NMI_RESTART = 5.0


class Triggers:
    """With none declared, now or at the last start, it opens nothing."""

    def __init__(self, context: Context, agent: BusAgent) -> None:
        settings, metrics = context.settings, context.metrics
        self._home, self._agent, self._max_age = context.home, agent, settings.pincher.max_age
        self._all = [
            Trigger(name, trigger, settings.actions[trigger.action], self._max_age, 0.0)
            for name, trigger in settings.triggers.items()
        ]
        self._by_topic: defaultdict[str, list[Trigger]] = defaultdict(list)
        for trigger in self._all:
            self._by_topic[trigger.settings.topic].append(trigger)
        self._readings = metrics.counters(
            "trigger_readings_total", "Readings, once for each trigger on their topic.", "outcome", USES
        )
        self._crossings = metrics.counters(
            "trigger_crossings_total",
            "Crossings, by whether nmi was given them.",
            "outcome",
            ("sent", "reported"),
        )
        self._warned: set[tuple[str, str]] = set()
        self._unsent: deque[Command] = deque()
        self._give_up_at = inf
        self._nmi_inbox = Place(self._home.registry.get("nmi").inbox)
        self._uptime, self._looked, self._was_up = 0.0, time.monotonic(), False
        self._last_up, self._next_tick = self._home.clock.now(), inf
        self._store: TriggerStore | None = None
        path = self._home.state_of(PINCHER) / "triggers.sqlite"
        if self._all or path.exists():
            with ExitStack() as on_failure:
                self._store = TriggerStore(path, flush=settings.flushes)
                on_failure.callback(self._store.close)
                self._recover(self._store)
                self._subscribe()
                on_failure.pop_all()
        self._saved = {trigger.name: trigger.milestone(0.0) for trigger in self._all}

    def read(self, claim: Claim) -> float:
        """Takes a publication, and returns the seconds until `tick` is wanted."""
        packet, seen = claim.packet, claim.first_seen
        triggers = self._by_topic.get(packet.topic or "", [])
        if not triggers:
            return inf
        age = None if seen is None else time.time() - seen
        retained = bool(envelope.of(packet.body.data).get("retained"))
        reading = Reading(
            packet.id, packet.sender, packet.header.priority, packet.text, packet.data, age, retained
        )
        self._advance(is_up=True)
        commands = []
        for trigger in triggers:
            use = trigger.read(reading, self._uptime)
            self._count(trigger, use, reading)
            if use == "used" and trigger.fires(self._uptime):
                commands.append(command_for(trigger, seen or 0.0, self._max_age))
        self._commit(triggers, commands)
        return self._plan(triggers)

    def tick(self) -> float:
        """Returns the seconds until it is wanted again. Calling it sooner costs nothing."""
        if time.monotonic() < self._next_tick:
            return self._next_tick - time.monotonic()
        self._advance(is_up=is_locked(self._home.run / "transport.lock"))
        now = self._uptime - (_MAIL_FIRST if self._agent.reader.may_have_mail() else 0)
        fired = [trigger for trigger in self._all if trigger.fires(now)]
        self._commit(self._all, [command_for(trigger, time.time(), self._max_age) for trigger in fired])
        self._next_tick = inf
        return self._plan(self._all)

    def takes_bounce(self, packet: Packet) -> bool:
        """Reports a command that did not reach nmi. False if the packet is about something else."""
        if not (self._store and packet.is_bounce and packet.sender in ("nmi", "transport")):
            return False
        if command := self._store.command(packet.header.correlation_id or ""):
            self._report(command, f"nmi did not take it: {packet.text}")
        return bool(command)

    def state(self) -> dict[str, Any]:
        return {trigger.name: trigger.phase for trigger in self._all}

    def close(self) -> None:
        """Saves how long each has waited. A state that could not be committed is dropped."""
        if self._store:
            with suppress(*DISK_ERRORS):
                self._save(
                    [t for t in self._all if t.due < inf and t.phase == self._saved[t.name][0]], (), False
                )
            self._store.close()

    def _recover(self, store: TriggerStore) -> None:
        states, unsent = store.load(trigger.name for trigger in self._all)
        for trigger in self._all:
            if saved := states.get(trigger.name):
                trigger.restore(saved, 0.0)
                if trigger.phase == "holding":
                    self._last_up = min(self._last_up, saved["at"])
        self._unsent.extend(unsent)
        self._next_tick = 0.0

    def _subscribe(self) -> None:
        with closing(TopicStore.snapshot(self._home)) as topics:
            subscribed = {subscription.pattern for subscription in topics.subscriptions(PINCHER)}
        for topic in subscribed - self._by_topic.keys():
            self._agent.unsubscribe(topic)
        for topic in self._by_topic.keys() - subscribed:
            try:
                self._agent.subscribe(topic)
            except BounceError as error:  # a limit, which must not cost the reflexes their service
                self._agent.tell(HUMAN, f"The triggers on {topic} hear nothing: {error}", intent="alert")

    def _advance(self, *, is_up: bool) -> None:
        """Moves the triggers' clock, which runs only while readings can arrive."""
        looked, self._looked = self._looked, time.monotonic()
        if is_up:
            self._uptime += min(self._looked - looked, _LONGEST_GAP) if self._was_up else 0.0
            last_up, self._last_up = self._last_up, self._home.clock.now()
            if self._last_up - last_up > max(self._max_age, 2 * _LONGEST_GAP):
                self._interrupt()
        self._was_up = is_up

    def _interrupt(self) -> None:
        cut_short = [trigger for trigger in self._all if trigger.interrupt()]
        for trigger in cut_short:
            reason = "the bus was down before its hold was over; the next such reading starts it again"
            self._report(command_for(trigger, 0.0, 0.0), reason)
        self._commit(cut_short, [])

    def _plan(self, triggers: Iterable[Trigger]) -> float:
        due = min((trigger.due for trigger in triggers), default=inf)
        if due < inf or self._unsent:
            wait = min(_LOOK_EVERY, max(due - self._uptime, 0.01)) if self._was_up else _LOOK_EVERY
            self._next_tick = min(self._next_tick, time.monotonic() + wait)
        return self._next_tick - time.monotonic()

    def _commit(self, triggers: Iterable[Trigger], commands: Sequence[Command]) -> None:
        changed = [t for t in triggers if t.milestone(self._uptime) != self._saved[t.name]]
        if changed or commands:
            rearmed = any(self._saved[t.name][0] == "fired" for t in changed)
            self._save(changed, commands, rearmed)
            self._unsent.extend(commands)
        while self._store and self._unsent and self._hand_over(self._unsent[0]):
            self._store.sent(self._unsent.popleft())

    def _save(self, triggers: Sequence[Trigger], commands: Sequence[Command], flush: bool) -> None:
        assert self._store
        states = {trigger.name: {**trigger.save(self._uptime), "at": self._last_up} for trigger in triggers}
        self._store.save(states, commands, flush=flush)
        self._saved.update((trigger.name, trigger.milestone(self._uptime)) for trigger in triggers)

    def _hand_over(self, command: Command) -> bool:
        """False while it waits for nmi to come back."""
        now = time.time()
        if is_online(self._home, "nmi", self._nmi_inbox, now, 0):
            self._agent.send(**command)
            self._crossings["sent"].inc()
        else:
            self._give_up_at = min(self._give_up_at, time.monotonic() + _NMI_RESTART)
            if time.monotonic() < self._give_up_at and now < command["data"]["expires"]:
                return False
            self._report(command, "nmi is not running; see 'cns status'")
        if len(self._unsent) == 1:
            self._give_up_at = inf
        return True

    def _report(self, command: Command, reason: str) -> None:
        log.warning("trigger %s could not run its action: %s", command["data"]["reflex"], reason)
        self._agent.send(**report_of(command, reason))
        self._crossings["reported"].inc()

    def _count(self, trigger: Trigger, use: str, reading: Reading) -> None:
        self._readings[use].inc()
        if use not in ("used", "retained") and (trigger.name, use) not in self._warned:
            self._warned.add((trigger.name, use))
            why = {
                "not_allowed": f"add it to allow under [actions.{trigger.settings.action}]",
                "stale": "it is older than max_age, or waited through an outage",
                "unusable": f"its {trigger.settings.field or 'message'} is missing or of another kind",
            }[use]
            log.warning("trigger %s ignored a reading from %s: %s", trigger.name, reading.sender, why)
