"""`serve`: a handler answers each packet, and the packet is removed only once the answer is sent."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from types import GeneratorType
from typing import TYPE_CHECKING, ClassVar

from cns_bridge.bus.mailbox.reader import Claim, Reader
from cns_bridge.bus.mailbox.timetable import pause_after
from cns_bridge.client.failures import stops_the_program
from cns_bridge.client.jobs.running import RunningJob
from cns_bridge.client.jobs.steps import AlreadyAnswered
from cns_bridge.client.jobs.talk import Closed
from cns_bridge.client.results import compose_reply
from cns_bridge.errors import HomeError, PacketError, WorkFailed
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.client.agent import Agent

log = logging.getLogger("cns_bridge.serve")

MAX_WORKERS = 1024
RESEND_EVERY = 0.5


class Outcome(StrEnum):
    """What became of a packet. `SKIPPED` is one that was no work, was cancelled, or went back to the inbox."""

    DONE = "done"
    FAILED = "failed"
    RETRIED = "retried"
    SKIPPED = "skipped"


class _OutOfThePool(Exception):
    """The bus would refuse the member's answer, so the task goes back for another."""


def check_handler(handler: object) -> None:
    if not callable(handler):
        raise TypeError(f"handler must be a function of a packet, not {type(handler).__name__}")


@dataclass(eq=False)
class Server:
    """The rules of one call of `serve`, for threads and for tasks: when it ends, and how a packet is settled."""

    sender: "Agent"
    reader: Reader
    workers: int
    retries: int
    timeout: float | None
    expected_errors: ClassVar[tuple[type[Exception], ...]] = (WorkFailed,)  # logged without a traceback

    def __post_init__(self) -> None:
        if not (1 <= self.workers <= MAX_WORKERS and self.retries >= 0):
            given = f"{self.workers} and {self.retries}"
            raise ValueError(f"give 1 to {MAX_WORKERS} workers and 0 or more retries, not {given}")
        self.name = self.sender.agent_id
        self._closes = self.reader.closings
        self._stopping = threading.Event()
        self._busy: set[Claim] = set()
        self._last_busy = time.monotonic()

    def stop_taking(self) -> None:
        """Each worker ends once it has settled the packet in hand."""
        self._stopping.set()
        self.reader.wake()

    def is_stopping(self) -> bool:
        """After `stop_taking`, or once the agent is closed."""
        return self._stopping.is_set() or self.reader.closings != self._closes

    def should_cancel(self) -> bool:
        """Whether work that is waiting for something should give up, and put its packet back."""
        return self.is_stopping()

    def time_left(self) -> float:
        """Seconds until `timeout` ends the call. They run only while every worker is idle."""
        idle_for = 0.0 if self._busy else time.monotonic() - self._last_busy
        return inf if self.timeout is None else max(0.0, self.timeout - idle_for)

    @contextmanager
    def holding(self, claim: Claim) -> Iterator[None]:
        """If the block does not settle the packet, it goes back."""
        self._busy.add(claim)
        try:
            yield
        finally:
            claim.release()
            self._last_busy = time.monotonic()
            self._busy.discard(claim)

    def screen(self, claim: Claim) -> Outcome | None:
        """Settles a packet that must not reach the handler. A notice or a reminder is logged and removed."""
        packet = claim.packet
        is_reminder = packet.header.intent == Intent.ESCALATION and packet.sender == "escalator"
        if not (packet.is_notice or is_reminder):
            return None
        level = logging.WARNING if packet.is_bounce else logging.INFO
        log.log(level, "%s was told: %r", self.name, packet.text)
        claim.finish()
        return Outcome.SKIPPED

    def done(self, claim: Claim) -> Outcome:
        """Settles a packet whose reply, if it has one, is in the outbox."""
        claim.finish()
        return Outcome.DONE

    def reply_to(self, job: RunningJob, result: object) -> Packet | None:
        """What is to be sent for a handler that has returned. Raises PacketError if it can never be."""
        if not self.sender.may_answer():
            raise _OutOfThePool
        return compose_reply(self.sender, job.packet, job.whole(result)) or job.ending()

    def note_failure(self, job: RunningJob, outcome: Outcome, error: BaseException) -> Outcome:
        """For a job that no bounce would end: a publication, or a packet to oneself."""
        if outcome == Outcome.FAILED and (job.packet.topic or job.packet.sender == self.name):
            with suppress(OSError, HomeError):
                if ending := job.ending(self.reason_for(error, 1)):
                    self.sender.transport.send(ending)
        return outcome

    def failed(self, claim: Claim, error: BaseException) -> Outcome:
        """Settles a packet whose handler raised. An error that stops the program is raised again."""
        if stops_the_program(error):
            raise error
        if claim.is_cancelled or isinstance(error, AlreadyAnswered):
            claim.finish()
            return Outcome.SKIPPED
        if (isinstance(error, Closed) and self.is_stopping()) or not self.sender.may_answer():
            return Outcome.SKIPPED
        if isinstance(error, PacketError) and error.reply_to == claim.packet.id:
            return self._refuse_reply(claim, error)
        reason = self.reason_for(error, claim.attempt)
        trace = None if isinstance(error, self.expected_errors) else error
        problem = f"{self.name} failed on packet {claim.packet.id!r}: {reason}"
        if claim.attempt <= self.retries:
            log.warning("%s; trying again in %g s", problem, pause_after(claim.attempt), exc_info=trace)
            claim.retry()
            return Outcome.RETRIED
        log.warning("%s", problem, exc_info=trace)
        claim.fail(reason)
        return Outcome.FAILED

    def reason_for(self, error: BaseException, attempt: int) -> str:
        """What the dead letter and the bounce say."""
        if isinstance(error, WorkFailed):
            return str(error)
        when = f" on attempt {attempt}" if attempt > 1 else ""
        return f"the handler raised {type(error).__name__}{when}: {error}"

    def not_sent(self, claim: Claim, error: Exception, resends: int) -> Outcome | None:
        """For a reply that could not be written. None means: send it again, without calling the handler."""
        if isinstance(error, _OutOfThePool):
            log.warning(
                "no longer in the pool %s, so the task %r goes back to it", self.name, claim.packet.id
            )
            return Outcome.SKIPPED
        if not isinstance(error, OSError | HomeError):
            return self._refuse_reply(claim, error)
        if not resends:
            log.error(
                "%s cannot reply to packet %r, and will keep trying: %s", self.name, claim.packet.id, error
            )
        return Outcome.SKIPPED if self.should_cancel() else None

    def _refuse_reply(self, claim: Claim, error: Exception) -> Outcome:
        """With no retry: the work is done, and doing it again would give the same reply."""
        reason = f"its reply cannot be sent: {error}"
        log.warning("%s failed on packet %r: %s", self.name, claim.packet.id, reason)
        claim.fail(reason)
        return Outcome.FAILED


@dataclass(eq=False)
class ThreadedServer(Server):
    """Each worker is a thread. `handler` is given the claim, and leaves it to the server to settle."""

    handler: Callable[[Claim], object]
    _errors: list[BaseException] = field(default_factory=list, init=False)
    _threads: list[threading.Thread] = field(default_factory=list, init=False)

    def run(self) -> None:
        """Serves until the end, with the calling thread as the first worker. Raises what stopped a worker."""
        try:
            self.start_threads(range(1, self.workers))
            self._run_worker(0)
            for thread in self._threads:
                thread.join()
        finally:
            self.stop_taking()
        if self._errors:
            raise self._errors[0]

    def start_threads(self, numbers: range) -> None:
        for number in numbers:
            thread = threading.Thread(
                target=self._run_worker, args=(number,), name=f"cns-{self.name}", daemon=True
            )
            self._threads.append(thread)
            thread.start()

    def living_threads(self) -> list[threading.Thread]:
        return [thread for thread in self._threads if thread.is_alive()]

    def work(self, number: int) -> None:
        """One worker's loop. Workers are numbered from 0."""
        while not self.is_stopping():
            if claim := self.reader.claim(self.time_left(), self.is_stopping, ahead=True):
                with self.holding(claim):
                    self.answer(claim)
            elif not self.time_left():
                return

    def answer(self, claim: Claim) -> Outcome:
        if outcome := self.screen(claim):
            return outcome
        job = RunningJob(self.sender, claim, self.is_stopping)
        try:
            if job.may_be_answered:
                with suppress(OSError):  # the bus drops a second reply
                    self.sender.carry_out(job.steps.check_unanswered())
            with job:
                result = self.handler(claim)
                if isinstance(result, GeneratorType):
                    result = job.collect(result)
        except BaseException as error:
            job.flush()
            return self.note_failure(job, self.failed(claim, error), error)
        job.flush()
        resends = 0
        while True:
            try:
                if reply := self.reply_to(job, result):
                    self.sender.transport.send(reply)
            except Exception as error:
                if outcome := self.not_sent(claim, error, resends):
                    return outcome
            else:
                return self.done(claim)
            resends += 1
            time.sleep(RESEND_EVERY)

    def _run_worker(self, number: int) -> None:
        try:
            self.work(number)
        except BaseException as error:
            self._errors.append(error)
            self.stop_taking()
