"""The pincher process: decides on stimuli and readings, and takes lessons between them.

Requests that change reflexes stay claimed in a queue, and advance a slice at a time between packets, so
an import never keeps a stimulus waiting for long. A crash returns them to the inbox.
"""

import logging
import time
from collections import deque
from contextlib import ExitStack, closing
from math import inf
from typing import Any

from cns_bridge.bus.mailbox.handled import HandledIds
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.schemas import (
    LOOKUP_SCHEMA,
    MATCH_SCHEMA,
    PROPOSAL_SCHEMA,
    STATE_SCHEMA,
    TRIGGERS_SCHEMA,
)
from cns_bridge.pincher import teaching
from cns_bridge.pincher.homes import open_reflexes
from cns_bridge.pincher.records import PINCHER, Lesson, ReflexError, match_fields
from cns_bridge.pincher.repertoire import Steps
from cns_bridge.pincher.stimuli import Stimuli, id_for
from cns_bridge.pincher.triggers.runner import Triggers
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import LONGEST_STEP, Context, MailService

log = logging.getLogger(__name__)


_SLICE = 0.002
_MOST_QUEUED = 32
_NEAREST_SHOWN = 3


class Pincher(MailService):
    def __init__(self, context: Context) -> None:
        with ExitStack() as stack:
            folder = context.home.state_of(PINCHER)
            self._reflexes = stack.enter_context(open_reflexes(context.home, context.settings, writer=True))
            # Not flushed: after a power cut, the transport's record of our derived ids still stops a repeat.
            self._handled = stack.enter_context(
                closing(HandledIds(folder / "handled.sqlite", flush=False, shared=False))
            )
            self._reflexes.match("the first match is the slowest")
            super().__init__(context)  # only now, since it shows pincher as online
            stack.callback(super().close)
            self._stimuli = Stimuli(context, self.agent, self._reflexes, self._learn)
            if earlier := context.inherited.get("stimuli"):
                self._stimuli.take_over(earlier)
            self._triggers = stack.enter_context(closing(Triggers(context, self.agent)))
            self._resources = stack.pop_all()
        self._changes: deque[tuple[Claim | None, Steps[teaching.Reply]]] = deque()
        self._requests = self.metrics.counters(
            "reflex_changes_total", "Requests to teach, forget or review.", "outcome", ("done", "refused")
        )
        self.metrics.sampled(
            {"reflexes": "Reflexes that are known.", "reflex_examples": "Their examples."},
            lambda: {"reflexes": len(self._reflexes), "reflex_examples": self._examples()},
        )
        log.info("%d examples, embedded by %s", self._examples(), self._reflexes.embedder.name)

    def handle(self, claim: Claim) -> None:
        packet = claim.packet
        intent, schema = packet.header.intent, packet.body.schema
        if packet.topic:
            self.tick_within(self._triggers.read(claim))
        elif packet.is_notice or intent == Intent.RESPONSE:
            if self._triggers.takes(packet):
                self.tick_within(0)
            else:
                self._stimuli.pass_on(packet)
        elif intent == Intent.ESCALATION or packet.header in self._handled:
            return
        elif schema == STATE_SCHEMA:
            self._reply(packet, "", self._state())
        elif schema == TRIGGERS_SCHEMA:
            self._reply(packet, "", self._triggers.overview(packet.sender, packet.data.get("name")))
        elif schema == LOOKUP_SCHEMA:
            self._look_up(packet)
        elif schema in teaching.SCHEMAS:
            self._queue(claim)
        elif schema == PROPOSAL_SCHEMA:
            self._take_proposal(packet)
            self._handled.add(packet.header)
        elif intent == Intent.SENSE:
            self._stimuli.handle(claim)
            self._handled.add(packet.header)
        else:
            raise ReflexError(f"a stimulus has the intent sense, not {intent}; try 'cns sense TEXT'")

    def tick(self, now: float) -> float:
        if self._changes:
            self._advance(time.monotonic() + _SLICE)
        return min(self._triggers.tick(), 0 if self._changes else LONGEST_STEP)

    def close(self) -> None:
        for claim, _ in self._changes:
            if claim:
                claim.release()
        self._resources.close()

    def _look_up(self, packet: Packet) -> None:
        reflexes, question, actions = self._reflexes, packet.body.message, packet.body.data.get("actions")
        found, text = reflexes.lookup(question)
        data = {**match_fields(found), "reply": text}
        if isinstance(actions, list) and packet.header.origin_id == "escalator":
            declared = (name for name in self.settings.actions if name in actions)
            data["signatures"] = {name: reflexes.signature(name).to_dict() for name in declared}
            data["nearest"] = reflexes.nearest(question, _NEAREST_SHOWN)
        self._reply(packet, text or "", data, MATCH_SCHEMA)

    def hand_over(self) -> dict[str, Any]:
        return {"stimuli": self._stimuli}

    def _queue(self, claim: Claim) -> None:
        if len(self._changes) >= _MOST_QUEUED:
            self._advance(inf)
        claim.keep()
        self._changes.append((claim, teaching.change(claim.packet, self._reflexes, self.settings)))
        self.tick_within(0)

    def _learn(self, lesson: Lesson) -> None:
        """A wording that got a yes waits for its turn too, since only one change may be under way."""
        if len(self._changes) >= _MOST_QUEUED:
            self._advance(inf)
        self._changes.append((None, teaching.accepted(lesson, self._reflexes)))
        if len(self._changes) == 1:
            self._advance(inf)

    def _advance(self, deadline: float) -> None:
        """Works on the oldest change until it is over or the time is up."""
        claim, steps = self._changes[0]
        try:
            while time.monotonic() < deadline:
                next(steps)
            return
        except StopIteration as end:
            if claim:
                self._reply(claim.packet, *end.value)
                self._handled.add(claim.packet.header)
                claim.finish()
            self._requests["done"].inc()
        except ValueError as error:
            if claim:
                log.warning("refused packet %r: %s", claim.packet.header.packet_id, error)
                self._refuse(claim, error)
            else:
                log.warning("a wording that got a yes is not learnt: %s", error)
            self._requests["refused"].inc()
        self._changes.popleft()

    def _refuse(self, claim: Claim, error: ValueError) -> None:
        """A mistake in a request leaves no dead letter, since a replay would only repeat it."""
        packet = claim.packet
        if isinstance(error, teaching.NotATeacher):
            claim.fail(str(error))
            return
        notice = bounce(PINCHER, packet.sender, packet.header, str(error), None).body
        self._reply(packet, notice.message, notice.data, notice.schema)
        self._handled.add(packet.header)
        claim.finish()

    def _take_proposal(self, packet: Packet) -> None:
        if packet.header.origin_id != "escalator":
            raise ReflexError("only the escalator proposes reflexes")
        data = packet.body.data
        try:
            source = "human" if data.get("source") == "human" else "repeated"
            self._reflexes.propose(
                data.get("text", ""), data.get("reply"), data.get("action"), source, data.get("slots")
            )
        except ReflexError as error:  # many a question is too long to be a reflex, which is nobody's fault
            log.info("proposal %r is not listed: %s", packet.header.packet_id, error)

    def _reply(self, packet: Packet, message: str, data: dict[str, Any], schema: str | None = None) -> None:
        schema = schema or packet.body.schema
        self.agent.reply(packet, message, data=data, schema=schema, packet_id=id_for("answer", packet))

    def _examples(self) -> int:
        return sum(reflex.examples for reflex in self._reflexes)

    def _state(self) -> dict[str, Any]:
        return {
            "embedder": self._reflexes.embedder.name,
            "reflexes": len(self._reflexes),
            "examples": self._examples(),
            "reviews": self._reflexes.store.count_reviews(),
            **self._triggers.state(),
            **self._stimuli.state(),
        }
