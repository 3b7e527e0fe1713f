"""Takes packets from an inbox, verified first and most urgent first. One reader may serve many threads.

`InboxView` knows which files wait, and `Taker` checks and claims them.
"""

import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Protocol

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import agent_lock
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.mailbox.expectation import Expectation
from cns_bridge.bus.mailbox.held import Claim
from cns_bridge.bus.mailbox.loops import Loop, Unsettled
from cns_bridge.bus.mailbox.policy import Policy
from cns_bridge.bus.mailbox.taker import Taker
from cns_bridge.contracts.jobs import is_only_for_a_waiter
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Packet, PacketFile

__all__ = ["Claim", "Policy", "Reader"]

_LOOK_AHEAD = 0.001  # seconds for which a loop goes by its last look at the inbox


class Closable(Protocol):
    def close(self) -> None: ...


class Reader:
    def __init__(self, place: Place, policy: Policy, limits: Limits) -> None:
        self._place, self._policy, self._limits = place, policy, limits
        self.on_close: weakref.WeakSet[Closable] = weakref.WeakSet()
        self._start()
        _readers.add(self)

    def _start(self) -> None:
        self._taker = Taker(self._place, self._policy, self._limits)
        self._take_for_good = partial(self._taker.take_next, True)
        self._inbox = self._taker.inbox
        self._announced = False

    @property
    def closings(self) -> int:
        """How often `close` has been called. Whatever began before the last call should end."""
        return self._inbox.closings

    def take_limits(self, limits: Limits) -> None:
        self._limits = self._taker.limits = limits

    def announce(self) -> None:
        """Shows the agent as online until `close`."""
        with self._inbox.turn:
            if self._policy.agent and not self._announced:
                self._announced = True
                self._inbox.hold(agent_lock(self._policy.agent))
                if self._policy.on_online:
                    self._policy.on_online(self)

    def receive(self, timeout: float | None = 0) -> Packet | None:
        """As `claim`, and finishes at once."""
        if not self._announced:
            self.announce()
        if claim := self._inbox.wait_for(self._take_for_good, timeout):
            claim.finish()
            return claim.packet
        return None

    def claim(
        self, timeout: float | None = 0, stop: Callable[[], bool] | None = None, *, ahead: bool = False
    ) -> Claim | None:
        """The next packet, or None after `timeout` seconds (None: no limit), or on `wake` once `stop()` holds.

        With `ahead`, one look at the inbox serves a run of quick calls. Each still claims only its own packet.
        """
        if not self._announced:
            self.announce()
        if ahead and time.monotonic() < self._inbox.looked_at + _LOOK_AHEAD:
            with self._inbox.turn:
                if not (stop and stop()) and (claim := self._taker.take_next()):
                    return claim
        return self._inbox.wait_for(self._taker.take_next, timeout, stop)

    def drain(self) -> Iterator[Packet]:
        """Yields what waits. A packet is removed only when the loop asks for the next."""
        held = Unsettled(self)
        return Loop(held, self.claim, held.lend)

    def peek(self) -> Packet | None:
        """What `claim` would give, left in place."""
        inbox = self._inbox
        with inbox.turn:
            inbox.look()
            peeked = self._taker.peeked
            while (visit := inbox.visit) and (entry := self._taker.next_entry(visit)):
                if found := self._taker.examine(visit, entry):
                    if entry is not peeked:
                        inbox.backlog.restore(entry)
                    self._taker.peeked = entry
                    return found[0]
        return None

    def waiting(self) -> list[tuple[str, Packet]]:
        """Every packet that `claim` would give, with its file's name, in order. All are left in place."""
        return [(name, packet) for name, packet in self._examined() if not is_only_for_a_waiter(packet)]

    def drop_unawaited(self) -> None:
        """Removes the replies to steps that nobody waits for, as `claim` would. Other mail stays."""
        for name, packet in self._examined(only_replies=True):
            if is_only_for_a_waiter(packet) and (claim := self.claim_file(name)):
                claim.finish()

    def _examined(self, *, only_replies: bool = False) -> list[tuple[str, Packet]]:
        inbox = self._inbox
        with inbox.turn:
            inbox.look()
            visit = inbox.visit
            entries = sorted(iter(inbox.backlog.pop, None))
            found = []
            for entry in entries:
                if not visit or self._taker.leaves_to_its_asker(visit, entry, entry.stem.answers):
                    continue
                if only_replies and not entry.stem.answers:
                    inbox.backlog.restore(entry)
                elif sound := self._taker.examine(visit, entry):
                    found.append((entry, sound[0]))
            for entry, _ in found:
                inbox.backlog.restore(entry)
        return [(entry.name, packet) for entry, packet in found]

    def preview(self, name: str) -> Packet | None:
        """The packet in one file, if it is sound and ours. Lists nothing, and changes nothing."""
        with suppress(FileNotFoundError, PacketError), self._place.open() as folder:
            file = PacketFile(folder.read(name, self._limits)[0], self._limits)
            return file.packet if self._policy.admits(file) else None
        return None

    def claim_file(self, name: str) -> Claim | None:
        """Claims one of the files that `waiting` named, if it is still there."""
        with self._inbox.turn:
            entry, visit = self._inbox.backlog.known.get(name), self._inbox.visit
            return self._taker.take(visit, entry) if entry and visit else None

    def reclaim(self, released: Claim) -> Claim | None:
        """Claims a packet again, unless another reader has had it since."""
        return self.seek_file(released.stem.file)

    def seek_file(self, name: str) -> Claim | None:
        """As `claim_file`, for a file that may have been put back since the inbox was last looked at."""
        inbox = self._inbox
        with inbox.turn:
            inbox.look()
            if visit := inbox.visit:
                inbox.backlog.notice(lambda: visit.folder, name, None)
            return self.claim_file(name)

    def expect(self, packet_id: str, *, resent: bool = False) -> Expectation:
        """Keeps replies to `packet_id` from every other reader. Enter it before sending that packet.

        `resent` says that the id may have been sent before, so that its reply may be waiting already.
        """
        return Expectation(self._taker, packet_id, resent)

    def attend(self) -> tuple[Watcher[None], float]:
        """For an event loop: see `InboxView.attend`."""
        with self._inbox.turn:
            return self._inbox.attend()

    def may_have_mail(self) -> bool:
        return bool(self._inbox.backlog.queue.size and self._inbox.visit)

    def wake(self) -> None:
        """Makes waiting calls check their `stop`. Safe from any thread and from a signal handler."""
        self._inbox.wake()

    def close(self) -> None:
        """Ends waiting calls and lets go of the inbox. The reader can be used again."""
        with self._inbox.turn:
            self._inbox.closings += 1
            for holder in list(self.on_close):
                holder.close()
            self._announced = False
            self._inbox.close()


_readers: weakref.WeakSet[Reader] = weakref.WeakSet()


def _start_afresh_after_fork() -> None:
    """The parent keeps its watcher and its claims, and one of its threads may have held the turn."""
    for reader in _readers:
        reader._start()


os.register_at_fork(after_in_child=_start_afresh_after_fork)
