"""Gets questions answered, passes alerts and commands to a person, and reports what goes unanswered."""

import time
from typing import Any

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.contracts.schemas import QUESTIONS_SCHEMA, SETTLE_SCHEMA, STATE_SCHEMA
from cns_bridge.errors import LimitError
from cns_bridge.escalator.driver import Driver
from cns_bridge.escalator.listing import listed
from cns_bridge.escalator.meters import budget_figures
from cns_bridge.escalator.open_questions import DAY
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.relay import Relay
from cns_bridge.escalator.reminders.watch import Watch
from cns_bridge.escalator.store import Store
from cns_bridge.escalator.tiers.ladder import EscalationTier
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import Context, MailService

_TICK_EVERY = 0.25
_BUSY_PAUSE = 0.01  # lets mail in between two pieces of timed work
_TIDY_EVERY = 60.0
_CATCH_UP = 3.0
_MOST_LISTED = 1000


class Escalator(MailService):
    takes_loose = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        agent, settings, now = self.agent, self.settings, time.time()
        self._store = Store(agent)
        self._driver = Driver(agent, settings, self._store, self.metrics)
        self._relay = Relay(agent, self._store, settings.escalator.keep_days * DAY)
        self._watch = Watch(agent, settings, self._store, self.metrics, now)
        self._catch_up_until, self._tidied = now + _CATCH_UP, 0.0

    def handle(self, claim: Claim) -> None:
        """Whatever falls through is on record in the journal."""
        packet, now = claim.packet, time.time()
        intent = packet.header.intent
        if packet.header.correlation_id and self._is_taken_as_a_reply(packet, now):
            return
        if packet.sender == TRANSPORT and (about := envelope.of(packet.body.data).get("cancel")):
            self._driver.cancel(packet.data["asker"], about, now)
            self._relay.cancel(packet.data["asker"], about)
        if packet.is_notice:
            return
        if packet.body.schema == SETTLE_SCHEMA:
            self._settle(packet, now)
        elif intent in (Intent.ALERT, Intent.COMMAND) or (intent == Intent.QUERY and packet.is_loose):
            self._relay.pass_on(packet, now)
        elif intent == Intent.QUERY and packet.body.schema == STATE_SCHEMA:
            self._tell_state(packet, now)
        elif intent == Intent.QUERY and packet.body.schema == QUESTIONS_SCHEMA:
            self._tell_questions(packet)
        elif intent == Intent.QUERY:
            question = Question.asked_in(packet, claim.first_seen, claim.expires)
            if question.is_stimulus and (turns := packet.data.get("turns")):
                self._driver.keep_turns(question, turns, now)
            self._driver.open(question, now)

    def tick(self, now: float) -> float:
        busy = self._watch.tick(now)
        # An answer that came while the escalator was down is read before its deadline is held against it.
        if now >= self._catch_up_until or self.agent.reader.peek() is None:
            self._catch_up_until = 0.0
            busy |= self._driver.expire(now)
        if abs(now - self._tidied) >= _TIDY_EVERY:
            self._tidied = now
            self._store.tidy(now)
            self._driver.conversations.tidy(now)
        return _BUSY_PAUSE if busy else _TICK_EVERY

    def close(self) -> None:
        self._watch.notifier.close()
        self._store.close()
        super().close()

    def hand_over(self) -> dict[str, object]:
        self._watch.notifier.let_finish()
        return {}

    def _is_taken_as_a_reply(self, packet: Packet, now: float) -> bool:
        """Whatever its intent, since `Agent.send` makes a query unless it is told otherwise."""
        header = packet.header
        if (
            packet.is_loose
            or header.intent == Intent.ESCALATION
            or (packet.is_notice and not packet.is_bounce)
        ):
            return False
        ours = (header.correlation_id or "").isascii()
        return ours and (self._driver.hear(packet, now) or self._relay.pass_back(packet))

    def _settle(self, request: Packet, now: float) -> None:
        """Only a query is answered. One that is refused gets `data.error`; anything else raises ValueError."""
        asked, data = request.header.intent == Intent.QUERY, {}
        try:
            self._driver.settle(request, now)
        except ValueError as error:
            if not asked:
                raise
            data = {"error": str(error)}
        if asked:
            self._reply(request, data.get("error", "settled"), data)

    def _tell_questions(self, query: Packet) -> None:
        found = list(listed(self._store.db, query.sender, _MOST_LISTED))
        while True:
            try:
                return self._reply(query, f"{len(found):,} listed", {"questions": found})
            except LimitError:
                if len(found) < 2:
                    raise
                del found[len(found) // 2 :]

    def _reply(self, query: Packet, message: str, data: dict[str, Any]) -> None:
        reply_id = derived_id("escalator", "state", query.sender, query.id)
        self.agent.reply(query, message, data=data, schema=query.body.schema, packet_id=reply_id)

    def _tell_state(self, query: Packet, now: float) -> None:
        meters = self._driver.meters
        total, human = meters.open.total(), meters.open[EscalationTier.HUMAN]
        data = {
            "open_questions": total,
            "waiting_for_human": human,
            "oldest_human_seconds": meters.human_wait(now),
            "open_by_tier": {tier.label: meters.open[tier] for tier in EscalationTier},
            "budgets": {tier.label: budget_figures(budget) for tier, budget in self._driver.budgets.items()},
            "watched": self._watch.count,
        }
        self._reply(query, f"{total:,} open, of which {human:,} for a person", data)
