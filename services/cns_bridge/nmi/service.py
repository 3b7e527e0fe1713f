"""Turns pulses and reflexes into chains, runs them, and answers with telemetry.

A chain with no action runs on the loop and is recorded after its telemetry has gone: a crash in between
repeats nothing that the world can see. An action is recorded first, and runs off the loop.
"""

import logging
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from math import inf
from typing import Any

from cns_bridge.bus.backup.mark import MAY_HAVE_RUN, Restoration
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.contracts.schemas import CONFIRMATIONS_SCHEMA, STATE_SCHEMA
from cns_bridge.contracts.telemetry import SensorPayload, Status
from cns_bridge.errors import PacketError
from cns_bridge.nmi.actuator import Actuator, Job
from cns_bridge.nmi.adapter import ClawNmiAdapter, Execution, time_limit
from cns_bridge.nmi.confirmations import Confirmations
from cns_bridge.nmi.deeds import deed_for
from cns_bridge.nmi.energy import ConservationBudget
from cns_bridge.nmi.lanes import Lanes
from cns_bridge.nmi.meters import Meters
from cns_bridge.nmi.orders import Letter, Order
from cns_bridge.nmi.permission import forbidden, may_repeat, unsure
from cns_bridge.nmi.results import ActionResult
from cns_bridge.nmi.speakers import Speakers, alert_of_bounce
from cns_bridge.nmi.store import Store
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.lineage import DEEPEST_CHAIN, TOO_DEEP
from cns_bridge.protocol.names import HERMES, HUMAN, is_a_commands
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.service import DISK_ERRORS, Context, MailService
from cns_bridge.runtime.settings.mqtt import NAME as BRIDGE

log = logging.getLogger(__name__)

_ESCALATIONS_KEPT = 1000


class Nmi(MailService):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        nmi, self._actions = self.settings.nmi, dict(self.settings.actions)
        budget = ConservationBudget(nmi.energy, recovery_per_second=nmi.recovery_per_second)
        self._adapter = ClawNmiAdapter(self._actions, bindings=nmi.bindings, budget=budget)
        self._lanes = lanes = Lanes(self._actions, nmi.max_waiting)
        self._speakers = Speakers(self.home, self._tell_of_bounce)
        self._actuator = Actuator(self.agent, self._speakers, self.wake)
        self._meters = Meters(self.metrics, self._adapter, lambda: len(lanes.waiting))
        self._restored = Restoration.of(self.home)
        self._escalated: dict[str, tuple[str, str]] = {}
        with ExitStack() as on_failure:
            on_failure.callback(super().close)
            path = self.home.state_of("nmi") / "claw.sqlite"
            self._store = Store(path, self._adapter, flush=self.settings.flushes)
            on_failure.callback(self._store.close)
            on_failure.callback(self._actuator.stop)
            self._confirmations = Confirmations(self.agent, self._store, self._actions, self.metrics)
            self._recover()
            on_failure.pop_all()

    def handle(self, claim: Claim) -> None:
        packet = claim.packet
        if packet.header.correlation_id and (decided := self._actuator.answered(packet)):
            self._end(*decided)
        elif self._confirmations.concerns(packet):
            if verdict := self._confirmations.answer(packet):
                self._settle(*verdict)
        elif packet.is_notice or packet.header.intent in (Intent.RESPONSE, Intent.ESCALATION):
            self._overhear(packet)
        elif packet.body.schema == STATE_SCHEMA:
            state = self._meters.state()
            message = "{state}; energy {energy:.2f} of {energy_capacity:g}; tension {tension:.2f}".format(
                **state
            )
            self._inform(packet, message, state)
        elif packet.body.schema == CONFIRMATIONS_SCHEMA:
            listed = [request.to_dict() for request in self._confirmations.listed(packet.sender)]
            self._inform(packet, f"{len(listed)} open", {"confirmations": listed})
        else:
            order = Order.read(packet, seen := claim.first_seen, self.settings.nmi)
            order.allow_for_the_clock(seen or time.time(), self.home.clock.ahead())
            self._accept(order, claim)

    def tick(self, now: float) -> float:
        """Does one thing a call, so that mail is looked at in between."""
        if finished := self._actuator.finished():
            self._end(*finished)
            return 0.0
        if due := self._lanes.next_due(now):
            order, claim = due
            self._begin(order)
            if claim:
                claim.finish()
            return 0.0
        if lapsed := self._confirmations.next_lapsed():
            self._settle(*lapsed)
            return 0.0
        turn = min(self._lanes.next_deadline() - now, self._speakers.read_mail(self._actuator.running_since))
        return min(self._actuator.seconds_to_wait(), self._confirmations.seconds_to_wait(), turn)

    def reload(self, context: Context) -> bool:
        """An action that runs ends as it was declared. An order that waits is judged by the new settings."""
        if context.settings == self.settings:
            return True
        self.take_settings(context)
        nmi, budget = self.settings.nmi, self._adapter.budget
        self._actions.clear()  # in place, since the lanes share it
        self._actions.update(self.settings.actions)
        self._adapter.declare(self._actions, nmi.bindings)
        budget.total, budget.recovery_per_second = nmi.energy, nmi.recovery_per_second
        budget.spent = min(budget.spent, budget.total)
        for order, claim in self._lanes.start_over(nmi.max_waiting):
            if claim:
                claim.release()
            else:
                self._settle(order, "")
        return True

    def may_pause(self) -> bool:
        return not (self._lanes.is_busy or self._lanes.waiting)

    def close(self) -> None:
        """What is still under way is reported at the next start, as after a crash."""
        with suppress(*DISK_ERRORS):
            for finished in self._actuator.stop():
                self._end(*finished)
        for claim in filter(None, self._lanes.waiting.values()):
            claim.release()
        self._store.close()
        super().close()

    def _inform(self, query: Packet, message: str, data: dict[str, Any]) -> None:
        reply_id = derived_id("nmi", query.sender, query.id, "state")
        self.agent.reply(query, message, data=data, schema=query.body.schema, packet_id=reply_id)

    def _accept(self, order: Order, claim: Claim) -> None:
        if self._lanes.waiting and (first := self._lanes.waiting.get(order.key)):
            if first.stem == claim.stem:  # claiming the copy replaced the first one's file
                claim.keep()
        elif self._store.has_handled(order):
            log.info("passed over a repeat of packet %r", order.packet_id)
        elif self._store.may_have_forgotten(order):
            raise PacketError("it is older than nmi's record of what has run, so it may be a repeat")
        elif (action := self._actions.get(order.action or "")) is None:
            self._admit(order, claim)
        elif refusal := forbidden(order, action):
            if not order.match:
                raise PacketError(refusal)
            self.agent.send(**order.bounce(refusal))
            self._report(order, refusal)
            self._store.finish(order)
        elif refusal := TOO_DEEP if order.depth > DEEPEST_CHAIN else unsure(order, action):
            self._refuse(order, refusal)
        elif asked := action.confirmer(order.sender):
            self._ask(order, asked)
        else:
            self._admit(order, claim)

    def _ask(self, order: Order, asked: str) -> None:
        if self._turned_away_as_late(order, time.time()):
            return
        if refusal := self._confirmations.ask(order, asked):
            self._refuse(order, refusal)
        self.tick_within(self._confirmations.seconds_to_wait())

    def _settle(self, order: Order, refusal: str) -> None:
        """After a wait for a yes or for a turn, during which the settings may have changed."""
        if action := self._actions.get(order.action or ""):
            refusal = refusal or forbidden(order, action) or unsure(order, action)
            if action.confirm and not (refusal or order.confirmed):
                refusal = f"{order.action} now needs a confirmation, and this has none"
        if refusal:
            self._refuse(order, refusal)
        else:
            self._admit(order, None)

    def _turned_away_as_late(self, order: Order, now: float) -> bool:
        ahead = self.home.clock.ahead()
        if order.action and order.is_from_before(self._restored, ahead):
            self._refuse(order, MAY_HAVE_RUN)
            return True
        if not order.asked:  # the clock may have been set back while it waited for its turn
            now += max(0.0, ahead - order.ahead)
        if order.expires is None or now <= order.expires:
            return False
        what = "confirmation" if order.asked else "reflex"
        reason = f"the {what} expired {now - order.expires:.2f} s before it could start"
        if not (order.asked or order.crossing):
            self._escalate(order, reason)
            reason += ", and was passed to hermes"
        self._refuse(order, reason)
        return True

    def _admit(self, order: Order, claim: Claim | None) -> None:
        if not (order.action and self._lanes.must_wait(order)):
            self._begin(order)
        elif self._lanes.join(order, claim):
            self.tick_within(order.start_by - time.time())
            if claim:
                claim.keep()
        else:
            limit = self.settings.nmi.max_waiting
            self._refuse(order, f"action {order.action} is busy (limit max_waiting = {limit} under [nmi])")

    def _begin(self, order: Order) -> None:
        adapter, now = self._adapter, time.time()
        if self._turned_away_as_late(order, now):
            return
        action, deed = self._actions.get(order.action or ""), None
        if action and action.needs_no_program:
            try:
                deed = deed_for(order, action, Rules(self.settings, self.home.registry.reservations()))
            except PacketError as error:
                self._refuse(order, f"action {order.action}: {error}")
                return
        if order.reset:
            adapter.reset()
            run = adapter.conclude(order.pulse, now, Status.SUCCESS, "reset")
        else:
            waited = inf if order.seen is None else max(0.0, now - order.seen)
            run = adapter.begin(order.pulse, now, order.chain(), waited)
        if run.alert:
            self.agent.send(**order.alert(run.tension.level, adapter.budget.remaining))
            self._meters.alerts.inc()
        if run.action is None:
            self._answer_at_once(order, run)
            return
        action = self._actions[run.action]
        job = Job(order, run, action, time_limit(action, run, now), time.monotonic(), deed)
        order.attempts += 1
        self._actuator.start(job, lambda: self._store.start(order))
        self._lanes.enter(order)
        if not action.run:
            self.tick_within(0 if deed and deed.speaker else job.limit)

    def _end(self, job: Job, result: ActionResult) -> None:
        if result.may_have_run and job.limit < job.action.timeout and time.time() >= job.run.deadline - 0.001:
            result = replace(result, reason=f"{result.reason}, the end of the pulse's time budget")
        self._lanes.leave(job.order)
        self._adapter.resume(job.run, result)
        self._meters.action_seconds.observe(time.monotonic() - job.began)
        self._answer_action(job.order, job.run)
        if self._lanes.waiting:
            self.tick_within(0)

    def _refuse(self, order: Order, reason: str) -> None:
        self._answer_at_once(order, self._adapter.conclude(order.pulse, time.time(), Status.FAILURE, reason))

    def _answer_at_once(self, order: Order, run: Execution) -> None:
        run.may_have_run = order.attempts > 0
        self._answer(order, order.telemetry(self._adapter.frame(run, time.time())), run.status)

    def _answer_action(self, order: Order, run: Execution) -> None:
        if run.status == Status.FAILURE:
            log.warning("packet %r failed: %r", order.packet_id, run.reason)
        reply = order.telemetry(self._adapter.frame(run, time.time()))
        self._store.ended(order, reply)
        self._answer(order, reply, run.status)

    def _answer(self, order: Order, reply: Letter, status: Status) -> None:
        try:
            self.agent.send(**reply)
        except PacketError as error:  # the status matters more than the readings
            reply["data"]["sensor_data"] = SensorPayload(extras={"dropped": str(error)}).to_dict()
            reply["data"]["say"] = one_line(reply["data"].get("say") or "") or None
            self._send_or_log(reply)
        if not status.ok:
            self._report(order, reply["data"]["reason"])
        if order.match and order.seen is not None and not order.asked:
            self._meters.latency.observe(max(0.0, time.time() - order.seen))
        self._meters.pulses[status].inc()
        self._store.finish(order)

    def _report(self, order: Order, reason: str) -> None:
        """Nobody reads the telemetry of a rule, and only a person can mend a loop or a broker's refusal.

        A person who said yes would otherwise believe that it was done.
        """
        action = self._actions.get(order.action or "")
        met_the_broker = action and action.mqtt and order.attempts and order.sender != HUMAN
        is_unread = order.crossing or is_a_commands(order.sender)
        if is_unread or met_the_broker or order.depth > DEEPEST_CHAIN or order.has_a_persons_yes:
            self._send_or_log(order.report(reason))

    def _tell_of_bounce(self, speaker: str, bounce: Packet) -> None:
        """For a packet that was refused after its action had ended."""
        self._send_or_log(alert_of_bounce(speaker, bounce))

    def _send_or_log(self, letter: Letter) -> None:
        try:
            self.agent.send(**letter)
        except PacketError as error:
            log.error("could not write to %r: %s", letter["destination_id"], error)

    def _escalate(self, order: Order, reason: str) -> None:
        letter = order.novel(reason)
        self._send_or_log(letter)
        self._escalated[letter["packet_id"]] = order.sender, order.answers
        if len(self._escalated) > _ESCALATIONS_KEPT:
            del self._escalated[next(iter(self._escalated))]

    def _overhear(self, packet: Packet) -> None:
        """Passes hermes's answer about an expired reflex on to the sensor. Nothing else here needs a reply."""
        header, body = packet.header, packet.body
        if packet.is_bounce:
            log.warning("nmi was told: %r", body.message)
            if packet.sender == BRIDGE:
                self._tell_of_bounce("An action", packet)
        if packet.is_notice or not self.agent.answers(packet, HERMES):
            return
        if asker := self._escalated.pop(header.correlation_id or "", None):
            data = {**packet.data, "caused_by": [header.packet_id]}
            self.agent.send(Intent.RESPONSE, data, body.message, header.priority, *asker, body.schema)

    def _recover(self) -> None:
        doubtful = []
        for order, reply in self._store.unfinished():
            action = self._actions.get(order.action or "")
            if reply:
                self._answer(order, reply, Status(reply["data"]["fulfillment_status"]))
            elif action and may_repeat(order, action):
                self._admit(order, None)
            else:
                doubtful.append(order)
        for order in self._store.held():
            if order.is_from_before(self._restored, self.home.clock.ahead()):
                self._refuse(order, MAY_HAVE_RUN)
            elif order.confirmed:
                self._settle(order, "")
            elif refusal := self._confirmations.resume(order):
                self._refuse(order, refusal)
        for order in doubtful:  # last, since the Error that they bring would refuse the others
            reason = f"action {order.action} may have run: nmi stopped while it was under way, and did not repeat it"
            self._adapter.claw.fault = reason
            run = self._adapter.conclude(order.pulse, time.time(), Status.FAILURE, reason)
            run.may_have_run = True
            self._answer_action(order, run)
