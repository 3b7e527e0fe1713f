"""Feeds the triggers with readings and with time, and stores their states and crossings together."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from math import inf
from typing import Any

from cns_bridge.bus.clock import steady_origin
from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.schemas import CATCH_UP_SCHEMA
from cns_bridge.errors import BounceError
from cns_bridge.pincher.records import PINCHER
from cns_bridge.pincher.triggers.deadlines import Deadlines
from cns_bridge.pincher.triggers.dispatch import Dispatch
from cns_bridge.pincher.triggers.hearing import Hearing
from cns_bridge.pincher.triggers.letters import alert_of_deafness, command_for
from cns_bridge.pincher.triggers.machine import LONGEST_GAP, USES, Crossing, Now, Trigger
from cns_bridge.pincher.triggers.readings import Reading
from cns_bridge.pincher.triggers.store import Outcome, TriggerStore
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import DISK_ERRORS, Context
from cns_bridge.timing.moments import to_datetime
from cns_bridge.timing.spans import format_span

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.25  # at the transport, while time counts
_SOONEST_LOOK = 0.005
_LONGEST_STEP = (
    1.0  # between two looks; the rest of a longer one was a stall, in which nothing could be heard
)


class Triggers:
    """With none declared, now or at the last start, it opens nothing."""

    def __init__(self, context: Context, agent: BusAgent) -> None:
        settings, metrics = context.settings, context.metrics
        self._home, self._agent, self._max_age = context.home, agent, settings.pincher.max_age
        self._all = [
            Trigger(name, trigger, settings.actions[trigger.action], self._max_age)
            for name, trigger in settings.triggers.items()
        ]
        self._hearings = {trigger: Hearing(trigger) for trigger in self._all}
        self._by_topic: defaultdict[str, list[Trigger]] = defaultdict(list)
        for trigger in self._all:
            self._by_topic[trigger.settings.topic].append(trigger)
        self._readings = metrics.counters(
            "trigger_readings_total", "Readings, once for each trigger on their topic.", "outcome", USES
        )
        crossings = metrics.counters(
            "trigger_crossings_total",
            "Crossings, by whether nmi was given them.",
            "outcome",
            ("sent", "reported"),
        )
        self._deadlines = Deadlines(agent, self._max_age)
        self._now = Now(self._home.clock.now(), 0.0)  # when the bus was last seen to be up
        self._looked, self._was_up, self._next_tick = time.monotonic(), False, inf
        path = self._home.state_of(PINCHER) / "triggers.sqlite"
        self._is_used = bool(self._all) or path.exists()
        if self._is_used:
            with ExitStack() as on_failure:
                self._store = TriggerStore(path, flush=settings.flushes)
                on_failure.callback(self._store.close)
                self._dispatch = Dispatch(agent, self._store, crossings)
                self._recover()
                self._subscribe()
                on_failure.pop_all()
        self._saved = {trigger: self._milestone(trigger) for trigger in self._all}

    def read(self, claim: Claim) -> float:
        """Takes a publication, and returns the seconds until `tick` is wanted."""
        triggers = self._by_topic.get(claim.packet.topic or "", [])
        if not triggers:
            return inf
        self._advance(is_up=True)
        reading, outcomes = self._reading_of(claim), []
        for trigger in triggers:
            verdict = trigger.read(reading, self._now)
            self._readings[verdict.use].inc()
            self._hearings[trigger].note(verdict, reading.id, self._now.uptime)
            if trigger.seconds_left(self._now) > 0:
                self._deadlines.forget(trigger)
            if verdict.crossing:
                outcomes.append(self._outcome(trigger, verdict.crossing, reading.travelled))
        self._commit(triggers, outcomes)
        return self._plan(triggers)

    def tick(self) -> float:
        """Returns the seconds until it is wanted again. Calling it sooner costs nothing."""
        if time.monotonic() < self._next_tick:
            return self._next_tick - time.monotonic()
        self._advance(is_up=is_locked(self._home.run / "transport.lock"))
        outcomes = []
        if self._was_up:
            due = [trigger for trigger in self._all if trigger.seconds_left(self._now) <= 0]
            outcomes = [self._outcome(*ended) for ended in self._deadlines.advance(due, self._now)]
        for trigger, hearing in self._hearings.items():
            if hearing.seconds_left(self._now.uptime) <= 0:
                log.warning("%s", self._agent.send(**alert_of_deafness(trigger, hearing)).text)
                hearing.fault = hearing.problem
        self._commit(self._all, outcomes)
        self._next_tick = inf
        return self._plan(self._all)

    def takes(self, packet: Packet) -> bool:
        """Deals with a response or a bounce, if it concerns the triggers. Call `tick` afterwards."""
        if packet.body.schema == CATCH_UP_SCHEMA:
            self._deadlines.hear(packet)
        elif not (self._is_used and self._dispatch.takes_bounce(packet)):
            return False
        self._next_tick = 0.0 if self._is_used else inf
        return True

    def state(self) -> dict[str, Any]:
        return {
            "triggers": {trigger.name: trigger.phase for trigger in self._all},
            "deaf_triggers": {
                trigger.name: one.fault for trigger, one in self._hearings.items() if one.fault
            },
        }

    def close(self) -> None:
        """Saves the last readings, and how long each has waited. A state that was not committed is dropped."""
        if self._is_used:
            with suppress(*DISK_ERRORS):
                committed = [one for one in self._all if self._milestone(one) == self._saved[one]]
                self._save(committed, [], flush=False)
            self._store.close()

    def _recover(self) -> None:
        states, unsent = self._store.load(trigger.name for trigger in self._all)
        for trigger in self._all:
            if trigger.name in states:
                try:
                    self._restore(trigger, json.loads(states[trigger.name]))
                except (ValueError, LookupError, TypeError) as error:
                    log.error("trigger %s starts afresh: %s has %r", trigger.name, self._store.path, error)
        self._dispatch.add(unsent)
        self._next_tick = 0.0

    def _restore(self, trigger: Trigger, saved: dict[str, Any]) -> None:
        if not trigger.restore(saved):
            return
        self._hearings[trigger].restore(saved["hearing"])
        if saved["boot"] not in (None, steady_origin()):
            trigger.lose_track("the machine was restarted during the hold, and no reading has come since")
        self._note_gap([trigger], self._now.clock - saved["at"])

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

    def _reading_of(self, claim: Claim) -> Reading:
        packet, seen = claim.packet, claim.first_seen
        said = envelope.of(packet.body.data)
        try:
            written = to_datetime(packet.header.timestamp).timestamp()
        except (ValueError, OverflowError):  # a sender may put any text there
            written = time.time()
        return Reading(
            packet.id,
            packet.sender,
            packet.header.priority,
            packet.text,
            packet.data,
            age=None if seen is None else time.time() - seen,
            arrived=claim.stem.first_seen or self._now.clock,
            written=written,
            travelled=packet.age or 0.0,
            retained=bool(said.get("retained")),
            retaining=bool(said.get("retaining")),
            unassured=bool(said.get("unassured")),
        )

    def _outcome(self, trigger: Trigger, crossing: Crossing, travelled: float = 0.0) -> Outcome:
        now = time.time()
        seen = min(now, now - crossing.age + travelled)
        return Outcome(command_for(trigger, crossing, now, seen, self._max_age), crossing.doubt)

    def _advance(self, *, is_up: bool) -> None:
        """Moves the triggers' time on. Their uptime runs only while readings can arrive."""
        looked, self._looked = self._looked, time.monotonic()
        if is_up:
            before = self._now
            passed = min(self._looked - looked, _LONGEST_STEP) if self._was_up else 0.0
            self._now = Now(self._home.clock.now(), before.uptime + passed)
            self._note_gap(self._all, self._now.clock - before.clock)
        self._was_up = is_up

    def _note_gap(self, triggers: Iterable[Trigger], seconds: float) -> None:
        """While one holds, the bus is looked at several times a second."""
        if seconds > LONGEST_GAP:
            doubt = f"the bus was down for {format_span(round(seconds))} during the hold"
            for trigger in triggers:
                trigger.lose_track(f"{doubt}, and no reading has come since")

    def _plan(self, triggers: Sequence[Trigger]) -> float:
        wait = self._dispatch.advance()
        uptime = self._now.uptime
        left = min(
            (min(one.seconds_left(self._now), self._hearings[one].seconds_left(uptime)) for one in triggers),
            default=inf,
        )
        if left <= 0:  # a catch-up: most are over at once, and the others may take long
            left = (self._deadlines.waited(self._now) or 0.0) / 4
        if left < inf:
            wait = min(wait, _LOOK_EVERY, max(left, _SOONEST_LOOK) if self._was_up else inf)
        self._next_tick = min(self._next_tick, time.monotonic() + wait)
        return self._next_tick - time.monotonic()

    def _milestone(self, trigger: Trigger) -> tuple[Any, ...]:
        return *trigger.milestone(self._now), *self._hearings[trigger].milestone()

    def _commit(self, triggers: Iterable[Trigger], outcomes: Sequence[Outcome]) -> None:
        changed = [trigger for trigger in triggers if self._milestone(trigger) != self._saved[trigger]]
        if changed or outcomes:
            # A command's flush follows its sending, so that the action does not wait for it.
            rearmed = any(self._saved[one][0] == "fired" and one.phase == "armed" for one in changed)
            self._save(changed, outcomes, flush=rearmed or any(outcome.reason for outcome in outcomes))
            self._dispatch.add(outcomes)

    def _save(self, triggers: Sequence[Trigger], outcomes: Sequence[Outcome], *, flush: bool) -> None:
        states = {
            one.name: {**one.save(self._now), "hearing": self._hearings[one].save(), "boot": steady_origin()}
            for one in triggers
        }
        self._store.save(states, outcomes, flush=flush)
        self._saved.update((trigger, self._milestone(trigger)) for trigger in triggers)
