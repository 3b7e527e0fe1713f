"""A job as its asker holds it. The handle keeps nothing: every call asks the transport."""

import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING, Any, Literal

from cns_bridge.client.jobs.talk import PATIENCE, Talk, request, stored_packet
from cns_bridge.contracts.jobs import State, error_of, updates_in
from cns_bridge.errors import AskTimeout, CnsError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Priority
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.client.aio.agent import AsyncAgent
    from cns_bridge.client.connection import BusAgent

_SHORT = 1.0  # a wait of less than this is for the job, and the transport gets longer to say how that stands


@dataclass(frozen=True)
class Update:
    """A `restart` has no text. It says that the handler began again, so its earlier pieces are void."""

    kind: Literal["progress", "piece", "restart"]
    text: str = ""
    timestamp: str = field(default="", compare=False, repr=False)  # of the packet that brought it


class Follower:
    """One reading of a job's updates, from the first."""

    def __init__(self) -> None:
        self.count, self.is_over = 0, False
        self._run: object = None

    def take(self, agent: "BusAgent", news: dict[str, Any]) -> list[Update]:
        self.count += len(news["updates"])
        self.is_over = "state" in news
        return [one for text in news["updates"] if text for one in self._read(stored_packet(agent, text))]

    def _read(self, packet: Packet) -> Iterator[Update]:
        run = envelope.of(packet.body.data).get("run")
        if run and self._run and run != self._run:
            yield Update("restart")
        self._run = run or self._run
        for kind, text in updates_in(packet.data, packet.text):
            yield Update(kind, text, packet.header.timestamp)


class Talks:
    """What `Job` and `AsyncJob` say. `sent` is the ask, if its id was the caller's and so may be another's."""

    def __init__(
        self,
        agent: "BusAgent",
        job_id: str,
        asker: str | None = None,
        priority: Priority = Priority.NORMAL,
        sent: Packet | None = None,
    ) -> None:
        self.agent, self.id, self.asker = agent, job_id, asker
        self._priority, self._unchecked = priority, sent

    def ask(self, action: str, timeout: float | None = PATIENCE, **data: Any) -> Talk[dict[str, Any]]:
        if sent := self._unchecked:
            first = yield from self._request({"do": "packets"}, PATIENCE)
            earlier = first["ask"] and stored_packet(self.agent, first["ask"])
            if earlier and self._content(earlier) != self._content(sent):
                raise CnsError(f"the id {self.id!r:.80} was used before, for another packet")
            self._unchecked = None
        cancel = self.id if action == "cancel" else None
        return (yield from self._request({"do": "state" if cancel else action, **data}, timeout, cancel))

    def _content(self, ask: Packet) -> object:
        worker = self.agent.home.resolve(ask.header.destination_id)
        return worker, ask.text, ask.data, ask.thread, envelope.of(ask.body.data).get("attachments")

    def _request(
        self, data: dict[str, Any], timeout: float | None, cancel: str | None = None
    ) -> Talk[dict[str, Any]]:
        return request(
            self.agent, {"id": self.id, "from": self.asker, **data}, timeout, self._priority, cancel
        )

    def state(self) -> Talk[State]:
        return State((yield from self.ask("state"))["state"])

    def cancel(self) -> Talk[bool]:
        return bool((yield from self.ask("cancel"))["state"] == State.CANCELLED)

    def packet(self, which: str) -> Talk[Packet | None]:
        text = (yield from self.ask("packets"))[which]
        return stored_packet(self.agent, text) if text else None

    def updates(self, follower: Follower, timeout: float | None) -> Talk[list[Update]]:
        news = yield from self._watch(follower.count, timeout, "had no news")
        return follower.take(self.agent, news)

    def result(self, timeout: float | None) -> Talk[Packet]:
        if (outcome := (yield from self.outcome(timeout))).is_bounce:
            raise error_of(outcome)
        return outcome

    def outcome(self, timeout: float | None) -> Talk[Packet]:
        text = (yield from self._watch(None, timeout, "did not end"))["outcome"]
        if text is None:
            raise CnsError(f"the job {self.id!r:.80} has ended, and its reply has been pruned or erased")
        return stored_packet(self.agent, text)

    def _watch(self, after: int | None, timeout: float | None, problem: str) -> Talk[dict[str, Any]]:
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        try:
            if timeout is not None and timeout < _SHORT:
                news = yield from self.ask("watch", 5 * _SHORT, after=after, at_once=True)
                if news["updates"] or "state" in news:
                    return news
                timeout = deadline - time.monotonic()
            if timeout is None or timeout > 0:
                return (yield from self.ask("watch", timeout, after=after))
        except AskTimeout:
            pass
        raise AskTimeout(f"the job {self.id!r:.80} {problem} in time{self.agent.why_silent('transport')}")


def find(agent: "BusAgent", job_id: str, asker: str | None, *, is_prefix: bool = False) -> Talk[Talks]:
    found = yield from request(agent, {"do": "summary", "id": job_id, "from": asker, "is_prefix": is_prefix})
    return Talks(agent, found["id"], found["from"])


def listed(
    agent: "BusAgent", thread: str | None, ended: bool, before: float | None, limit: int
) -> Talk[list[dict[str, Any]]]:
    data = {"do": "list", "thread": thread, "ended": ended, "before": before, "limit": limit}
    return list((yield from request(agent, data))["jobs"])


class Job:
    """`Agent.start` and `Agent.job` give one."""

    def __init__(self, talks: Talks) -> None:
        self.id = talks.id
        self._talks, self._carry_out = talks, talks.agent.carry_out

    @property
    def state(self) -> State:
        """waiting, working, needs_input, done, failed or cancelled."""
        return self._carry_out(self._talks.state())

    def status(self) -> dict[str, Any]:
        """What `cns jobs ID --json` prints."""
        return self._carry_out(self._talks.ask("look"))

    def updates(self, timeout: float | None = None) -> Iterator[Update]:
        """Yields every update from the first, until the job ends. Raises AskTimeout after `timeout` with none."""
        follower = Follower()
        while not follower.is_over:
            yield from self._carry_out(self._talks.updates(follower, timeout))

    def result(self, timeout: float | None = None) -> Packet:
        """The reply. Raises BounceError if the job failed, JobCancelled, or AskTimeout."""
        return self._carry_out(self._talks.result(timeout))

    def cancel(self) -> bool:
        """Whether the job is cancelled. False if it was done or had failed first."""
        return self._carry_out(self._talks.cancel())

    def packet(self) -> Packet | None:
        """What was asked. None if the journal does not have it."""
        return self._carry_out(self._talks.packet("ask"))

    def question(self) -> Packet | None:
        """In the state needs_input, what the job waits for an answer to."""
        return self._carry_out(self._talks.packet("question"))

    def __repr__(self) -> str:
        return f"<Job {self.id!r}>"


class AsyncJob:
    """`Job` for asyncio. Every member but `id` is awaited, `state` too."""

    def __init__(self, talks: Talks, agent: "AsyncAgent") -> None:
        self.id = talks.id
        self._talks, self._carry_out = talks, agent.carry_out

    @property
    async def state(self) -> State:
        return await self._carry_out(self._talks.state())

    async def status(self) -> dict[str, Any]:
        return await self._carry_out(self._talks.ask("look"))

    async def updates(self, timeout: float | None = None) -> AsyncIterator[Update]:
        follower = Follower()
        while not follower.is_over:
            for update in await self._carry_out(self._talks.updates(follower, timeout)):
                yield update

    async def result(self, timeout: float | None = None) -> Packet:
        return await self._carry_out(self._talks.result(timeout))

    async def cancel(self) -> bool:
        return await self._carry_out(self._talks.cancel())

    async def packet(self) -> Packet | None:
        return await self._carry_out(self._talks.packet("ask"))

    async def question(self) -> Packet | None:
        return await self._carry_out(self._talks.packet("question"))

    def __repr__(self) -> str:
        return f"<AsyncJob {self.id!r}>"
