"""Carries one job to an A2A agent elsewhere. The job's steps remember its task."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

from a2a.types import Message, Role, StreamResponse, Task, TaskState
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES

from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.jobs.running import current_job
from cns_bridge.client.jobs.updates import MAX_PROGRESS
from cns_bridge.client.results import Reply
from cns_bridge.contracts.bounce import MAX_REASON
from cns_bridge.contracts.jobs import MAX_PIECES
from cns_bridge.contracts.schemas import QUESTION_SCHEMA
from cns_bridge.errors import BounceError, PacketError, WorkFailed
from cns_bridge.integrations.a2a.following import Copy
from cns_bridge.integrations.a2a.parts import Content
from cns_bridge.integrations.a2a.remote import NoSuchTask, OutOfReach, Remote, RemoteError, has_message
from cns_bridge.integrations.a2a.tasks import seconds_in
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import SERVICES
from cns_bridge.protocol.packet import Packet

log = logging.getLogger(__name__)

SEND = "send"  # begins the name of the step whose result is the task's id and its context's

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_LONGEST_WHILE_ASKING = 30.0
_SHOWS_AN_ANSWER_WITHIN = 30.0
_ENDINGS = {
    TaskState.TASK_STATE_FAILED: "failed",
    TaskState.TASK_STATE_REJECTED: "was rejected",
    TaskState.TASK_STATE_CANCELED: "was cancelled there",
    TaskState.TASK_STATE_AUTH_REQUIRED: "needs an authorisation that the bus cannot give",
    TaskState.TASK_STATE_INPUT_REQUIRED: "needs more input, which a service cannot give",
}


class _NotTaken(Exception):
    """Raised by a step's function, so that nothing is recorded."""


class Call:
    """One run of the handler. After a restart it finds its task in the job's steps, and goes on from there.

    `started` is when this process began to serve, in epoch seconds.
    """

    def __init__(self, mail: AsyncAgent, remote: Remote, packet: Packet, started: float) -> None:
        self._mail, self._remote, self._packet, self._started = mail, remote, packet, started
        self._job, self._limits = current_job(), mail.agent.transport.settings.limits
        self._is_a_tiers = packet.body.schema == QUESTION_SCHEMA
        self._copy = Copy()
        self._events: AsyncGenerator[StreamResponse] | None = None  # the stream that is open
        self._in_doubt: Message | None = None  # for finding the task, until its id is known
        self._sending: asyncio.Task[None] | None = None  # the first message, until it is acknowledged
        self._answered: set[str] = set()
        self._progress = self._text = ""
        self._pieces = self._resends = 0

    async def make(self) -> Reply:
        if self._packet.is_loose:
            raise WorkFailed("it came from an unsigned file, and those never leave the bus")
        self._job.forgive_deaths()
        number = 1  # a dead letter that is replayed gets a new task, if its last one failed
        while await self._recorded(f"failed {number}"):
            number += 1
        try:
            await self._begin(number)
            can_answer = not (self._is_a_tiers or self._packet.sender in SERVICES)
            while await self._follow() == TaskState.TASK_STATE_INPUT_REQUIRED and can_answer:
                await self._answer()
            if self._copy.task.status.state == TaskState.TASK_STATE_COMPLETED:
                return self._reply()
            reason = self._why_it_stopped()
            if self._copy.task.status.state in INTERRUPTED_TASK_STATES:
                await self._cancel()
        except NoSuchTask as error:
            reason = str(error)
        except RemoteError as error:
            raise WorkFailed(str(error)) from None
        except PacketError as error:
            raise WorkFailed(f"what it sent does not fit in a packet: {error}") from None
        except (asyncio.CancelledError, BounceError):
            if self._job.cancelled:
                await self._cancel()
            raise
        finally:
            if self._sending:
                await _abandon(self._sending)
            self._leave_stream()
        await self._record(f"failed {number}", True)
        raise WorkFailed(reason)

    async def _begin(self, number: int) -> None:
        if known := await self._recorded(f"{SEND} {number}"):
            self._copy = Copy(*known)
            return
        message = self._first_message(number)
        # An earlier process may have sent it, and died before the step was recorded.
        is_older = seconds_in(self._packet.header.timestamp) < self._started
        if is_older and (task_id := await self._remote.task_with(message)):
            self._copy = Copy(task_id, message.context_id)
        else:
            self._in_doubt, self._sending = message, asyncio.create_task(self._send(message))
            try:
                await asyncio.shield(self._sending)  # a cancellation needs the task's id
            except OutOfReach:  # perhaps only its answer was lost
                if not (task_id := await self._remote.task_with(message)):
                    raise
                self._copy = Copy(task_id, message.context_id)
        if self._copy.task.id:
            await self._record(f"{SEND} {number}", [self._copy.task.id, self._copy.task.context_id])

    def _first_message(self, number: int) -> Message:
        """As a tier, it gets the question and the asker's data, and nothing of the ladder's."""
        packet, name = self._packet, self._mail.agent_id
        content = Content.of_packet(packet)
        askers = [packet.sender]
        if self._is_a_tiers:
            # The clock of a ladder on another bus may differ.
            if packet.sender == "escalator" and time.time() > packet.data["expires"]:
                raise WorkFailed("the question had expired before it could be sent")
            content = content._replace(data=envelope.without(packet.data.get("context") or {}))
            askers.append(str(packet.data.get("asker")))
        return Message(
            message_id=derived_id("a2a", name, packet.sender, packet.id, str(number)),
            context_id=derived_id("a2a", name, *askers, packet.thread or packet.id),
            role=Role.ROLE_USER,
            parts=content.to_parts(),
        )

    async def _send(self, message: Message) -> None:
        self._leave_stream()
        self._events = self._remote.send(message)
        if not (first := await anext(self._events, None)):
            raise RemoteError(f"{self._remote.settings.url} answered with nothing")
        self._take(first)

    async def _follow(self) -> TaskState:
        """Until the task ends or asks something new, through lost connections."""
        pause, lost_at = _FIRST_PAUSE, inf
        while not self._has_stopped():
            self._events = self._events or self._remote.watch(self._copy.task.id)
            try:
                async for event in self._events:
                    lost_at = inf
                    self._take(event)
                    if self._has_stopped():
                        return self._copy.task.status.state
            except OutOfReach:
                lost_at = min(lost_at, time.monotonic())
                if time.monotonic() - lost_at > self._remote.settings.timeout:
                    raise
            finally:
                self._leave_stream()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        return self._copy.task.status.state

    def _leave_stream(self) -> None:
        if self._events:
            self._remote.let_end(self._events)
        self._events = None

    def _has_stopped(self) -> bool:
        """An agent may go on showing a question after it has the answer."""
        return self._copy.has_stopped and self._copy.status_name not in self._answered

    async def _answer(self) -> None:
        """The question is put to whoever asked."""
        name, task = self._copy.status_name, self._copy.task
        if not (answer := await self._ask(f"question {name}")):
            return
        parts = Content.of_packet(answer).to_parts()
        message_id = derived_id("a2a", task.id, name)
        message = Message(
            message_id=message_id,
            task_id=task.id,
            context_id=task.context_id,
            role=Role.ROLE_USER,
            parts=parts,
        )
        first_tried = await self._job.step(f"answering {name}", time.time)
        try:
            await self._job.step(f"answer {name}", partial(self._send_answer, first_tried), message)
        except OutOfReach:
            self._resends += 1
            if self._resends * _LONGEST_PAUSE > self._remote.settings.timeout:
                raise
            await asyncio.sleep(_LONGEST_PAUSE)
            task.ClearField("status")  # a fresh look will show whether the question still stands
        else:
            self._answered.add(name)

    async def _ask(self, step: str) -> Packet | None:
        """None if the task ends without waiting for the answer."""
        asked = self._copy.said()
        asking = asyncio.create_task(
            self._mail.ask(
                self._packet.sender,
                asked.text,
                data=asked.data,
                attachments=asked.attachments,
                thread=self._packet.thread,
                step=step,
            )
        )
        pause = _LONGEST_PAUSE
        try:
            while not (await asyncio.wait([asking], timeout=pause))[0]:
                try:
                    if self._take_if_ended(await self._remote.task(self._copy.task.id)):
                        return None
                except NoSuchTask:
                    raise
                except RemoteError as error:  # it may be well again by the time of the answer
                    log.debug("cannot look at the task of %r: %s", self._packet.id, error)
                pause = min(2 * pause, _LONGEST_WHILE_ASKING)
            return asking.result()
        finally:
            await _abandon(asking)

    async def _send_answer(self, first_tried: float, message: Message) -> None:
        """An earlier process may have sent it. The task shows no sign of that until its next event."""
        is_in_doubt = first_tried < self._started
        while True:
            task = await self._remote.task(message.task_id, with_history=True)
            has_moved_on = is_in_doubt and task.status != self._copy.task.status
            if self._take_if_ended(task) or has_moved_on or has_message(task, message):
                return
            if not is_in_doubt or time.time() > first_tried + _SHOWS_AN_ANSWER_WITHIN:
                await self._send(message)
                return
            await asyncio.sleep(_LONGEST_PAUSE)

    def _take_if_ended(self, task: Task) -> bool:
        if has_ended := task.status.state in TERMINAL_TASK_STATES:
            self._copy.take(StreamResponse(task=task))
        return has_ended

    def _take(self, event: StreamResponse) -> None:
        copy, job = self._copy, self._job
        copy.take(event)
        if copy.task.ByteSize() > (most := self._limits.max_packet_bytes):
            raise RemoteError(f"its task has grown past {most:,} bytes, which is max_packet_bytes")
        if not copy.has_stopped and (progress := copy.said().text[:MAX_PROGRESS]) not in ("", self._progress):
            self._progress = progress
            job.progress(progress)
        if job.is_followed and self._pieces < MAX_PIECES:
            text = copy.made().text
            if text != self._text and text.startswith(self._text):
                job.piece(text.removeprefix(self._text))
                self._text, self._pieces = text, self._pieces + 1

    def _reply(self) -> Reply:
        text, data, files = self._copy.result()
        if self._is_a_tiers:
            if data and not text:
                text = json.dumps(data, ensure_ascii=False)
            data = {"confidence": 1.0, **data}
        return Reply(
            text, envelope.asking(data, {"attachments": envelope.encoded(files, self._limits) or None})
        )

    def _why_it_stopped(self) -> str:
        why = f"its task {_ENDINGS[self._copy.task.status.state]}"
        said = self._remote.quote(self._copy.said().text, MAX_REASON)
        return f"{why}: {said}" if said else why

    async def _cancel(self) -> None:
        if self._sending:
            with suppress(RemoteError):
                await self._sending
        try:
            task_id: str | None = self._copy.task.id
            if self._in_doubt and not task_id:
                task_id = await self._remote.task_with(self._in_doubt)
            if task_id:
                await self._remote.cancel(task_id)
        except RemoteError as error:
            log.warning("could not cancel the task of %r yet: %s", self._packet.id, error)

    async def _record(self, name: str, value: object) -> None:
        async def give() -> object:
            return value

        await self._job.step(name, give)

    async def _recorded(self, name: str) -> Any:
        async def refuse() -> None:
            raise _NotTaken

        with suppress(_NotTaken):
            return await self._job.step(name, refuse)
        return None


async def _abandon(work: asyncio.Task[Any]) -> None:
    if work.cancel():
        await asyncio.gather(work, return_exceptions=True)
