"""The steps of one run of a handler. Each is done once for the job, because the journal keeps its result."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from cns_bridge.bus.mailbox.claims import MAX_DEATHS
from cns_bridge.bus.mailbox.held import Claim
from cns_bridge.client.jobs.handle import Talks
from cns_bridge.client.jobs.talk import Closed, Talk, Wait, request, stored_packet
from cns_bridge.client.results import check_routable, plain
from cns_bridge.contracts.jobs import MAX_STEPS, STEP, JobKey, error_of, is_stored, step_id
from cns_bridge.errors import AskTimeout, CnsError, JobCancelled, PacketError, StepError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.client.connection import BusAgent

_BRIEF = 1.0  # seconds after which a handler counts as waiting for the bus


class AlreadyAnswered(CnsError):
    """A reader died between sending the job's reply and removing its packet."""


@dataclass
class Step:
    """What is known of a step. `asker` is None while no try of it is open or done."""

    failures: int = 0
    id: str = ""
    asker: str | None = None
    digest: str = ""
    is_done: bool = False
    outcome: str | Packet | None = None


def digest_of(*arguments: object) -> str:
    """Bytes count by their content. Any other argument with no JSON form, such as a client, counts only by its type."""

    def simpler(value: object) -> object:
        if isinstance(value, bytes | bytearray | memoryview):
            return blake2b(bytes(value)).hexdigest()
        try:
            return plain(value.id if isinstance(value, Packet) else value)
        except TypeError:
            return type(value).__name__

    try:
        text = json.dumps(arguments, sort_keys=True, default=simpler)
    except (TypeError, ValueError):  # keys that are not text, or that cannot be sorted
        text = json.dumps(list(map(simpler, arguments)), sort_keys=True)
    return blake2b(text.encode(), digest_size=8).hexdigest()


class Steps:
    """`own` is the agent that speaks for the job's worker: itself, or a pool's member."""

    def __init__(self, key: JobKey, claim: Claim, own: "BusAgent", is_stopping: Callable[[], bool]) -> None:
        self._key, self._claim, self._own, self._is_stopping = key, claim, own, is_stopping
        self._steps: dict[str, Step] = {}
        self._in_flight: set[str] = set()
        self._loaded: set[str] = set()  # the agents whose record has been read
        self._lock = threading.Lock()
        # Otherwise this is likely to be the first run, and an ask can be sent without a look at the record.
        self._may_have_run = bool(claim.stem.deaths or claim.stem.failures) or own.agent_id != key.worker
        if own.agent_id != key.worker:  # a member that only serves its pool has no other reader
            own.reader.drop_unawaited()

    def assume_none(self) -> None:
        """For a handler that knows this to be the job's first run, which saves asking for the record."""
        self._loaded.add(self._own.agent_id)

    @contextmanager
    def taking(self, name: str) -> Iterator[None]:
        if not envelope.is_name(name):
            raise StepError(f"a step needs a name of 1 to {envelope.MAX_NAME} characters, not {name!r:.80}")
        if self._claim.is_cancelled:
            raise JobCancelled("the job was cancelled")
        with self._lock:
            if name in self._in_flight:
                raise StepError(f"the step {name!r} is under way already; give each step a name of its own")
            if name not in self._steps and len(self._steps) >= MAX_STEPS:
                raise StepError(f"a job may have at most {MAX_STEPS:,} steps")
            self._steps.setdefault(name, Step())
            self._in_flight.add(name)
        try:
            yield
        finally:
            self._in_flight.discard(name)

    def ask(
        self, agent: "BusAgent", name: str, keywords: dict[str, Any], timeout: float | None
    ) -> Talk[Packet]:
        """`keywords` are `send`'s."""
        if keywords.pop("packet_id", None):
            raise StepError("give either step or packet_id, not both")
        keywords["attachments"] = files = list(keywords.get("attachments", ()))
        contents = [(file.name, blake2b(file.content).hexdigest()) for file in files]
        asked = keywords["destination_id"].lower(), keywords["message"], keywords.get("data") or {}
        digest = digest_of(*asked, keywords.get("schema"), contents)
        with self.taking(name):
            if self._may_have_run:
                yield from self._load(agent)
            is_blind = agent.agent_id not in self._loaded and not self._steps[name].asker
            reply = yield from self._try(agent, name, digest, keywords, timeout)
            if is_stored(reply) and is_blind:
                self._may_have_run = True
                if reply.is_bounce:  # of an earlier run
                    yield from self._load(agent)
                    reply = yield from self._try(agent, name, digest, keywords, timeout)
            step = self._steps[name]
            if reply.is_bounce:
                if not reply.body.data.get("pruned"):  # then it was done, and must not be done again
                    self._steps[name] = Step(step.failures + 1)
                raise error_of(reply)
            self._steps[name] = Step(
                step.failures, reply.header.correlation_id or "", agent.agent_id, digest, True, reply
            )
            return reply

    def _try(
        self, agent: "BusAgent", name: str, digest: str, keywords: dict[str, Any], timeout: float | None
    ) -> Talk[Packet]:
        step = self._checked(name, digest)
        if not step.is_done and step.failures < MAX_DEATHS:  # or its failure may be what kills the worker
            self._claim.forgive_deaths()
        if step.is_done or step.asker not in (None, agent.agent_id):
            return (yield from self._outcome(agent, step, timeout))
        query = self._compose(agent, name, digest, {"intent": Intent.QUERY, **keywords})
        asked, was_closed = keywords["destination_id"], f"{agent.agent_id} was closed"
        with agent.reader.expect(query.id) as replies:
            if self._is_stopping():  # then nothing would end the wait
                raise Closed(was_closed)
            reply = yield Wait(query, replies, asked, agent.wait_for(query, timeout))
        if reply:
            return reply
        if replies.is_closed():
            raise Closed(was_closed)
        raise AskTimeout(f"{asked} did not reply within {timeout} s{agent.why_silent(asked)}")

    def recorded(self, name: str, digest: str) -> Talk[Packet | None]:
        """The packet that holds a local step's result, if the step has been done."""
        yield from self._load(self._own)
        step = self._checked(name, digest)
        return (yield from self._outcome(self._own, step, None)) if step.is_done else None

    def record(self, name: str, digest: str, result: object) -> Talk[Packet]:
        """Once the result is in the outbox it is safe, since a later run's request for the record follows it."""
        own, priority = self._own, self._claim.packet.header.priority
        try:
            data = {"result": json.loads(json.dumps(result, allow_nan=False))}
            keywords = {"intent": Intent.SENSE, "priority": priority, "destination_id": TRANSPORT}
            packet = self._compose(own, name, digest, {**keywords, "data": data, "message": f"step {name}"})
            check_routable(packet, own.transport.settings.limits)
        except (TypeError, ValueError, RecursionError) as error:
            problem = "cannot be kept" if isinstance(error, PacketError) else "is not JSON"
            raise StepError(f"the result of the step {name!r} {problem}: {error}") from None
        yield Wait(packet)
        if own.agent_id != self._key.worker:  # but another member's request takes another way
            yield from request(own, {"do": "state", "id": packet.id}, None, priority)
        self._steps[name] = Step(self._steps[name].failures, packet.id, own.agent_id, digest, True, packet)
        self._claim.forgive_deaths()
        return packet

    def _checked(self, name: str, digest: str) -> Step:
        step = self._steps[name]
        if step.asker and step.digest != digest:
            raise StepError(
                f"the step {name!r} was taken before with other arguments; give each step a name of its own, "
                "and get what may change between runs, such as the time, in a step"
            )
        return step

    def _compose(self, agent: "BusAgent", name: str, digest: str, keywords: dict[str, Any]) -> Packet:
        step = {"name": name, "of": list(self._key), "digest": digest}
        if thread := self._claim.packet.thread:
            step["thread"] = thread
        cause = self._key.id if envelope.is_name(self._key.id) else None
        data = envelope.wrap(keywords.get("data") or {}, job=STEP, step=step, cause=cause)
        packet_id = step_id(self._key, name, self._steps[name].failures)
        return agent.compose(**{**keywords, "data": data, "packet_id": packet_id})

    def _outcome(self, agent: "BusAgent", step: Step, timeout: float | None) -> Talk[Packet]:
        """Of a step that is done, or that another member of the pool asked."""
        if isinstance(step.outcome, str):
            step.outcome = stored_packet(agent, step.outcome)
        return step.outcome or (yield from Talks(agent, step.id, step.asker).outcome(timeout))

    def check_unanswered(self) -> Talk[None]:
        """Raises AlreadyAnswered. The request follows any reply that a dead reader left in the outbox."""
        if (yield from self._request(self._own, "answered"))["answered"]:
            raise AlreadyAnswered

    def _request(self, agent: "BusAgent", action: str) -> Talk[dict[str, Any]]:
        asked, priority = {"do": action, "of": list(self._key)}, self._claim.packet.header.priority
        try:
            return (yield from request(agent, asked, _BRIEF, priority))
        except AskTimeout:
            self._claim.forgive_deaths()
            return (yield from request(agent, asked, None, priority))

    def _load(self, agent: "BusAgent") -> Talk[None]:
        if agent.agent_id in self._loaded:
            return
        answer = yield from self._request(agent, "record")
        with self._lock:
            for name, facts in answer["steps"].items():
                known = self._steps.get(name, Step())
                if not known.is_done and known.failures <= facts["failures"]:
                    self._steps[name] = Step(**facts)
            self._loaded.add(agent.agent_id)
