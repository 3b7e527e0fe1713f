"""Carries out actions off the service's loop, and hands their results back to it.

A command gets a thread, and an agent, the bridge or the transport a packet and a deadline.
Only the loop's thread calls these methods.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from math import inf
from queue import SimpleQueue

from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.telemetry import Status
from cns_bridge.errors import AgentNameError, PacketError
from cns_bridge.nmi.adapter import Execution
from cns_bridge.nmi.deeds import Deed, said_of
from cns_bridge.nmi.orders import Order
from cns_bridge.nmi.results import ActionResult, run_action
from cns_bridge.nmi.speakers import Speakers
from cns_bridge.protocol import envelope, lineage
from cns_bridge.protocol.names import name_of_action
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.workers.process import process_group

log = logging.getLogger(__name__)

_STOP_GRACE = 2.0


@dataclass(eq=False)
class Job:
    """`limit` is in seconds, and `began` is on the monotonic clock. An action with no program has a `deed`."""

    order: Order
    run: Execution
    action: ActionSettings
    limit: float
    began: float
    deed: Deed | None = None

    @property
    def speaker(self) -> str:
        """The agent that its command speaks as."""
        return name_of_action(str(self.order.action))

    @property
    def asked(self) -> str:
        """Whose answer decides it."""
        return str(self.deed.letter["destination_id"] if self.deed else self.action.send)


class Actuator:
    """`wake` is called, from any thread, when `finished` has something new."""

    def __init__(self, agent: BusAgent, speakers: Speakers, wake: Callable[[], None]) -> None:
        self._agent, self._speakers, self._wake = agent, speakers, wake
        self._threads: dict[Job, threading.Thread] = {}
        self._asked: dict[str, Job] = {}
        self._finished: deque[tuple[Job, ActionResult]] = deque()
        self._cancelled = threading.Event()

    def start(self, job: Job, record: Callable[[], None]) -> None:
        """The action begins only once `record` has returned. A command's thread gets ready meanwhile."""
        if not job.action.run:
            record()
            try:
                self._send(job)
            except (PacketError, AgentNameError) as error:
                self._not_started(job, error)
            return
        recorded: SimpleQueue[bool] = SimpleQueue()
        thread = threading.Thread(target=self._run, args=(job, recorded), name="action", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            record()
            self._not_started(job, error)
            return
        try:
            record()
        except BaseException:
            recorded.put(False)
            raise
        self._threads[job] = thread
        recorded.put(True)

    def answered(self, packet: Packet) -> tuple[Job, ActionResult] | None:
        """The job that this reply or bounce decides, if there is one."""
        asked = packet.header.correlation_id or ""
        job = self._asked.get(asked)
        if not (job and self._agent.answers(packet, job.asked)):
            return None
        if packet.is_notice and not (packet.is_bounce or job.deed):
            return None
        del self._asked[asked]
        body = packet.body
        if packet.is_bounce and "published" not in envelope.of(body.data):  # a last value may have any schema
            return job, ActionResult(Status.FAILURE, f"{job.asked} did not take it: {body.message}")
        if job.deed:
            return job, said_of(job.order, job.action, packet) if job.action.read else job.deed.result
        said = ActionResult.printed(body.message.encode(errors="replace"), self._agent.home.settings.limits)
        result = ActionResult.reported({**said.data, **packet.data})
        return job, replace(result, say=result.say or said.say)

    def finished(self) -> tuple[Job, ActionResult] | None:
        """One job that has ended, or whose agent has run out of time."""
        if self._finished:
            job, result = self._finished.popleft()
            if self._threads.pop(job, None):
                self._speakers.note_command_ended(job.speaker)
            return job, result
        now = time.monotonic()
        for asked, job in self._asked.items():
            if now >= job.began + job.limit:
                del self._asked[asked]
                reason = f"{job.asked} did not reply, and timed out after {job.limit:g} s"
                if job.action.mqtt:
                    waits = ", and gets it when it is back" if job.order.is_timer else ""
                    reason += f"; the broker may be out of reach{waits}"
                return job, ActionResult(Status.FAILURE, reason, may_have_run=True)
        return None

    def running_since(self) -> dict[str, float]:
        """When each speaker's oldest running command began."""
        return {job.speaker: job.began for job in reversed(self._threads)}

    def seconds_to_wait(self) -> float:
        return min((job.began + job.limit for job in self._asked.values()), default=inf) - time.monotonic()

    def stop(self) -> list[tuple[Job, ActionResult]]:
        """Gives commands a moment to end, and kills the rest. Returns those that ended by themselves."""
        self._join()
        ended = list(self._finished)
        self._cancelled.set()
        self._join()
        return ended

    def _send(self, job: Job) -> None:
        deed = job.deed
        if deed and deed.speaker:
            self._speakers.send(deed.speaker, deed.letter)
            self._end(job, deed.result)
        else:
            letter = deed.letter if deed else job.order.to_agent(job.asked, time.time() + job.limit)
            self._asked[self._agent.send(**letter).id] = job

    def _join(self) -> None:
        deadline = time.monotonic() + _STOP_GRACE
        for thread in self._threads.values():
            thread.join(max(0.0, deadline - time.monotonic()))

    def _run(self, job: Job, recorded: SimpleQueue[bool]) -> None:
        with ExitStack() as stack:
            group = None
            with suppress(OSError):  # running the command then meets the same fault, and reports it
                group = stack.enter_context(process_group())
            if recorded.get():
                self._run_in(group, job)

    def _run_in(self, group: int | None, job: Job) -> None:
        try:
            result = run_action(
                job.action,
                job.order.request(),
                job.limit,
                self._agent.home.settings.limits,
                environment={
                    "CNS_HOME": str(self._agent.home.path),
                    "CNS_AGENT": job.speaker,
                    **lineage.as_environment(job.order.packet_id, job.order.depth),
                },
                cancel=self._cancelled.is_set,
                group=group,
            )
        except Exception as error:  # whatever it was, the sender is owed telemetry
            log.exception("action %s could not be run", job.order.action)
            result = ActionResult(Status.FAILURE, f"{type(error).__name__}: {error}", may_have_run=True)
        if not self._cancelled.is_set():
            self._end(job, result)

    def _not_started(self, job: Job, error: Exception) -> None:
        self._end(job, ActionResult(Status.FAILURE, f"it could not be started: {error}"))

    def _end(self, job: Job, result: ActionResult) -> None:
        self._finished.append((job, result))
        self._wake()
