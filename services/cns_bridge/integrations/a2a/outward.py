"""Serves an A2A agent elsewhere under a name on the bus, and keeps an eye on its address and token."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from typing import Any

from prometheus_client import Counter

from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.jobs.running import current_job
from cns_bridge.client.jobs.talk import request, stored_packet
from cns_bridge.client.results import Reply
from cns_bridge.contracts.jobs import MOST_STATES, State
from cns_bridge.errors import WorkFailed
from cns_bridge.integrations.a2a.call import SEND, Call
from cns_bridge.integrations.a2a.remote import Remote, RemoteError
from cns_bridge.integrations.a2a.tasks import seconds_in
from cns_bridge.integrations.bridging.connecting import race
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings.a2a import RemoteSettings

_CHECK_EVERY, _CHECK_SOONER = 60.0, 3.0
_LATELY_CANCELLED = 100


class Proxy:
    """`on_trouble` is told what is wrong with the address or the token, or None, whenever that changes."""

    def __init__(
        self,
        agent: BusAgent,
        settings: RemoteSettings,
        on_trouble: Callable[[str | None], None],
        outcomes: Mapping[str, Counter],
    ) -> None:
        self._agent, self._mail, self._settings = agent, AsyncAgent(agent), settings
        self._remote = Remote(settings, agent.home.settings.limits, self._note)
        self._started = self._newest = time.time()  # the latter, or the time of the newest packet taken
        self._open_at_start: set[tuple[str, str]] = set()  # each job's asker and id
        self._owes_cancellations = True
        self._on_trouble, self._outcomes = on_trouble, outcomes
        self._trouble: str | None = "connecting"

    async def run(self) -> None:
        try:
            async with self._mail:
                await race(self._serve(), self._keep_checking())
        finally:
            await self._remote.close()

    async def _serve(self) -> None:
        # At the lowest priority, this follows any step that the last process left in the outbox.
        jobs = (await self._ask_transport(Priority.LOW, do="states", only="open", as_worker=True))["jobs"]
        self._open_at_start = {(job["from"], job["id"]) for job in jobs}
        await self._mail.serve(self._handle, workers=self._settings.workers)

    async def _ask_transport(self, priority: Priority = Priority.NORMAL, **asked: object) -> dict[str, Any]:
        return await self._mail.carry_out(request(self._agent, asked, None, priority))

    def _is_first_run(self, packet: Packet) -> bool:
        """False if in doubt. Its time rules out a replay; the list rules out a restart, whatever the clocks say."""
        written = seconds_in(packet.header.timestamp)
        is_newest, self._newest = written > self._newest, max(written, self._newest)
        may_be_listed = (
            len(self._open_at_start) >= MOST_STATES or (packet.sender, packet.id) in self._open_at_start
        )
        return is_newest and not may_be_listed

    async def _handle(self, packet: Packet) -> Reply | None:
        if packet.header.intent in (Intent.RESPONSE, Intent.ESCALATION):
            return None
        if self._is_first_run(packet):
            current_job().steps.assume_none()
        try:
            reply = await Call(self._mail, self._remote, packet, self._started).make()
        except WorkFailed:
            self._outcomes["failed"].inc()
            raise
        self._outcomes["done"].inc()
        return reply

    def _note(self, trouble: str | None) -> None:
        if trouble:
            self._owes_cancellations = True
        if trouble != self._trouble:
            self._trouble = trouble
            self._on_trouble(trouble)

    async def _keep_checking(self) -> None:
        checked = -inf
        while True:
            if self._owes_cancellations or time.monotonic() - checked > _CHECK_EVERY:
                checked = time.monotonic()
                with suppress(RemoteError):
                    await self._remote.check()
                    await self._pass_on_cancellations()
            await asyncio.sleep(_CHECK_SOONER)

    async def _pass_on_cancellations(self) -> None:
        """Of jobs that were cancelled while this process, or the agent, was away. A repeat does no harm."""
        if not self._owes_cancellations:
            return
        jobs = (await self._ask_transport(do="states", only=State.CANCELLED, as_worker=True))["jobs"]
        for job in jobs[:_LATELY_CANCELLED]:
            steps = (await self._ask_transport(do="record", of=[job["from"], job["id"], job["to"]]))["steps"]
            for text in (facts.get("outcome") for step, facts in steps.items() if step.startswith(SEND)):
                if text and (ids := stored_packet(self._agent, text).data.get("result")):
                    await self._remote.cancel(ids[0])
        self._owes_cancellations = False
