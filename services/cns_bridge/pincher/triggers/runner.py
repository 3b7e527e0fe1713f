"""Feeds the triggers with readings and with time, and passes their crossings on."""

import logging
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from math import inf
from typing import Any

from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.schemas import CATCH_UP_SCHEMA
from cns_bridge.errors import BounceError
from cns_bridge.pincher.records import PINCHER
from cns_bridge.pincher.triggers.deadlines import Deadlines
from cns_bridge.pincher.triggers.dispatch import Dispatch
from cns_bridge.pincher.triggers.judging import Judge, LastValues, Moment
from cns_bridge.pincher.triggers.keeper import Keeper, doubt_after_gap
from cns_bridge.pincher.triggers.letters import alert_of_deafness, alert_of_fullness, command_for
from cns_bridge.pincher.triggers.machine import Crossing, Now, Trigger
from cns_bridge.pincher.triggers.overview import Overview, phase_of
from cns_bridge.pincher.triggers.readings import Reading
from cns_bridge.pincher.triggers.rule import USES, Rule
from cns_bridge.pincher.triggers.store import Outcome, TriggerStore
from cns_bridge.protocol.names import HUMAN, did_you_mean
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.topics import PatternTree
from cns_bridge.runtime.service import DISK_ERRORS, Context

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.25  # at the transport, while time counts
_SOONEST_LOOK = 0.002
_LONGEST_STEP = (
    1.0  # between two looks; the rest of a longer one was a stall, in which nothing could be heard
)


class Triggers:
    """With none declared, now or at the last start, it opens nothing."""

    def __init__(self, context: Context, agent: BusAgent) -> None:
        settings, metrics = context.settings, context.metrics
        self._home, self._settings, self._agent = context.home, settings, agent
        self._now = Now(self._home.clock.now(), 0.0)  # when the bus was last seen to be up
        self._looked, self._was_up, self._next_tick = time.monotonic(), False, inf
        self._last_values, max_age = LastValues(), settings.pincher.max_age
        judge = Judge(self._last_values, settings.place, lambda: Moment(self._now.clock, time.time()))
        self._rules = {
            name: Rule(name, table, settings.actions[table.action], max_age, judge, self._now)
            for name, table in settings.triggers.items()
        }
        self._by_pattern: PatternTree[Rule] = PatternTree()
        self._consulted: set[str] = set()  # the topics whose last values some `when` reads
        for rule in self._rules.values():
            self._by_pattern.add(rule.settings.topic, rule.name, rule)
            self._consulted.update(rule.settings.parsed_when.topics if rule.settings.parsed_when else ())
        self._maybe_deaf: set[Rule] = set()
        self._readings = metrics.counters(
            "trigger_readings_total", "Readings, once for each trigger on their topic.", "outcome", USES
        )
        crossings = metrics.counters(
            "trigger_crossings_total",
            "Crossings, by whether nmi was given them.",
            "outcome",
            ("sent", "reported"),
        )
        path = self._home.state_of(PINCHER) / "triggers.sqlite"
        self._is_used = bool(self._rules) or path.exists()
        if self._is_used:
            with ExitStack() as on_failure:
                self._store = TriggerStore(path, flush=settings.flushes)
                on_failure.callback(self._store.close)
                self._keeper = Keeper(self._store, self._rules, self._now)
                self._dispatch = Dispatch(agent, self._store, crossings)
                self._deadlines = Deadlines(agent, max_age)
                self._subscribe()
                on_failure.pop_all()
            for trigger in self._every_trigger():
                self._deadlines.follow(trigger, self._now)
            self._next_tick = 0.0

    def read(self, claim: Claim) -> float:
        """Takes a publication, and returns the seconds until `tick` is wanted."""
        topic = claim.packet.topic or ""
        rules = self._by_pattern.match(topic).values()
        if not (rules or topic in self._consulted):
            return inf
        self._advance(is_up=True)
        seen = claim.first_seen
        age = None if seen is None else time.time() - seen
        reading = Reading.of(claim.packet, age, claim.stem.first_seen or self._now.clock)
        if topic in self._consulted:
            self._last_values.note(topic, reading)
        reached = []
        for rule in rules:
            was_full, verdict = rule.is_full, rule.read(topic, reading, self._now)
            self._readings[verdict.use].inc()
            if verdict.trigger:
                self._deadlines.follow(verdict.trigger, self._now)
                reached.append((verdict.trigger, verdict.crossing))
            elif rule.is_full and not was_full:
                self._agent.send(**alert_of_fullness(rule))
            else:
                self._maybe_deaf.add(rule)
        self._commit(rules, reached, reading.travelled)
        return self._plan()

    def tick(self) -> float:
        """Returns the seconds until it is wanted again. Calling it sooner costs nothing."""
        if time.monotonic() < self._next_tick:
            return self._next_tick - time.monotonic()
        self._advance(is_up=is_locked(self._home.run / "transport.lock"))
        reached: list[tuple[Trigger, Crossing | None]] = []
        if self._was_up:
            reached += [(trigger, None) for trigger in self._deadlines.ringing(self._now)]
            reached += self._deadlines.advance(self._now)
        self._commit(self._tell_of_the_deaf(), reached)
        self._next_tick = inf
        return self._plan()

    def takes(self, packet: Packet) -> bool:
        """Deals with a response or a bounce, if it concerns the triggers. Call `tick` afterwards."""
        if not self._is_used:
            return False
        if packet.body.schema == CATCH_UP_SCHEMA:
            self._deadlines.hear(packet)
        elif not self._dispatch.takes_bounce(packet):
            return False
        self._next_tick = 0.0
        return True

    def state(self) -> dict[str, Any]:
        return {"triggers": {name: phase_of(rule) for name, rule in self._rules.items()}}

    def overview(self, asker: str, name: object) -> dict[str, Any]:
        """Every trigger, or the one of that name with each of its topics. Readings are shown as [topics] allows."""
        if name is not None and str(name) not in self._rules:
            return {"error": f"there is no trigger {name!r:.80}{did_you_mean(str(name), self._rules)}"}
        rights = Rules(self._settings, self._home.registry.reservations())
        now = self._now._replace(clock=self._home.clock.now())
        overview = Overview(
            now, time.time(), lambda topic: asker == HUMAN or rights.may_subscribe(asker, topic)
        )
        rules = self._rules.values() if name is None else [self._rules[str(name)]]
        return {"triggers": [overview.of(rule, with_topics=name is not None) for rule in rules]}

    def close(self) -> None:
        if self._is_used:
            with suppress(*DISK_ERRORS):
                self._keeper.save_the_rest(self._now)
            self._store.close()

    def _every_trigger(self) -> list[Trigger]:
        return [trigger for rule in self._rules.values() for trigger in rule.triggers.values()]

    def _subscribe(self) -> None:
        """Also learns the last values that conditions read, since they may not be published again for hours."""
        wanted = self._consulted | {rule.settings.topic for rule in self._rules.values()}
        with closing(TopicStore.snapshot(self._home)) as topics:
            subscribed = {subscription.pattern for subscription in topics.subscriptions(PINCHER)}
        for pattern in subscribed - wanted:
            self._agent.unsubscribe(pattern)
        for pattern in wanted - subscribed:
            try:
                self._agent.subscribe(pattern)
            except BounceError as error:  # a limit, which must not cost the reflexes their service
                self._agent.tell(HUMAN, f"The triggers on {pattern} hear nothing: {error}", intent="alert")
        for topic in self._consulted:
            if packet := self._agent.last(topic):
                self._last_values.note(topic, Reading.of(packet, packet.age, self._home.clock.now()))

    def _advance(self, *, is_up: bool) -> None:
        """Moves the triggers' time on. Their uptime runs only while readings can arrive."""
        looked, self._looked = self._looked, time.monotonic()
        if is_up:
            before = self._now
            passed = min(self._looked - looked, _LONGEST_STEP) if self._was_up else 0.0
            self._now = Now(self._home.clock.now(), before.uptime + passed)
            # While one holds, the bus is looked at several times a second.
            if doubt := doubt_after_gap(self._now.clock - before.clock):
                for trigger in self._every_trigger():
                    trigger.lose_track(doubt)
        self._was_up = is_up

    def _tell_of_the_deaf(self) -> list[Rule]:
        left = {rule: rule.hearing.seconds_left(self._now.uptime) for rule in self._maybe_deaf}
        self._maybe_deaf = {rule for rule, seconds in left.items() if 0 < seconds < inf}
        deaf = [rule for rule, seconds in left.items() if seconds <= 0]
        for rule in deaf:
            log.warning("%s", self._agent.send(**alert_of_deafness(rule)).text)
            rule.hearing.fault = rule.hearing.problem
        return deaf

    def _commit(
        self, rules: Iterable[Rule], reached: list[tuple[Trigger, Crossing | None]], travelled: float = 0.0
    ) -> None:
        """`travelled` is the part of the crossings' age from before their reading reached the bus."""
        now, outcomes = time.time(), []
        for trigger, crossing in reached:
            if crossing:
                command = command_for(trigger, crossing, now, min(now, now - crossing.age + travelled))
                if not self._store.command(command["packet_id"]):  # or its reading has come again
                    outcomes.append(Outcome(command, crossing.doubt))
        self._keeper.commit(rules, [trigger for trigger, _ in reached], outcomes, self._now)
        self._dispatch.add(outcomes)

    def _plan(self) -> float:
        wait = self._dispatch.advance()
        left = self._deadlines.seconds_left(self._now)
        if left < inf or self._maybe_deaf:
            wait = min(wait, _LOOK_EVERY, max(left, _SOONEST_LOOK) if self._was_up else inf)
        self._next_tick = min(self._next_tick, time.monotonic() + wait)
        return self._next_tick - time.monotonic()
