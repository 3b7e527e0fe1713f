"""The callers' jobs, as the agent `a2a` reads them from the bus. Nothing here has to outlast the process."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.pools.membership import readable_pools_of
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.jobs.handle import Follower, Update
from cns_bridge.client.jobs.talk import PATIENCE, request, stored_packet
from cns_bridge.contracts.jobs import STEP, State, kind_of
from cns_bridge.errors import CnsError
from cns_bridge.integrations.a2a.tasks import Story
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet

_TIDY_EVERY = 60.0
_REST_AFTER_COUNTING = 5  # times as long as it took, so that refused callers cannot keep the transport busy
_NO_MAIL = "it takes no mail; only a handler that has an A2A caller's task in hand can ask that caller"


class NoSuchJob(CnsError):
    """It was never asked, or has been pruned."""


class Jobs:
    """A question that is a step is in the journal. Any other stays claimed in the inbox until it is answered."""

    def __init__(self, agent: BusAgent) -> None:
        self.agent, self.mail = agent, AsyncAgent(agent)
        self.open: set[str] = set()  # once counted, every open job, and perhaps some that have ended
        self.held: dict[str, Claim] = {}  # by the job that asks
        self.answering = asyncio.Lock()
        self._answers: dict[str, list[Packet]] = {}  # held questions that have been answered, and the answers
        self._held_at: dict[str, float] = {}  # when a job's question was last held or answered
        self._readings: defaultdict[str, set[Reading]] = defaultdict(set)
        self._counting = asyncio.Lock()
        self._count_again_at: float | None = None

    @contextmanager
    def reading(self, job_id: str) -> Iterator["Reading"]:
        reading = Reading(self, job_id)
        self._readings[job_id].add(reading)
        try:
            yield reading
        finally:
            self._readings[job_id].remove(reading)
            if not self._readings[job_id]:
                del self._readings[job_id]

    async def ask_transport(self, data: dict[str, Any], timeout: float | None = PATIENCE) -> dict[str, Any]:
        try:
            return await self.mail.carry_out(request(self.agent, data, timeout))
        except CnsError as error:
            if type(error) is CnsError:  # the transport's own refusal
                raise NoSuchJob(str(error)) from None
            raise

    async def has_room(self, most: int) -> bool:
        """Await nothing between this and adding to `open`."""
        async with self._counting:
            due, began = self._count_again_at, time.monotonic()
            if due is None or (len(self.open) >= most and began >= due):
                listed = await self.ask_transport({"do": "states", "only": "open"})
                self.open = {job["id"] for job in listed["jobs"]}
                now, is_full = time.monotonic(), len(self.open) >= most
                self._count_again_at = now + _REST_AFTER_COUNTING * (now - began) if is_full else now
            return len(self.open) < most

    def story_in(self, news: dict[str, Any]) -> Story:
        facts, job_id = news["story"], news["story"]["id"]
        state = State(facts["state"])
        said = [stored_packet(self.agent, text) for text in facts["said"]]
        question = next((packet for packet in said if packet.id == facts["question"]), None)
        said += self._answers.get(job_id, [])
        if not state.is_open:
            self._forget(job_id)
        elif claim := self.held.get(job_id):
            said.append(question := claim.packet)
        outcome = stored_packet(self.agent, news["outcome"]) if news.get("outcome") else None
        thread = facts["thread"] or job_id
        changed = self.changed_at(facts)
        return Story(job_id, facts["to"], thread, state, changed, facts["progress"], said, question, outcome)

    def changed_at(self, job: dict[str, Any]) -> float:
        held_at = self._held_at.get(job["id"], 0.0) if State(job["state"]).is_open else 0.0
        return max(float(job["changed"]), held_at)

    async def has_had(self, story: Story, answer_id: str) -> bool:
        """False also if it went to the question that is still held, as after a kill. It is safe to send again."""
        if any(packet.id == answer_id for packet in story.said):
            return True
        asked = {"do": "used", "reply_id": answer_id}
        if question := story.question:
            asked |= {"to": question.sender, "question": question.id}
        return bool((await self.ask_transport(asked))["is_used"])

    async def answer(self, story: Story, text: str, **keywords: Any) -> None:
        """Answers the story's question. At normal priority, it is routed before the next look at the job."""
        assert story.question
        answer = await self.mail.reply(story.question, text, priority="normal", **keywords)
        if answer and (claim := self.held.get(story.id)) and claim.packet is story.question:
            self.held.pop(story.id).finish()
            self._answers.setdefault(story.id, []).extend([story.question, answer])
            self._held_at[story.id] = time.time()
        self._wake(story.id)

    async def read_mail(self) -> None:
        while claim := await self.mail.take(None):
            if claim.packet.header.intent in (Intent.QUERY, Intent.COMMAND):
                await self._take_question(claim)
            else:
                claim.finish()  # as a reply or a bounce, which the journal has

    async def tidy(self) -> None:
        """Lets go of the questions of jobs that ended with nobody looking."""
        while True:
            await asyncio.sleep(_TIDY_EVERY)
            for job_id in list(self._held_at):
                job = await self._summary(job_id)
                if not (job and State(job["state"]).is_open):
                    self._forget(job_id)

    async def _take_question(self, claim: Claim) -> None:
        packet = claim.packet
        job = await self._summary(envelope.of(packet.body.data).get("cause", ""))
        if not job or job["to"] not in (
            packet.sender,
            *readable_pools_of(self.agent.home.path, packet.sender),
        ):
            claim.fail(_NO_MAIL)
            return
        if kind_of(packet) == STEP:
            claim.finish()
        elif State(job["state"]).is_open:
            if earlier := self.held.get(job["id"]):  # its asker has timed out, or begun again
                earlier.finish()
            self.held[job["id"]] = claim
            self._held_at[job["id"]] = time.time()
        else:
            claim.fail("the caller's task has ended")
        self._wake(job["id"])

    async def _summary(self, job_id: str) -> dict[str, Any] | None:
        with suppress(NoSuchJob):
            return await self.ask_transport({"do": "summary", "id": job_id}, None)
        return None

    def _forget(self, job_id: str) -> None:
        self.open.discard(job_id)
        self._answers.pop(job_id, None)
        self._held_at.pop(job_id, None)
        if claim := self.held.pop(job_id, None):
            claim.finish()

    def _wake(self, job_id: str) -> None:
        for reading in self._readings.get(job_id, ()):
            reading.wake()


class Reading:
    """One request's view of a job. `story` is as of the last `look`, or of the job's end."""

    story: Story

    def __init__(self, jobs: Jobs, job_id: str) -> None:
        self._jobs, self.id = jobs, job_id
        self._follower = Follower()
        self._should_look = False
        self._waiting: asyncio.Timeout | None = None

    async def look(self, *, with_updates: bool = False) -> list[Update]:
        """Returns the updates that have not been read, if they are wanted."""
        self._should_look = False
        updates: list[Update] = []
        while True:
            news = await self._watch(with_updates, PATIENCE, at_once=True)
            updates += self._take(news, with_updates)
            if "state" in news or not news["updates"]:
                return updates

    async def wait(self, *, with_updates: bool = False) -> list[Update]:
        """Until the job ends, asks the caller or is answered, or has updates if they are wanted."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as waiting:
                self._waiting = waiting
                try:
                    if not self._should_look:
                        return self._take(await self._watch(with_updates, None), with_updates)
                finally:
                    self._waiting = None
        return await self.look(with_updates=with_updates)

    def wake(self) -> None:
        """For what the transport tells no watcher: a question to the caller, or its answer."""
        self._should_look = True
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def _watch(
        self, with_updates: bool, timeout: float | None, at_once: bool = False
    ) -> dict[str, Any]:
        after = self._follower.count if with_updates else None
        asked = {"do": "watch", "id": self.id, "after": after, "at_once": at_once, "with_story": True}
        return await self._jobs.ask_transport(asked, timeout)

    def _take(self, news: dict[str, Any], with_updates: bool) -> list[Update]:
        if "story" in news:
            self.story = self._jobs.story_in(news)
        return self._follower.take(self._jobs.agent, news) if with_updates else []
