"""An agent for asyncio."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial, wraps
from inspect import unwrap
from math import inf
from typing import Any, Concatenate, Self, Unpack

from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox.expectation import Expectation
from cns_bridge.bus.mailbox.loops import Unsettled
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.agent import USUAL_TIMEOUT, Agent
from cns_bridge.client.aio.loops import AsyncDelivery, AsyncLoop, Waiting
from cns_bridge.client.aio.sender import AsyncSender
from cns_bridge.client.aio.serving import serve
from cns_bridge.client.aio.waiter import InboxWaiter
from cns_bridge.client.connection import connect
from cns_bridge.client.deliveries import Delivery
from cns_bridge.client.filesystem import FileSystemTransport, StrPath
from cns_bridge.client.jobs.handle import AsyncJob, Talks, find, listed
from cns_bridge.client.jobs.talk import Talk
from cns_bridge.client.sender import Options, SharedOptions, replying_to, with_parameters_of
from cns_bridge.client.serving import Server, check_handler
from cns_bridge.client.verbs.base import Arguments, Query, Request, Result
from cns_bridge.client.verbs.ledger import LEDGER
from cns_bridge.protocol.context import ProtocolContext
from cns_bridge.protocol.names import EVERYONE, TRANSPORT
from cns_bridge.protocol.packet import Packet


def awaited(
    verb: Callable[Concatenate[Any, Arguments], Result], *, computes: bool = False
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    """One of `Agent`'s verbs as a coroutine. With `computes`, its request is made on a thread."""
    make_request: Callable[..., Request[Result]] = unwrap(verb)

    @wraps(verb)
    async def method(
        self: "AsyncAgent", /, *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> Result:
        make = partial(make_request, self.agent, *arguments, **keywords)
        request = await asyncio.to_thread(make) if computes else make()
        packet = None
        if isinstance(request, Query):
            if request.keywords["destination_id"] in (TRANSPORT, LEDGER):  # this may wait for a lock
                packet = await asyncio.to_thread(self.agent.answer_locally, request)
            packet = packet or await self.ask(**request.keywords, timeout=request.timeout)
        else:
            packet = await self.send(**request.keywords)
        return request.read(packet)

    return method


class AsyncAgent:
    """`Agent`'s verbs as coroutines, for one event loop. Cancelling any of them loses no packet.

    `AsyncAgent("scout")` joins the bus as `connect` does. It also takes an `Agent` to wrap, or the
    arguments of one.
    """

    def __init__(
        self,
        agent_id: str | Agent | None = None,
        transport: FileSystemTransport | None = None,
        context: ProtocolContext | None = None,
        secret: str | None = None,
        *,
        home: StrPath | Home | None = None,
        pool: str | None = None,
    ) -> None:
        if isinstance(agent_id, Agent):
            self.agent = agent_id
        elif agent_id and transport:
            self.agent = Agent(agent_id, transport, context, secret)
        else:
            self.agent = connect(agent_id, home, context=context, pool=pool)
        self.agent_id = self.agent.agent_id
        self._sender = AsyncSender(self.agent.transport)
        self._waiter = InboxWaiter(self.agent.reader)
        self._member: AsyncAgent | None = None  # for a pool, which takes steps as its member

    sense = awaited(Agent.sense)
    confirmations = awaited(Agent.confirmations)
    teach = awaited(Agent.teach)
    teach_not = awaited(Agent.teach_not)
    slot = awaited(Agent.slot)
    wrong = awaited(Agent.wrong)
    undo_reflex = awaited(Agent.undo_reflex)
    record = awaited(Agent.record)
    record_edge = awaited(Agent.record_edge)
    trace = awaited(Agent.trace)
    erase = awaited(Agent.erase)
    questions = awaited(Agent.questions)
    answer_question = awaited(Agent.answer_question)
    dismiss_question = awaited(Agent.dismiss_question)
    remember = awaited(Agent.remember)
    recall = awaited(Agent.recall)
    forget = awaited(Agent.forget)
    publish = awaited(Agent.publish)
    subscribe = awaited(Agent.subscribe)
    unsubscribe = awaited(Agent.unsubscribe)
    subscriptions = awaited(Agent.subscriptions)
    last = awaited(Agent.last)
    topics = awaited(Agent.topics)
    topic_overview = awaited(Agent.topic_overview)
    triggers = awaited(Agent.triggers)
    report_context = awaited(Agent.report_context, computes=True)
    capture_context = awaited(Agent.capture_context, computes=True)

    async def backup(self, file: StrPath) -> dict[str, Any]:
        """As `Agent.backup`, on a thread. If this is cancelled, the backup is still finished."""
        return await asyncio.to_thread(self.agent.backup, file)

    @staticmethod
    async def restore(file: StrPath, home: StrPath | None = None, *, adopt: bool = False) -> dict[str, Any]:
        """As `Agent.restore`, on a thread."""
        return await asyncio.to_thread(Agent.restore, file, home, adopt=adopt)

    @with_parameters_of(Agent.compose)
    async def send(self, *arguments: Any, **keywords: Any) -> Packet:
        """Writes one packet and returns it. If this is cancelled, it is sent whole or not at all."""
        packet = self.agent.compose(*arguments, **keywords)
        await self._sender.send([packet])
        return packet

    async def tell(self, destination_id: str, message: str = "", **keywords: Unpack[Options]) -> Packet:
        """`send`, with the recipient first."""
        return await self.send(message=message, destination_id=destination_id, **keywords)

    async def send_many(
        self, items: Iterable[Mapping[str, Any] | Packet | str], **shared: Unpack[SharedOptions]
    ) -> list[Packet]:
        """Sends packets in order, with one flush. If any is invalid, none is sent."""
        packets = self.agent.compose_many(items, **shared)
        await self._sender.send(packets)
        return packets

    async def reply(self, packet: Packet, message: str = "", **keywords: Unpack[Options]) -> Packet | None:
        """Answers `packet`, at its priority and in its thread. A bounce, receipt or heartbeat gives None."""
        answer = self.agent.reply_keywords(packet, message, keywords)
        with replying_to(packet):
            return await self.send(**answer) if answer else None

    async def ask(
        self,
        destination_id: str,
        message: str = "",
        *,
        timeout: float | None = USUAL_TIMEOUT,
        step: str | None = None,
        **keywords: Unpack[Options],
    ) -> Packet:
        """Sends a query and returns its reply. If this is cancelled, the reply comes as ordinary mail."""
        agent = self.agent
        if step is not None:
            return await self.carry_out(agent.step_of(destination_id, message, timeout, step, keywords))
        query = agent.compose_query(destination_id, message, keywords)
        with agent.reader.expect(query.id, resent=bool(keywords.get("packet_id"))) as replies:
            await self._sender.send([query])
            wait = agent.wait_for(query, timeout)
            claim = await self._reply(replies, destination_id, wait)
        return agent.conclude(claim, destination_id, timeout)

    async def start(self, destination_id: str, message: str = "", **keywords: Unpack[Options]) -> AsyncJob:
        """Asks without waiting. The bus keeps the reply for the job's `result`, and it is not mail."""
        query, talks = self.agent.starting(destination_id, message, keywords)
        await self._for_jobs()._sender.send([query])
        return AsyncJob(talks, self)

    async def job(self, job_id: str, *, asker: str | None = None) -> AsyncJob:
        """A job of this agent's, or for human anyone's. Raises CnsError if there is none."""
        return AsyncJob(await self.carry_out(find(self.agent.for_jobs(), job_id, asker)), self)

    async def jobs(
        self,
        *,
        ended: bool = False,
        thread: str | None = None,
        before: float | None = None,
        limit: int = 1000,
    ) -> list[dict[str, Any]]:
        """This agent's open jobs, or for human everyone's, newest first. With `ended`, the others too."""
        return await self.carry_out(listed(self.agent.for_jobs(), thread, ended, before, limit))

    async def cancel(self, job_id: str) -> bool:
        """Whether the job is cancelled. False if it was done or had failed first."""
        return await self.carry_out(Talks(self.agent.for_jobs(), job_id).cancel())

    async def carry_out(self, talk: Talk[Result]) -> Result:
        """Does the sending and waiting of a talk about jobs."""
        own = self._for_jobs()
        try:
            wait = next(talk)
            while True:
                if wait.packet:
                    await own._sender.send([wait.packet])
                if claim := wait.replies and await own._reply(wait.replies, wait.asked, wait.timeout):
                    claim.finish()
                wait = talk.send(claim.packet if claim else None)
        except StopIteration as stop:
            result: Result = stop.value
            return result
        finally:
            talk.close()

    def _for_jobs(self) -> "AsyncAgent":
        agent = self.agent.for_jobs()
        if agent is not self.agent and self._member is None:
            self._member = AsyncAgent(agent)
        return self._member or self

    async def broadcast(
        self,
        message: str = "",
        *,
        timeout: float | None = 2.0,
        expect: int | None = None,
        **keywords: Unpack[Options],
    ) -> list[Packet]:
        """Sends to every agent and gathers replies. If this is cancelled, they go back to the inbox."""
        agent = self.agent
        call = agent.compose(message=message, destination_id=EVERYONE, **keywords)
        timeout = agent.wait_for(call, timeout)
        expect = agent.audience() if expect is None else expect
        deadline = inf if timeout is None else time.monotonic() + timeout
        claims: list[Claim] = []
        answered: set[str] = set()
        try:
            with agent.reader.expect(call.id, resent=bool(keywords.get("packet_id"))) as replies:
                await self._sender.send([call])
                while expect is None or len(answered) < expect:
                    claim = await self._reply(replies, EVERYONE, deadline - time.monotonic())
                    if claim is None:
                        break
                    claims.append(claim)
                    answered.add(claim.packet.sender)
            for claim in claims:
                claim.finish()
        finally:
            for claim in claims:
                claim.release()
        return [claim.packet for claim in claims]

    async def serve(
        self,
        handler: Callable[[Packet], object],
        *,
        workers: int = 1,
        retries: int = 0,
        timeout: float | None = None,
    ) -> None:
        """As `Agent.serve`. `handler` is a coroutine function, or a plain one, which runs on a thread."""
        check_handler(handler)
        server = Server(self.agent, self.agent.reader, workers, retries, timeout)
        await serve(server, handler, self, self._sender)

    def deliveries(self, timeout: float | None = None) -> AsyncLoop[AsyncDelivery]:
        """As `Agent.deliveries`, for `async for`."""
        held = Unsettled(self.agent.reader)
        return AsyncLoop(held, lambda: self.take(timeout), lambda claim: AsyncDelivery(Delivery(claim, held)))

    async def receive(self, timeout: float | None = 0) -> Packet | None:
        """Removes and returns the next packet, or None when the time is up. `claim` is the safer way."""
        async with self.claim(timeout) as packet:
            return packet

    @asynccontextmanager
    async def claim(self, timeout: float | None = 0) -> AsyncIterator[Packet | None]:
        """For `async with`. A block that raises makes a dead letter; one that is cancelled puts the packet back."""
        claim = await self.take(timeout)
        if claim is None:
            yield None
        else:
            with claim as packet:
                yield packet

    async def take(self, timeout: float | None = 0) -> Claim | None:
        """The next packet as a claim, which the caller must end."""
        reader = self.agent.reader
        return await self._waiter.wait_for(reader.claim, reader.may_have_mail, timeout)

    async def poll(self) -> list[Packet]:
        """A list of what waits. A packet is removed only when a loop over that list moves past it."""
        return Waiting(self.agent.reader)

    async def redeliver(self, packet_id: str, *, sender: str | None = None) -> Packet:
        """Puts a packet that this agent took back in its inbox. Raises CnsError if that cannot be done."""
        return await asyncio.to_thread(self.agent.redeliver, packet_id, sender=sender)

    def __aiter__(self) -> AsyncIterator[Packet]:
        """Gives packets as they come, until `close`. Each is removed when the loop asks for the next.

        After an error, a cancellation or a `break`, the packet in hand is back in the inbox.
        """
        held = Unsettled(self.agent.reader)
        return AsyncLoop(held, lambda: self.take(None), held.lend)

    async def close(self) -> None:
        """Ends waiting calls, lets sends finish, and goes offline."""
        await self.__aexit__(None, None, None)

    aclose = close

    async def __aenter__(self) -> Self:
        self.agent.reader.announce()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._waiter.close()
        self.agent.close()
        if self._member:
            await self._member.close()
        await self._sender.settle()

    async def _reply(self, replies: Expectation, asked: str, timeout: float | None) -> Claim | None:
        def take() -> Claim | None:
            return replies.claim(lambda reply: self.agent.answers(reply, asked), 0)

        if replies.is_closed():
            return None
        return await self._waiter.wait_for(take, replies.may_have_mail, timeout)
