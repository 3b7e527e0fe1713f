"""What a service is. `runner.py` runs one."""

import errno
import logging
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from cns_bridge.bus.fs.database import DamagedError
from cns_bridge.bus.fs.named_errors import is_corruption
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.rewriting import is_being_backed_up
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.connection import connect
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.runtime.priority import Priority
from cns_bridge.runtime.settings import Settings

log = logging.getLogger(__name__)

# Faults of the machine, not of a packet. The runner answers them by rebuilding the service.
DISK_ERRORS = (OSError, sqlite3.OperationalError)
LONGEST_STEP = 2.0
_OF_THE_MACHINE = {
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EROFS,
    errno.EIO,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
}
_MOST_ATTEMPTS = 10


@dataclass(frozen=True)
class Context:
    name: str
    home: Home
    settings: Settings
    metrics: Metrics = field(default_factory=Metrics)
    stopping: threading.Event = field(default_factory=threading.Event)
    inherited: dict[str, Any] = field(default_factory=dict)  # from `hand_over`, when built for a reload
    priority: Priority = field(default_factory=Priority)


class Service(ABC):
    """Building one is its recovery, and it is ready when built."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.home, self.settings, self.metrics = context.home, context.settings, context.metrics

    @abstractmethod
    def step(self) -> None:
        """Does a little work, or waits for some for at most LONGEST_STEP seconds."""

    @abstractmethod
    def wake(self) -> None:
        """Ends a wait in `step`. Called from signal handlers and other threads."""

    @abstractmethod
    def close(self) -> None: ...

    def reload(self, context: Context) -> bool:
        """Says whether the service now runs on `context.settings`. If not, it is closed and built anew.

        One with work that a close would cut short takes the settings here instead. A CnsError refuses them.
        """
        return context.settings == self.settings

    def may_pause(self) -> bool:
        """Whether it can be closed now, and built again, without cutting work short. See pauses.py."""
        return True

    def hand_over(self) -> dict[str, Any]:
        """Called before a close for a reload. What it returns is the next one's `context.inherited`."""
        return {}


class MailService(Service):
    """A service that is driven by its inbox and by a timer."""

    takes_loose = False
    # Such packets rewrite the journal, so they wait for a backup to end while other mail goes on.
    erasing_schemas: tuple[str, ...] = ()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.agent = connect(context.name, context.home)
        self.agent.reader.announce()
        self._next_tick = 0.0
        self._woken = False
        self._put_off: list[Claim] = []
        outcomes = self.metrics.counters(
            "packets_handled_total", "Packets taken from this service's inbox.", "outcome", ("done", "failed")
        )
        self._done, self._failed = outcomes["done"], outcomes["failed"]

    @abstractmethod
    def handle(self, claim: Claim) -> None:
        """Deals with `claim.packet`, which is removed when this returns, unless `claim.keep()` was called.

        If this raises, the packet becomes a dead letter and its sender is told; after a fault of the disk
        or of a store, it is offered again instead. A packet may come twice.
        """

    def tick(self, now: float) -> float:
        """Does whatever is due at `now` (epoch seconds), and returns the seconds until the next call."""
        return LONGEST_STEP

    def tick_within(self, seconds: float) -> None:
        """Brings the next tick forward. From another thread, call `wake` instead."""
        self._next_tick = min(self._next_tick, time.monotonic() + seconds)

    def step(self) -> None:
        if self._woken or time.monotonic() >= self._next_tick:
            self._woken = False
            self._next_tick = time.monotonic() + LONGEST_STEP
            self.tick_within(self.tick(time.time()))
        if self._put_off and not is_being_backed_up(self.home):
            self._release_put_off()
        claim = self.agent.reader.claim(self._next_tick - time.monotonic(), lambda: self._woken)
        if claim and claim.packet.body.schema in self.erasing_schemas and is_being_backed_up(self.home):
            self._put_off.append(claim)
        elif claim:
            self._take(claim)

    def wake(self) -> None:
        """Also makes `tick` run next."""
        self._woken = True
        self.agent.reader.wake()

    def close(self) -> None:
        self._release_put_off()
        self.agent.close()

    def take_settings(self, context: Context) -> None:
        """For a `reload` in place."""
        self.context, self.settings = context, context.settings
        self.agent.take_settings()

    def _release_put_off(self) -> None:
        while self._put_off:
            self._put_off.pop().release()

    def _take(self, claim: Claim) -> None:
        try:
            if claim.packet.is_loose and not self.takes_loose:
                claim.fail("it came from an unsigned file, and those never cause an action")
                self._failed.inc()
                return
            self.handle(claim)
        except Exception as error:
            if _may_be_the_packets_fault(error):
                if claim.attempt < _MOST_ATTEMPTS:
                    claim.retry(0)  # the runner pauses
                    raise
            elif isinstance(error, (*DISK_ERRORS, DamagedError)) or is_corruption(error):
                claim.release()
                raise
            # A ValueError is the sender's fault, and its message says it all.
            log.warning(
                "refused packet %r: %s",
                claim.packet.header.packet_id,
                error,
                exc_info=not isinstance(error, ValueError),
            )
            claim.fail(str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}")
            self._failed.inc()
        else:
            if not claim.kept:
                claim.finish()
            self._done.inc()


def _may_be_the_packets_fault(error: Exception) -> bool:
    """If so, offering it for ever would shut out all other mail."""
    return (
        isinstance(error, OSError)
        and error.errno not in _OF_THE_MACHINE
        and not isinstance(error.__context__, sqlite3.Error)
    )
