"""`serve` for an agent that the bus runs itself, such as a command or a model."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import inf

from cns_bridge.bus.mailbox.handled import HandledIds
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.serving import Outcome, ThreadedServer
from cns_bridge.errors import CnsError, PacketError, WorkFailed
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Header
from cns_bridge.runtime.service import DISK_ERRORS

log = logging.getLogger(__name__)

Observer = Callable[[Outcome, float], None]  # is told of each packet, and the seconds that it took

_STOP_GRACE = 2.0
_PAUSE_AFTER_ERROR = 2.0


class WorkCancelled(CnsError):
    """The job is cancelled; or the agent is stopping, and the packet goes back to the inbox."""


class HostedAgent(ThreadedServer):
    """Serves in the background, and outlasts faults of the disk. Subclasses give `handle`.

    Besides notices, it keeps from the handler every escalation, unsigned file and packet handled before.
    """

    expected_errors = (WorkFailed, PacketError)

    def __init__(
        self, agent: BusAgent, workers: int, observe: Observer | None = None, retries: int = 0
    ) -> None:
        super().__init__(agent, agent.reader, workers, retries, timeout=None, handler=self.handle)
        self.agent, self._observe = agent, observe
        path = agent.home.state_of("handled") / f"{agent.agent_id}.sqlite"
        self._handled = HandledIds(path, flush=agent.home.settings.flushes, shared=True)
        self._cancel_at = inf
        self._in_hand: set[tuple[str, str]] = set()
        self._in_hand_changed = threading.Condition()
        self._earlier: Sequence[threading.Thread] = ()

    def handle(self, claim: Claim) -> object:
        """Returns the reply, as any handler of `serve` does. May raise WorkFailed or WorkCancelled."""
        raise NotImplementedError

    def start(self, after: Sequence[threading.Thread] = ()) -> None:
        """`after` are the agent's threads from before a reload. They count as workers until they end."""
        self._earlier = after
        self.agent.reader.announce()
        self.start_threads(range(self.workers))

    def ask_to_stop(self) -> None:
        """Takes no more mail, and gives work in progress a moment to end before it is cancelled."""
        self._cancel_at = min(self._cancel_at, time.monotonic() + _STOP_GRACE)
        self.stop_taking()

    def should_cancel(self) -> bool:
        return time.monotonic() >= self._cancel_at

    def stop(self) -> None:
        self.ask_to_stop()
        for thread in self.living_threads():
            thread.join(2 * _STOP_GRACE)
        self.agent.close()
        self._handled.close()

    def work(self, number: int) -> None:
        while number + sum(thread.is_alive() for thread in self._earlier) >= self.workers:
            if self._stopping.wait(0.02):
                return
        while not self.is_stopping():
            try:
                super().work(number)
            except Exception as error:  # no caller would see it
                log.error(
                    "%s: %s", self.name, error, exc_info=not isinstance(error, (*DISK_ERRORS, CnsError))
                )
                self._stopping.wait(_PAUSE_AFTER_ERROR)

    def answer(self, claim: Claim) -> Outcome:
        began = time.monotonic()
        with self._alone_with(claim.packet.header):
            outcome = super().answer(claim)
        if self._observe:
            self._observe(outcome, time.monotonic() - began)
        return outcome

    def screen(self, claim: Claim) -> Outcome | None:
        if outcome := super().screen(claim):
            return outcome
        header = claim.packet.header
        if header.intent == Intent.ESCALATION or header in self._handled:
            claim.finish()
            return Outcome.SKIPPED
        if claim.packet.is_loose:
            claim.fail("it came from an unsigned file, and those never reach a command")
            return Outcome.FAILED
        return None

    def done(self, claim: Claim) -> Outcome:
        try:
            self._handled.add(claim.packet.header)
        except DISK_ERRORS as error:  # only a copy that someone put back would be run again
            log.warning("%s cannot note that it has handled packet %r: %s", self.name, claim.packet.id, error)
        return super().done(claim)

    def failed(self, claim: Claim, error: BaseException) -> Outcome:
        if isinstance(error, WorkCancelled):
            return Outcome.SKIPPED
        return super().failed(claim, error)

    def reason_for(self, error: BaseException, attempt: int) -> str:
        reason = str(error) if isinstance(error, self.expected_errors) else f"{type(error).__name__}: {error}"
        return reason if attempt == 1 else f"after {attempt} attempts: {reason}"

    @contextmanager
    def _alone_with(self, header: Header) -> Iterator[None]:
        """A second copy of a packet waits for the first, and is then found to be a repeat."""
        key = header.origin_id, header.packet_id
        with self._in_hand_changed:
            self._in_hand_changed.wait_for(lambda: key not in self._in_hand)
            self._in_hand.add(key)
        try:
            yield
        finally:
            with self._in_hand_changed:
                self._in_hand.remove(key)
                self._in_hand_changed.notify_all()
