"""`serve`: a function answers each packet, and the packet is removed only once the answer is sent."""

import inspect
import json
import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import inf
from typing import Any, Protocol

from cns_bridge.bus.mailbox.reader import Claim, Reader
from cns_bridge.client.failures import is_unsendable_reply, stops_the_program, unsendable
from cns_bridge.client.filesystem import FileSystemTransport
from cns_bridge.client.results import check_routable, plain
from cns_bridge.errors import HomeError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.envelope import Attachment
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet

log = logging.getLogger("cns_bridge.serve")

MAX_WORKERS = 1024
RESEND_EVERY = 1.0


class Speaker(Protocol):
    """What serving needs of an Agent."""

    agent_id: str
    transport: FileSystemTransport

    @property
    def reader(self) -> Reader: ...

    @property
    def compose(self) -> Callable[..., Packet]: ...

    def reply_keywords(
        self, packet: Packet, message: str, keywords: Mapping[str, Any]
    ) -> dict[str, Any] | None: ...


class Shift:
    """One call of `serve`: when it ends, and what becomes of each packet. Threads and tasks both use it."""

    def __init__(
        self, agent: Speaker, handler: object, workers: int, retries: int, timeout: float | None
    ) -> None:
        if not callable(handler):
            raise TypeError(f"handler must be a function of a packet, not {type(handler).__name__}")
        if not (1 <= workers <= MAX_WORKERS and retries >= 0):
            raise ValueError(
                f"give 1 to {MAX_WORKERS} workers and 0 or more retries, not {workers} and {retries}"
            )
        self._agent, self._retries, self._spell = agent, retries, agent.reader.spell
        self._timeout = inf if timeout is None else timeout
        self._busy: set[Claim] = set()
        self._last_busy = time.monotonic()
        self._stopped = False

    def is_over(self) -> bool:
        return self._stopped or self._agent.reader.spell != self._spell

    def stop(self) -> None:
        self._stopped = True
        self._agent.reader.wake()

    def patience(self) -> float:
        """How long to wait for the next packet."""
        return max(0.0, self._timeout - (0 if self._busy else time.monotonic() - self._last_busy))

    @contextmanager
    def holding(self, claim: Claim) -> Iterator[None]:
        """If the block is interrupted, the packet goes back."""
        self._busy.add(claim)
        try:
            yield
        finally:
            claim.release()
            self._last_busy = time.monotonic()
            self._busy.discard(claim)

    def is_work(self, claim: Claim) -> bool:
        """A notice is not: it is logged and removed."""
        packet = claim.packet
        reminds = packet.header.intent == Intent.ESCALATION and packet.sender == "escalator"
        if not (packet.is_notice or reminds):
            return True
        level = logging.WARNING if packet.is_bounce else logging.INFO
        log.log(level, "%s was told: %r", self._agent.agent_id, packet.text)
        claim.finish()
        return False

    def replies_for(self, claim: Claim, result: object) -> list[Packet] | None:
        """No reply or one. If the result cannot be sent, this makes the packet a dead letter and gives None."""
        try:
            return self._compose(claim.packet, result)
        except Exception as error:  # converting it may run the result's own code
            self._refuse(claim, error)
            return None

    def _refuse(self, claim: Claim, error: BaseException) -> None:
        """With no retry: the work is done, and doing it again would give the same reply."""
        reason = unsendable(error)
        log.warning("%s failed on packet %r: %s", self._agent.agent_id, claim.packet.id, reason)
        claim.fail(reason)

    def _compose(self, packet: Packet, result: object) -> list[Packet]:
        """The reply's id is the same on every attempt, so that it is routed once."""
        # A Packet is what `reply` and `tell` return. Answering an answer could go on for ever.
        is_answer = packet.header.intent == Intent.RESPONSE
        if result is None or isinstance(result, Packet) or is_answer or packet.topic:
            return []
        agent, message = self._agent, ""
        keywords: dict[str, Any] = {
            "packet_id": derived_id("reply", agent.agent_id, packet.sender, packet.id)
        }
        if isinstance(result, Mapping):
            keywords["data"] = envelope.admit(plain(result))
        elif isinstance(result, Attachment):
            keywords["attachments"] = [result]
        elif isinstance(result, str):
            message = plain(result)
        else:
            message = json.dumps(plain(result), ensure_ascii=False, allow_nan=False)
        reply = agent.compose(**agent.reply_keywords(packet, message, keywords) or {})
        check_routable(reply, agent.transport.settings.limits)
        return [reply]

    def failed(self, claim: Claim, error: BaseException) -> None:
        """For whatever the handler raised. It is raised again if it means that the program is to stop."""
        if stops_the_program(error):
            raise error
        if is_unsendable_reply(error, claim.packet):
            self._refuse(claim, error)
            return
        name, attempt = self._agent.agent_id, claim.attempt
        log.warning("%s failed on packet %r, attempt %d", name, claim.packet.id, attempt, exc_info=error)
        if attempt <= self._retries:
            claim.retry()
        else:
            tries = f" on attempt {attempt}" if attempt > 1 else ""
            claim.fail(f"the handler raised {type(error).__name__}{tries}: {error}")

    @contextmanager
    def sending(self, claim: Claim) -> Iterator[None]:
        """On a full disk the reply is tried again, so that the handler need not be."""
        try:
            yield
        except (OSError, HomeError) as error:
            log.warning("the reply to packet %r cannot be sent yet: %s", claim.packet.id, error)


def serve(
    agent: Speaker, handler: Callable[[Packet], object], workers: int, retries: int, timeout: float | None
) -> None:
    """The calling thread is one of the workers."""
    if inspect.iscoroutinefunction(handler):
        raise TypeError("handler is a coroutine function; serve it with AsyncAgent")
    shift = Shift(agent, handler, workers, retries, timeout)
    errors: list[BaseException] = []

    def answer(claim: Claim) -> None:
        try:
            result = handler(claim.packet)
        except BaseException as error:
            return shift.failed(claim, error)
        if (replies := shift.replies_for(claim, result)) is None:
            return None
        while True:
            with shift.sending(claim):
                for reply in replies:
                    agent.transport.send(reply)
                return claim.finish()
            if shift.is_over():
                return None
            time.sleep(RESEND_EVERY)

    def work() -> None:
        try:
            while not shift.is_over():
                if claim := agent.reader.claim(shift.patience(), shift.is_over, ahead=True):
                    with shift.holding(claim):
                        if shift.is_work(claim):
                            answer(claim)
                elif not shift.patience():
                    return
        except BaseException as error:
            errors.append(error)
            shift.stop()

    threads = [
        threading.Thread(target=work, name=f"cns-{agent.agent_id}", daemon=True) for _ in range(workers - 1)
    ]
    try:
        for thread in threads:
            thread.start()
        work()
        for thread in threads:
            thread.join()
    finally:
        shift.stop()
    if errors:
        raise errors[0]
