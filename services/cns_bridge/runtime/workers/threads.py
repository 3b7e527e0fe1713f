"""Threads that answer one agent's mail, each packet once."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cns_bridge.bus.mailbox.handled import HandledIds
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.mailbox.timetable import pause_after
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.failures import is_unsendable_reply, unsendable
from cns_bridge.client.results import check_routable
from cns_bridge.client.sender import replying_to
from cns_bridge.errors import CnsError, HomeError, PacketError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.runtime.service import DISK_ERRORS

log = logging.getLogger(__name__)

OUTCOMES = ("done", "failed", "retried", "skipped")
_STOP_GRACE = 2.0
_DISK_PAUSE = 0.5


class WorkFailed(CnsError):
    """With no retry left, the packet becomes a dead letter with this reason, and its sender is told."""


class ReplyTooLarge(WorkFailed):
    """It is not tried again, since the work may be done and would give the same reply."""


class WorkCancelled(CnsError):
    """The worker is stopping, and the packet goes back to the inbox."""


class Workers:
    """Subclasses give `work`. Notices and repeats never reach it, and loose packets become dead letters."""

    def __init__(
        self,
        agent: BusAgent,
        count: int,
        observe: Callable[[str, float], None] | None = None,
        retries: int = 0,
    ) -> None:
        self.agent, self._retries = agent, retries
        self._observe = observe
        path = agent.home.state_of("handled") / f"{agent.agent_id}.sqlite"
        self._handled = HandledIds(path, flush=agent.home.settings.flushes, shared=True)
        self._stopping = threading.Event()
        self._cancel_at = float("inf")
        self._in_hand: set[tuple[str, str]] = set()
        self._hands_changed = threading.Condition()
        self._earlier: list[threading.Thread] = []
        self._threads = [
            threading.Thread(target=self._run, args=(place,), name=agent.agent_id, daemon=True)
            for place in range(count)
        ]

    def work(self, claim: Claim) -> None:
        """Handles `claim.packet` and sends any answer by `reply`. May raise WorkFailed or WorkCancelled."""
        raise NotImplementedError

    def reply(self, packet: Packet, message: str, data: dict[str, Any] | None = None) -> None:
        """Waits for as long as the disk refuses it, since giving up would mean doing the work again."""
        reply_id = derived_id("reply", self.agent.agent_id, packet.sender, packet.id)
        with replying_to(packet):
            if keywords := self.agent.reply_keywords(packet, message, {"data": data, "packet_id": reply_id}):
                check_routable(self.agent.compose(**keywords), self.agent.transport.settings.limits)
        complained = False
        while True:
            try:
                self.agent.reply(packet, message, data=data, packet_id=reply_id)
                return
            except (OSError, HomeError) as error:
                if not complained:
                    log.error(
                        "%s cannot send its reply, and will keep trying: %s", self.agent.agent_id, error
                    )
                complained = True
            if self.should_cancel():
                raise WorkCancelled
            time.sleep(_DISK_PAUSE)

    def should_cancel(self) -> bool:
        return time.monotonic() >= self._cancel_at

    def start(self, after: Sequence[threading.Thread] = ()) -> None:
        """`after` are the threads of retired workers. They count towards this one's, until they end."""
        self._earlier = list(after)
        self.agent.reader.announce()
        for thread in self._threads:
            thread.start()

    def living_threads(self) -> list[threading.Thread]:
        return [thread for thread in self._threads if thread.is_alive()]

    def retire(self) -> None:
        """Takes no more mail, and lets work in progress take its time."""
        self._stopping.set()
        self.agent.reader.wake()

    def ask_to_stop(self) -> None:
        """Takes no more mail, and gives work in progress a moment to end."""
        self._cancel_at = min(self._cancel_at, time.monotonic() + _STOP_GRACE)
        self.retire()

    def stop(self) -> None:
        self.ask_to_stop()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(2 * _STOP_GRACE)
        self.agent.close()
        self._handled.close()

    def _run(self, place: int) -> None:
        while place + sum(thread.is_alive() for thread in self._earlier) >= len(self._threads):
            if self._stopping.wait(0.02):
                return
        while not self._stopping.is_set():
            claim = None
            try:
                if claim := self.agent.reader.claim(None, self._stopping.is_set):
                    began = time.monotonic()
                    with self._alone_with(claim.packet.header):
                        outcome = self._take(claim)
                    if self._observe:
                        self._observe(outcome, time.monotonic() - began)
            except (*DISK_ERRORS, CnsError) as error:
                log.error("%s: %s", self.agent.agent_id, error)
                if claim:
                    claim.release()
                self._stopping.wait(2.0)

    @contextmanager
    def _alone_with(self, header: Header) -> Iterator[None]:
        """A second copy of a packet waits for the first, and is then found to be a repeat."""
        key = header.origin_id, header.packet_id
        with self._hands_changed:
            self._hands_changed.wait_for(lambda: key not in self._in_hand)
            self._in_hand.add(key)
        try:
            yield
        finally:
            with self._hands_changed:
                self._in_hand.remove(key)
                self._hands_changed.notify_all()

    def _take(self, claim: Claim) -> str:
        packet, name = claim.packet, self.agent.agent_id
        if packet.is_notice or packet.header.intent == Intent.ESCALATION or packet.header in self._handled:
            if packet.is_bounce:
                log.warning("%s was told: %s", name, packet.body.message)
            claim.finish()
            return "skipped"
        if packet.is_loose:
            claim.fail("it came from an unsigned file, and those never reach a command")
            return "failed"
        try:
            self.work(claim)
        except WorkCancelled:
            claim.release()
            return "skipped"
        except Exception as error:
            return self._failed(claim, error)
        # If it cannot be noted, only a copy that someone put back would be run again.
        try:
            self._handled.add(packet.header)
        except DISK_ERRORS as error:
            log.warning("%s cannot note that it has handled packet %r: %s", name, packet.id, error)
        claim.finish()
        return "done"

    def _failed(self, claim: Claim, error: Exception) -> str:
        expected = isinstance(error, WorkFailed | PacketError)
        reason = str(error) if expected else f"{type(error).__name__}: {error}"
        again = claim.attempt <= self._retries
        if isinstance(error, ReplyTooLarge) or is_unsendable_reply(error, claim.packet):
            reason, again = unsendable(error), False
        then = f"; trying again in {pause_after(claim.attempt):g} s" if again else ""
        log.warning(
            "%s failed on packet %r: %s%s",
            self.agent.agent_id,
            claim.packet.id,
            error,
            then,
            exc_info=not expected,
        )
        if again:
            claim.retry()
            return "retried"
        claim.fail(reason if claim.attempt == 1 else f"after {claim.attempt} attempts: {reason}")
        return "failed"
