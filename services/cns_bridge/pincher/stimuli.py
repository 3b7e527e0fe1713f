"""The path from a stimulus to its packets, and the way back for what others say about them.

Nothing is written before a reflex fires. The packets' ids are derived from the stimulus, so the transport
routes them once even if a crash makes pincher handle it twice. Firing and escalating share one id: a
stimulus leads to one or the other, never both. One in a thread goes through that thread's dialogue, and
may lead to a question instead.
"""

import json
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.presence.online import is_online
from cns_bridge.client.agent import Agent
from cns_bridge.contracts.reflex import MatchType, PincherHook
from cns_bridge.contracts.schemas import MATCH_SCHEMA, PULSE_SCHEMA, REFLEX_SCHEMA
from cns_bridge.errors import LimitError
from cns_bridge.pincher.arc import OUTCOMES, Decision, decide, staleness
from cns_bridge.pincher.asking.dialogue import Dialogue, Move, Threads, Turn
from cns_bridge.pincher.offer import offer_field
from cns_bridge.pincher.records import PINCHER, Fire, Lesson, Match, ReflexError, checked, match_fields
from cns_bridge.pincher.reflexes import Reflexes
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HERMES
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import Context

log = logging.getLogger(__name__)

_FIRINGS_REMEMBERED = 4096
_LATENCIES_KEPT = 1024


def id_for(purpose: str, packet: Packet) -> str:
    return derived_id(PINCHER, purpose, packet.header.origin_id, packet.header.packet_id)


class Stimuli:
    """`teach` is given each wording that a teacher has said yes to."""

    def __init__(
        self, context: Context, agent: Agent, reflexes: Reflexes, teach: Callable[[Lesson], None]
    ) -> None:
        self._home, self._settings = context.home, context.settings
        self._agent, self._reflexes = agent, reflexes
        self._teach = teach
        self._threads = Threads()
        self._nmi_inbox = Place(context.home.registry.get("nmi").inbox)
        self._firings: OrderedDict[str, tuple[tuple[str, str], dict[str, Any]]] = OrderedDict()
        self._latencies: deque[float] = deque(maxlen=_LATENCIES_KEPT)
        self._counts: dict[str, int] = dict.fromkeys(OUTCOMES, 0)
        metrics = context.metrics
        self._outcomes = metrics.counters(
            "stimuli_total", "Stimuli, by what came of them.", "outcome", OUTCOMES
        )
        self._bands = metrics.counters(
            "reflex_matches_total",
            "Stimuli, by how they matched.",
            "match",
            (band.value for band in MatchType),
        )
        self._matching = metrics.histogram("reflex_match_seconds", "Embedding and matching one stimulus.")
        self._deciding = metrics.histogram(
            "reflex_latency_seconds", "From when the transport first saw a stimulus to the decision."
        )
        self._ready_at = self._home.clock.now()

    def handle(self, claim: Claim) -> None:
        packet, first_seen, settings = claim.packet, claim.first_seen, self._settings
        text, sender = packet.body.message, packet.header.origin_id
        if not text.strip():
            raise ReflexError("the stimulus is empty; put its text in the packet's message")
        began, dialogue = time.perf_counter(), None
        if packet.thread:
            moment = self._home.clock.now()
            thread = self._threads.get(sender, packet.thread, moment)
            dialogue = Dialogue(self._reflexes, thread, lambda found: self._may_run(claim, found), moment)
            move = dialogue.hear(text, max(0.0, time.time() - first_seen) if first_seen else 0.0)
        else:
            move = Move(text, self._reflexes.match(text), is_direct=True)
        found, took, now = move.found, time.perf_counter() - began, time.time()
        stale = self._staleness(claim, now)
        decision = Decision("asked") if move.question else self._decide(sender, found, stale, now)
        fields = {**match_fields(found), "outcome": decision.outcome, "offer": None}
        fields["reason"] = decision.reason or found.reason
        self._reflexes.refuse(move.text, move.refused)

        if dialogue and (question := move.question):
            fields |= {**offer_field(question.offers), "say": question.say}
            self._agent.transport.send(self._answer(packet, question.say, fields))
            dialogue.asked(question)
        elif decision.outcome == "novel":
            fields["match"] = MatchType.NOVEL.value
            if not (dialogue or found.reflex):
                fields |= offer_field(self._reflexes.offers(text))
            self._escalate(claim, move.text, fields, dialogue.take_turns(move) if dialogue else ())
        elif decision.outcome == "fired":
            action = self._reflexes[found.reflex or ""].action
            self._fire(packet, move.text, fields, action, (first_seen or now) + settings.pincher.max_age)
            if dialogue:
                must_wait = action is not None and settings.actions[action].confirm is not None
                dialogue.done(move, _ran(move, action), is_certain=not must_wait)
        elif decision.outcome == "replied":
            said = self._reflexes.reply(found) or ""
            self._agent.transport.send(self._answer(packet, said, fields))
            if dialogue:
                dialogue.done(move, said)
        else:
            self._agent.transport.send(self._answer(packet, f"refused: {decision.reason}", fields))

        if decision.outcome in ("fired", "replied"):
            with suppress(ReflexError):  # it has fired, though its text could not be an example
                self._note(packet, move, now)
        elif dialogue and not move.question:
            dialogue.not_done()
        self._counts[decision.outcome] += 1
        self._outcomes[decision.outcome].inc()
        self._bands[found.match.value].inc()
        self._matching.observe(took)
        if first_seen is not None:
            self._latencies.append(max(0.0, now - first_seen))
            self._deciding.observe(self._latencies[-1])

    def pass_on(self, packet: Packet) -> None:
        """Gives the sensor an answer from hermes, or word that its reflex did not reach nmi."""
        header, body = packet.header, packet.body
        about = header.correlation_id or ""
        if packet.is_bounce:
            log.warning("packet %r bounced: %r", about, body.message)
            sensor, fields = self._firings.pop(about, (None, {}))
            reason = f"the reflex did not run: {body.message}"
            data = {**fields, "reason": reason, "outcome": "refused"}
            content: dict[str, Any] = {"message": reason, "data": data, "schema": MATCH_SCHEMA}
        else:
            from_hermes = header.origin_id == self._home.resolve(HERMES) and not packet.is_notice
            sensor = self._reflexes.store.escalation(about) if from_hermes else None
            content = {"message": body.message, "data": dict(body.data), "schema": body.schema}
        if sensor:
            content["data"]["caused_by"] = [header.packet_id]
            self._agent.send(
                Intent.RESPONSE,
                priority=header.priority,
                destination_id=sensor[0],
                correlation_id=sensor[1],
                packet_id=id_for("passed on", packet),
                thread=packet.thread,
                **content,
            )

    def take_over(self, earlier: "Stimuli") -> None:
        """A reload is no outage: a stimulus that came during it can still fire."""
        self._ready_at, self._firings = earlier._ready_at, earlier._firings
        self._counts, self._latencies = earlier._counts, earlier._latencies
        self._threads = earlier._threads

    def state(self) -> dict[str, Any]:
        """Counts since the start, and the latency of the latest stimuli."""
        taken = sorted(self._latencies)
        return {
            "stimuli": sum(self._counts.values()),
            **self._counts,
            "latency_p50_seconds": taken[len(taken) // 2] if taken else None,
            "latency_p99_seconds": taken[len(taken) * 99 // 100] if taken else None,
        }

    def _staleness(self, claim: Claim, now: float) -> str:
        ready_since = self._home.clock.earliest(self._ready_at)
        return staleness(claim.first_seen, ready_since, now, self._settings.pincher.max_age)

    def _decide(self, sender: str, found: Match, stale: str, now: float) -> Decision:
        reflex = self._reflexes[found.reflex] if found.reflex else None
        nmi_online = is_online(self._home, "nmi", self._nmi_inbox, now, 0)
        return decide(
            reflex, sender, stale, self._settings.actions, nmi_online, found.confidence, found.taught
        )

    def _may_run(self, claim: Claim, found: Match) -> bool:
        now = time.time()
        decision = self._decide(claim.packet.header.origin_id, found, self._staleness(claim, now), now)
        return decision.outcome in ("fired", "replied")

    def _note(self, stimulus: Packet, move: Move, now: float) -> None:
        text, sender, found = checked("text", move.text), stimulus.header.origin_id, move.found
        stimulus_id = stimulus.header.packet_id.encode(errors="replace").decode()
        self._reflexes.store.note_fire(
            Fire(
                stimulus_id,
                text,
                found.reflex or "",
                found.match.value,
                found.confidence,
                sender,
                now,
                found.slots,
            )
        )
        if move.is_direct and found.match == MatchType.SIMILAR:
            self._reflexes.flag(text, found, sender)
        elif move.accepted and (lesson := self._reflexes.lesson_from(text, move.accepted)):
            if self._settings.pincher.may_teach(sender):
                self._teach(lesson)
            else:
                self._reflexes.flag(text, found, sender)

    def _fire(
        self, stimulus: Packet, text: str, fields: dict[str, Any], action: str | None, expires: float
    ) -> None:
        data = {**fields, **_origin(stimulus, text), "action": action, "expires": expires}
        data["depth"] = envelope.of(stimulus.body.data).get("depth", 0) + 1
        data["taught"] = fields["confidence"] == 1
        del data["outcome"], data["reason"], data["offer"]
        header, fire_id = stimulus.header, id_for("outcome", stimulus)
        self._agent.send(
            Intent.COMMAND,
            data,
            fields["reflex"],
            header.priority,
            "nmi",
            None,
            REFLEX_SCHEMA,
            packet_id=fire_id,
            thread=stimulus.thread,
        )
        self._firings[fire_id] = (header.origin_id, header.packet_id), fields
        if len(self._firings) > _FIRINGS_REMEMBERED:
            self._firings.popitem(last=False)

    def _escalate(self, claim: Claim, text: str, fields: dict[str, Any], turns: Sequence[Turn]) -> None:
        stimulus = claim.packet
        header, query_id = stimulus.header, id_for("outcome", stimulus)
        pulse = PincherHook.escalate(text, fields["confidence"]).to_dict() | {"pulse_id": query_id}
        slotted = [
            name
            for name in self._settings.escalator.model_actions
            if any(self._reflexes.signature(name).forms)
        ]
        data = {
            **pulse,
            **_origin(stimulus, text),
            "reason": fields["reason"],
            "first_seen": claim.first_seen,
        }
        more = {"stimulus_data": stimulus.data, "slotted": slotted, "turns": [one._asdict() for one in turns]}
        data |= {key: value for key, value in more.items() if value}
        data = envelope.wrap(data, thread=stimulus.thread)
        query = self._agent.compose(
            Intent.QUERY, data, text, header.priority, HERMES, None, PULSE_SCHEMA, packet_id=query_id
        )
        # Before the query leaves, or a crash could lose the way back for its answer.
        self._reflexes.store.note_escalation(query_id, header.origin_id, header.packet_id)
        try:
            word = self._answer(stimulus, f"novel, and passed to hermes: {fields['reason']}", fields)
            self._agent.transport.send_many([word, query])
        except LimitError as error:
            said = f"novel, and too long to pass to hermes: {error}"
            self._agent.transport.send(self._answer(stimulus, said, {**fields, "outcome": "refused"}))

    def _answer(self, stimulus: Packet, message: str, fields: dict[str, Any]) -> Packet:
        header = stimulus.header
        return self._agent.compose(
            Intent.RESPONSE,
            fields,
            message,
            header.priority,
            header.origin_id,
            header.packet_id,
            MATCH_SCHEMA,
            packet_id=id_for("answer", stimulus),
            thread=stimulus.thread,
        )


def _ran(move: Move, action: str | None) -> str:
    """A fire, as a turn for a model to read."""
    slots = f" with {json.dumps(move.found.slots, ensure_ascii=False)}" if move.found.slots else ""
    return (
        f"(the reflex {move.found.reflex} fired" + (f" the action {action}" if action else "") + f"{slots})"
    )


def _origin(stimulus: Packet, text: str) -> dict[str, Any]:
    """`text` is the request, which an earlier stimulus made if this one is an answer."""
    header = stimulus.header
    return {
        "stimulus": text,
        "sender": header.origin_id,
        "stimulus_id": header.packet_id,
        "caused_by": [header.packet_id],
    }
