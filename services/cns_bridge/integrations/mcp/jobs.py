"""The tools for jobs that the agent asks of others."""

import time
from contextlib import suppress
from typing import Any

from cns_bridge.client.jobs.handle import AsyncJob, Follower, Talks, Update, find
from cns_bridge.contracts.jobs import State
from cns_bridge.errors import AskTimeout
from cns_bridge.integrations.mcp import absence, files
from cns_bridge.integrations.mcp.base import (
    DEFAULT_WAIT,
    PAGE_CHARACTERS,
    Texts,
    bounded,
    next_page,
    page,
    tool,
)
from cns_bridge.integrations.mcp.mail import MailTools
from cns_bridge.integrations.presenting import CAUTION, as_json
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line

_READ_WITHIN = 5.0  # seconds, for updates that come as fast as they are read
_LISTED_KEYS = "id", "step", "to", "state", "text", "progress", "reason"


class JobTools(MailTools):
    @tool("Start a job")
    async def start_job(self, to: str, message: str, thread: str | None = None, attach: Texts = None) -> str:
        """Ask one agent or pool for long work, without waiting. Get the reply with `follow_job`: it does not
        come as mail."""
        self._check(to)
        job = await self._agent.start(to, message, thread=thread or None, attachments=files.of_texts(attach))
        return as_json({"id": job.id, **absence.of(self._home, to)})

    @tool("Follow a job", reads=True)
    async def follow_job(self, id: str, wait: float = DEFAULT_WAIT) -> str:
        """Wait for a job to end or to need input. Gives its state and steps, and its reply or else the end of
        its output so far. Call it again to wait longer."""
        talks = await self._find_job(id)
        job = AsyncJob(talks, self._agent)
        deadline = time.monotonic() + bounded(wait)
        while (state := await job.state) in (State.WAITING, State.WORKING):
            if (left := deadline - time.monotonic()) <= 0:
                break
            with suppress(AskTimeout):  # a question ends no wait, so the state is read each second
                await self._agent.carry_out(talks.outcome(min(left, 1.0)))
        status = await job.status()
        shown = {"note": CAUTION, **_brief(status), "state": state}
        if status["steps"]:
            shown["steps"] = list(map(_brief, page(status["steps"][::-1], 0)[::-1]))
        if state == State.DONE:
            shown["reply"] = self._handed(await job.result(DEFAULT_WAIT))
        elif output := await self._output(talks):
            shown["output"] = output
        if state == State.NEEDS_INPUT and (question := await job.question()):
            shown["waits_for"] = self._question(question)
        return as_json(shown)

    @tool("List jobs", reads=True)
    async def list_jobs(self, ended: bool = False, offset: int = 0) -> str:
        """List your open jobs, newest first; with `ended`, the others too."""
        self._need()
        found = await self._agent.jobs(ended=ended)
        jobs = list(map(_brief, page(found, offset)))
        return as_json({"note": CAUTION, "jobs": jobs, **next_page(len(found), offset)})

    @tool("Cancel a job", destroys=True, repeatable=True)
    async def cancel_job(self, id: str) -> str:
        """Cancel a job of yours, or withdraw mail that still waits. Gives its state, as it may have ended."""
        job = AsyncJob(await self._find_job(id), self._agent)
        await job.cancel()
        return as_json({"id": job.id, "state": await job.state})

    def _question(self, question: Packet) -> dict[str, Any]:
        """One for this agent is given as mail is, so that `reply` can answer it."""
        to = question.header.destination_id
        if to == self._agent.agent_id:
            return {"to": to, **self._handed(question)}
        return {"to": to, "text": one_line(question.text, 500)}

    async def _find_job(self, prefix: str) -> Talks:
        self._need()
        return await self._agent.carry_out(find(self._agent.agent.for_jobs(), prefix, None, is_prefix=True))

    async def _output(self, talks: Talks) -> str:
        """The end of the pieces of the latest run."""
        follower, output = Follower(), ""
        deadline = time.monotonic() + _READ_WITHIN
        with suppress(AskTimeout):  # which says that there are no more
            while not follower.is_over and time.monotonic() < deadline:
                output = _after(output, await self._agent.carry_out(talks.updates(follower, 0)))
        return output


def _after(output: str, updates: list[Update]) -> str:
    for update in updates:
        if update.kind == "restart":
            output = ""
        elif update.kind == "piece":
            output += update.text
    return output[-PAGE_CHARACTERS // 2 :]


def _brief(job: dict[str, Any]) -> dict[str, Any]:
    return {key: one_line(job[key], 300) if key != "id" else job[key] for key in _LISTED_KEYS if job.get(key)}
