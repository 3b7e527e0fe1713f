"""An agent: a name, a mailbox and a secret."""

import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from math import inf
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from cns_bridge.client.filesystem import FileSystemTransport
from cns_bridge.client.sender import Options, Sender
from cns_bridge.client.verbs.backups import BackupVerbs
from cns_bridge.client.verbs.base import Query
from cns_bridge.client.verbs.ledger import LedgerVerbs
from cns_bridge.client.verbs.memory import MemoryVerbs
from cns_bridge.client.verbs.questions import QuestionVerbs
from cns_bridge.client.verbs.reflex import ReflexVerbs
from cns_bridge.client.verbs.topics import TopicVerbs
from cns_bridge.contracts.jobs import ASK, FOLLOW, error_of
from cns_bridge.errors import AskTimeout, CnsError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.context import ProtocolContext
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.envelope import seconds_until_due
from cns_bridge.protocol.names import EVERYONE, SERVICES
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.bus.mailbox.reader import Claim, Policy, Reader
    from cns_bridge.client.connection import BusAgent
    from cns_bridge.client.deliveries import Delivery
    from cns_bridge.client.heartbeat import HeartbeatPoller
    from cns_bridge.client.jobs.handle import Job, Talks
    from cns_bridge.client.jobs.talk import Talk

Handler = TypeVar("Handler", bound=Callable[[Packet], object])
Result = TypeVar("Result")

USUAL_TIMEOUT = float(30)  # a step tells it from a caller's own 30.0 by its identity


class Agent(BackupVerbs, ReflexVerbs, LedgerVerbs, MemoryVerbs, QuestionVerbs, TopicVerbs, Sender):
    """Signs what it sends, and given a secret hands over only what verifies. Safe to share between threads.

    `cns_bridge.connect` gives one on the bus. Built directly, it needs no home and no services. Every
    `timeout` is in seconds: 0 does not wait, and None waits for as long as it takes.
    """

    def __init__(
        self,
        agent_id: str,
        transport: FileSystemTransport,
        context: ProtocolContext | None = None,
        secret: str | None = None,
    ) -> None:
        self.agent_id = agent_id
        self.transport = transport
        self.context = context or ProtocolContext()
        self.secret = secret
        self._handlers: list[Callable[[Packet], object]] = []
        self._poller: HeartbeatPoller | None = None

    def ask(
        self,
        destination_id: str,
        message: str = "",
        *,
        timeout: float | None = USUAL_TIMEOUT,
        step: str | None = None,
        **keywords: Unpack[Options],
    ) -> Packet:
        """Sends a query and returns its reply. Takes `send`'s keywords.

        Raises BounceError as soon as the query becomes a dead letter, and AskTimeout when the time is up.
        A call that is repeated with the same `packet_id` gets the same reply. In a handler, one with `step` is
        asked once for the job, and by default waits for as long as it takes.
        """
        if step is not None:
            return self.carry_out(self.step_of(destination_id, message, timeout, step, keywords))
        query = self.compose_query(destination_id, message, keywords)
        with self.reader.expect(query.id, resent=bool(keywords.get("packet_id"))) as replies:
            self._put(query)
            wait = self.wait_for(query, timeout)
            claim = replies.claim(lambda reply: self.answers(reply, destination_id), wait, for_good=True)
        return self.conclude(claim, destination_id, timeout)

    def compose_query(self, to: str, message: str, keywords: Options, kind: str | None = None) -> Packet:
        """`kind` makes it a job. So does an id of the caller's, under which the reply may be wanted again."""
        keywords.setdefault("intent", Intent.QUERY)
        if not kind and keywords.get("packet_id") and self.is_on_the_bus and to != EVERYONE:
            kind = ASK
        if kind:
            keywords["data"] = envelope.asking(keywords.get("data") or {}, {"job": kind})
        return self.compose(message=message, destination_id=to, **keywords)

    def start(self, destination_id: str, message: str = "", **keywords: Unpack[Options]) -> "Job":
        """Asks without waiting. The bus keeps the reply for the job's `result`, and it is not mail."""
        from cns_bridge.client.jobs.handle import Job

        query, talks = self.starting(destination_id, message, keywords)
        talks.agent._put(query)
        return Job(talks)

    def job(self, job_id: str, *, asker: str | None = None) -> "Job":
        """A job of this agent's, or for human anyone's. Raises CnsError if there is none."""
        from cns_bridge.client.jobs.handle import Job, find

        return Job(self.carry_out(find(self.for_jobs(), job_id, asker)))

    def jobs(
        self,
        *,
        ended: bool = False,
        thread: str | None = None,
        before: float | None = None,
        limit: int = 1000,
    ) -> list[dict[str, Any]]:
        """This agent's open jobs, or for human everyone's, newest first. With `ended`, the others too."""
        from cns_bridge.client.jobs.handle import listed

        return self.carry_out(listed(self.for_jobs(), thread, ended, before, limit))

    def cancel(self, job_id: str) -> bool:
        """Whether the job is cancelled. False if it was done or had failed first."""
        from cns_bridge.client.jobs.handle import Talks

        return self.carry_out(Talks(self.for_jobs(), job_id).cancel())

    def for_jobs(self) -> "BusAgent":
        """The agent in whose name jobs and steps are asked."""
        raise CnsError("only an agent on the bus has a journal to keep jobs in; see cns_bridge.connect")

    def starting(self, to: str, message: str, keywords: Options) -> tuple[Packet, "Talks"]:
        """The packet that `start` sends, and what its handle is made of."""
        from cns_bridge.client.jobs.handle import Talks

        _check_worker(to)
        agent = self.for_jobs()
        query = agent.compose_query(to, message, keywords, FOLLOW)
        sent = query if keywords.get("packet_id") else None
        return query, Talks(agent, query.id, agent.agent_id, query.header.priority, sent)

    def step_of(
        self, to: str, message: str, timeout: float | None, name: str, keywords: Options
    ) -> "Talk[Packet]":
        """An `ask` with `step`."""
        from cns_bridge.client.jobs.running import current_job

        _check_worker(to)
        fields = {**keywords, "destination_id": to, "message": message}
        return current_job().steps.ask(
            self.for_jobs(), name, fields, None if timeout is USUAL_TIMEOUT else timeout
        )

    def carry_out(self, talk: "Talk[Result]") -> Result:
        """Does the sending and waiting of a talk about jobs."""
        agent = self.for_jobs()
        try:
            wait = next(talk)
            while True:
                if wait.packet:
                    agent._put(wait.packet)
                accepts = partial(agent.answers, asked=wait.asked)
                if claim := wait.replies and wait.replies.claim(accepts, wait.timeout, for_good=True):
                    claim.finish()
                wait = talk.send(claim.packet if claim else None)
        except StopIteration as stop:
            result: Result = stop.value
            return result
        finally:
            talk.close()

    def answer_locally(self, query: Query[Any]) -> Packet | None:
        """The reply to a verb's query, if it can be had without asking."""
        return None

    def wait_for(self, query: Packet, timeout: float | None) -> float | None:
        """How long from now to wait for a reply: a delayed query's `timeout` starts when it is due."""
        return None if timeout is None else timeout + seconds_until_due(query.body.data, time.time())

    def conclude(self, claim: "Claim | None", asked: str, timeout: float | None) -> Packet:
        """The end of an `ask`: the claimed reply, or the error that it stands for."""
        if claim is None:
            raise AskTimeout(f"{asked} did not reply within {timeout} s{self.why_silent(asked)}")
        claim.finish()
        if claim.packet.is_bounce:
            raise error_of(claim.packet)
        return claim.packet

    def broadcast(
        self,
        message: str = "",
        *,
        timeout: float | None = 2.0,
        expect: int | None = None,
        **keywords: Unpack[Options],
    ) -> list[Packet]:
        """Sends to every agent but the services, and gathers replies until the time is up.

        It returns sooner once `expect` agents have answered, which on the bus defaults to all of them.
        """
        call = self.compose(message=message, destination_id=EVERYONE, **keywords)
        timeout = self.wait_for(call, timeout)
        expect = self.audience() if expect is None else expect
        deadline = inf if timeout is None else time.monotonic() + timeout
        gathered: list[Claim] = []
        answered: set[str] = set()
        with ExitStack() as stack:
            replies = stack.enter_context(self.reader.expect(call.id, resent=bool(keywords.get("packet_id"))))
            self.transport.send(call)
            while expect is None or len(answered) < expect:
                claim = replies.claim(
                    lambda reply: self.answers(reply, EVERYONE), deadline - time.monotonic()
                )
                if claim is None:
                    break
                stack.callback(claim.release)  # if the wait is interrupted
                gathered.append(claim)
                answered.add(claim.packet.header.origin_id)
            for claim in gathered:
                claim.finish()
        return [claim.packet for claim in gathered]

    def may_answer(self) -> bool:
        """False for a pool, once its member has been taken out."""
        return True

    def answers(self, reply: Packet, asked: str) -> bool:
        """Whether a packet correlated to a request for `asked` is its answer, and not a remark about it."""
        if reply.header.intent in (Intent.ESCALATION, Intent.HEARTBEAT):
            return False
        if asked == EVERYONE:
            return not reply.is_bounce
        origin = reply.header.origin_id.lower()
        return origin == asked.lower() or origin in SERVICES or origin == self._resolve(asked)

    def serve(
        self,
        handler: Callable[[Packet], object],
        *,
        workers: int = 1,
        retries: int = 0,
        timeout: float | None = None,
    ) -> None:
        """Answers each packet with what `handler` returns, until `close`, or `timeout` seconds with no mail.

        Text is the reply's message, a dict its data, and None no reply. If the handler raises, it is tried
        `retries` more times, and then the packet is a dead letter. If the process dies, the packet returns.
        A generator's pieces make up the reply. Inside the handler, `cns_bridge.current_job()` gives its job.
        """
        from cns_bridge.client.serving import ThreadedServer, check_handler

        check_handler(handler)
        if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
            raise TypeError("handler is a coroutine function; serve it with AsyncAgent")
        ThreadedServer(
            self, self.reader, workers, retries, timeout, lambda claim: handler(claim.packet)
        ).run()

    def deliveries(self, timeout: float | None = None) -> Iterator["Delivery"]:
        """Yields mail until `close`, or `timeout` seconds with none. What is left unsettled returns."""
        from cns_bridge.client.deliveries import deliveries

        return deliveries(self.reader, timeout)

    def receive(self, timeout: float | None = 0) -> Packet | None:
        """Removes and returns the next packet, or None when the time is up. `claim` is the safer way."""
        return self.reader.receive(timeout)

    def claim(self, timeout: float | None = 0) -> AbstractContextManager[Packet | None]:
        """For `with`: the next packet or None, removed only when the block ends well.

        If the block raises, the packet becomes a dead letter. If the process dies, another reader gets it.
        """
        return self.reader.claim(timeout) or nullcontext()

    def poll(self) -> Iterator[Packet]:
        """Yields each waiting packet, and removes it when the loop asks for the next.

        After an error or a `break`, the packet in hand is back in the inbox. `receive` takes one for good.
        """
        return self.reader.drain()

    def redeliver(self, packet_id: str, *, sender: str | None = None) -> Packet:
        """Puts a packet that this agent took back in its inbox. Raises CnsError if that cannot be done."""
        raise CnsError("only an agent on the bus has a journal to redeliver from; see cns_bridge.connect")

    def reader_of(self, thread: str | None) -> "Reader":
        """A reader that leaves the mail of every other thread in place."""
        return self.transport.reader(replace(self._policy(), thread=thread)) if thread else self.reader

    def handle(self, packet: Packet) -> None:
        """Override this to receive packets from `start_heartbeat`."""
        raise NotImplementedError("override Agent.handle, or register a function with on_response")

    def on_response(self, fn: Handler) -> Handler:
        """A decorator. `fn` gets each response, and every other packet too unless `handle` is overridden."""
        self._handlers.append(fn)
        return fn

    def start_heartbeat(self, interval: float = 1.0) -> "HeartbeatPoller":
        """Handles arriving packets on a background thread."""
        from cns_bridge.client.heartbeat import HeartbeatPoller

        if self._poller is None:
            reader = self.transport.reader(self._policy())
            self._poller = HeartbeatPoller(
                self.transport, self.agent_id, self._dispatch, interval, reader=reader
            )
        return self._poller.start()

    def stop_heartbeat(self, timeout: float | None = None) -> None:
        poller, self._poller = self._poller, None
        if poller:
            poller.stop(timeout)

    def escalate_if_needed(self, packet: Packet, has_response: bool = False) -> Priority:
        """The priority that the context's rules give the packet now."""
        return self.context.check_escalation(packet.header.timestamp, packet.header.priority, has_response)

    @cached_property
    def reader(self) -> "Reader":
        """The inbox itself, for what the verbs above do not cover."""
        # From Python 3.12, threads that come at once each run this. They must all get the same reader.
        reader: Reader = vars(self).setdefault("reader", self.transport.reader(self._policy()))
        return reader

    def close(self) -> None:
        """Stops the heartbeat, ends waiting calls, and goes offline."""
        self.stop_heartbeat()
        if "reader" in vars(self):
            self.reader.close()

    def __enter__(self) -> Self:
        self.reader.announce()
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _dispatch(self, packet: Packet) -> None:
        from cns_bridge.client.heartbeat import call

        overridden = getattr(self.handle, "__func__", None) is not Agent.handle
        if self._handlers and (packet.header.intent == Intent.RESPONSE or not overridden):
            for handler in self._handlers:
                call(handler, packet)
        else:
            call(self.handle, packet)

    def _policy(self) -> "Policy":
        from cns_bridge.bus.mailbox.reader import Policy
        from cns_bridge.client.policies import addressed_to, dead_letters, default_dead_letter_path

        own, context = self.secret, self.context
        return Policy(
            addressed_to(self.agent_id),
            lambda header: (
                [secret for secret in (own, context.get_secret(header.origin_id)) if secret] or None
            ),
            self.agent_id.lower(),
            dead_letters(self.transport, default_dead_letter_path(self.transport)),
        )

    def _resolve(self, name: str) -> str:
        return name.lower()

    def audience(self) -> int | None:
        """How many agents can be expected to answer a broadcast, if that is known."""
        return None

    def why_silent(self, name: str) -> str:
        """The end of an error that says that `name` did not answer."""
        return ""


def _check_worker(name: str) -> None:
    if name == EVERYONE:
        raise PacketError("a job is for one agent; use broadcast to ask them all")
