"""The verbs that talk to a service, as coroutines, without writing each of them twice.

A verb makes one exchange. It is run against a stand-in that only notes what it sends. If it asks, it is
stopped there, the question is awaited, and it is run again with the reply at hand.
"""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from cns_bridge.client.agent import Agent
from cns_bridge.client.verbs.ledger import LedgerVerbs
from cns_bridge.client.verbs.memory import MemoryVerbs
from cns_bridge.client.verbs.questions import QuestionVerbs
from cns_bridge.client.verbs.reflex import ReflexVerbs
from cns_bridge.client.verbs.topics import TopicVerbs
from cns_bridge.protocol.packet import Body, Packet

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Speaker(Protocol):
    """What a verb needs of an AsyncAgent."""

    @property
    def agent(self) -> Agent: ...

    @property
    def ask(self) -> Callable[..., Coroutine[Any, Any, Packet]]: ...

    @property
    def send_many(self) -> Callable[[list[Packet]], Coroutine[Any, Any, object]]: ...


class _Asked(BaseException):
    """Not an Exception, so that no verb catches it."""

    def __init__(self, destination_id: str, message: str, keywords: dict[str, Any]) -> None:
        self.destination_id, self.message, self.keywords = destination_id, message, keywords


class _StandIn(ReflexVerbs, LedgerVerbs, MemoryVerbs, QuestionVerbs, TopicVerbs):
    def __init__(self, agent: Agent, reply: Packet | None = None) -> None:
        self.agent_id, self._agent, self._reply = agent.agent_id, agent, reply
        self.sent: list[Packet] = []

    def send(self, *arguments: Any, **keywords: Any) -> Packet:
        packet = self._agent.compose(*arguments, **keywords)
        packet.to_bytes(
            self._agent.transport.settings.limits
        )  # a verb may answer a LimitError by sending less
        self.sent.append(packet)
        return packet

    def ask(
        self, destination_id: str, message: str = "", *, timeout: float | None = 30.0, **keywords: Any
    ) -> Packet:
        if self._reply:
            return self._reply
        self.send(message=message, destination_id=destination_id, **keywords)
        raise _Asked(destination_id, message, {**keywords, "timeout": timeout})

    def _answer_if_down(self, schema: str, data: dict[str, Any]) -> Body | None:
        return None if self._reply else self._agent._answer_if_down(schema, data)


def awaited(
    verb: Callable[Concatenate[Any, Arguments], Result], *, computes: bool = False
) -> Callable[Concatenate[_Speaker, Arguments], Coroutine[Any, Any, Result]]:
    """`computes` is for a verb that reads a whole transcript or may wait for a lock: it runs on a thread."""

    @wraps(verb)
    async def run(self: _Speaker, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        async def attempt(stand_in: _StandIn) -> Result:
            call = partial(verb, stand_in, *arguments, **keywords)
            return await asyncio.to_thread(call) if computes else call()

        first = _StandIn(self.agent)
        try:
            result = await attempt(first)
        except _Asked as asked:
            reply = await self.ask(asked.destination_id, asked.message, **asked.keywords)
            return await attempt(_StandIn(self.agent, reply))
        await self.send_many(first.sent)
        return result

    return run
