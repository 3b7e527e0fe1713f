"""Takes packets from an inbox, one reader at a time, verified first and most urgent first.

A file is read and checked before it is claimed, so mail for another agent is never touched. Claiming is
a rename; the file is removed only when its claim is finished. One reader may serve many threads.
"""

import logging
import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from math import inf
from typing import Protocol

from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import DeadLetter
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Place, Status, fingerprint
from cns_bridge.bus.fs.locks import agent_sign, reply_sign
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.mailbox import claims, filenames
from cns_bridge.bus.mailbox.backlog import SETTLE_SECONDS
from cns_bridge.bus.mailbox.expectation import Expectation
from cns_bridge.bus.mailbox.held import Claim
from cns_bridge.bus.mailbox.inbox import Inbox, Visit
from cns_bridge.bus.mailbox.loops import Loop, Unsettled
from cns_bridge.bus.mailbox.policy import Policy
from cns_bridge.contracts.bounce import salvage_header
from cns_bridge.errors import HomeError, MalformedError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import PLAIN, Packet, PacketFile

__all__ = ["Claim", "Policy", "Reader"]

log = logging.getLogger(__name__)

_RETRY_READ, _RETRY_AWAITED = 0.5, 0.1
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
        self._inbox = Inbox(self._place, self._limits, self._tidy_claims, self._policy.clock)
        self._announced = False
        self.spell = 0  # counts the calls of `close`
        self._peeked: Entry | None = None

    def take_limits(self, limits: Limits) -> None:
        self._limits = limits

    def announce(self) -> None:
        """Shows the agent as online until `close`."""
        with self._inbox.turn:
            if self._policy.agent and not self._announced:
                self._announced = True
                self._inbox.show(agent_sign(self._policy.agent))
                if self._policy.on_online:
                    self._policy.on_online(self)

    def receive(self, timeout: float | None = 0) -> Packet | None:
        """As `claim`, and finishes at once."""
        if not self._announced:
            self.announce()
        if claim := self.wait_for(partial(self._take_next, True), timeout, None):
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
                if not (stop and stop()) and (claim := self._take_next()):
                    return claim
        return self.wait_for(self._take_next, timeout, stop)

    def drain(self) -> Iterator[Packet]:
        """Yields what waits. A packet is removed only when the loop asks for the next."""
        held = Unsettled(self)
        return Loop(held, self.claim, held.lend)

    def peek(self) -> Packet | None:
        """What `claim` would give, left in place."""
        inbox = self._inbox
        with inbox.turn:
            inbox.look()
            peeked = self._peeked
            while (visit := inbox.visit) and (entry := self._next_entry(visit)):
                if found := self._examine(visit, entry):
                    if entry is not peeked:
                        inbox.backlog.restore(entry)
                    self._peeked = entry
                    return found[0]
        return None

    def waiting(self) -> list[tuple[str, Packet]]:
        """Every packet that `claim` would give, with its file's name, in order. All are left in place."""
        inbox = self._inbox
        with inbox.turn:
            inbox.look()
            visit = inbox.visit
            entries = sorted(iter(inbox.backlog.pop, None))
            found = []
            for entry in entries:
                if (
                    visit
                    and not self._leaves_to_its_asker(visit, entry)
                    and (sound := self._examine(visit, entry))
                ):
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
            return self.take(visit, entry) if entry and visit else None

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
        return Expectation(self, self._inbox, packet_id, resent)

    def attend(self) -> tuple[Watcher[None], float]:
        """For an event loop: see `Inbox.attend`."""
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
            self.spell += 1
            for holder in list(self.on_close):
                holder.close()
            self._announced = False
            self._inbox.close()

    def wait_for(
        self, take: Callable[[], Claim | None], timeout: float | None, stop: Callable[[], bool] | None
    ) -> Claim | None:
        """Calls `take`, holding the inbox's turn, whenever something may have arrived."""
        inbox = self._inbox
        deadline = inf if timeout is None else time.monotonic() + timeout
        with inbox.turn:
            spell = self.spell
            if inbox.backlog.queue.size or (timeout is not None and timeout <= 0):
                inbox.look()  # something more urgent may have come
            while spell == self.spell and not (stop and stop()):
                if claim := take():
                    return claim
                remaining = deadline - time.monotonic()
                if remaining <= 0:
                    break
                inbox.wait(remaining)
        return None

    def _take_next(self, for_good: bool = False) -> Claim | None:
        while (visit := self._inbox.visit) and (entry := self._next_entry(visit)):
            if claim := self.take(visit, entry, None, for_good):
                return claim
        return None

    def _next_entry(self, visit: Visit) -> Entry | None:
        backlog = self._inbox.backlog
        while entry := (self._peeked and self._still_first()) or backlog.pop():
            if not self._leaves_to_its_asker(visit, entry):
                return entry
        return None

    def _leaves_to_its_asker(self, visit: Visit, entry: Entry) -> bool:
        """A reply that an `ask` waits for is looked at again later."""
        reply_tag = entry.stem.answers
        if not (reply_tag and self._is_awaited(visit, reply_tag)):
            return False
        self._inbox.backlog.retry(entry, _RETRY_AWAITED)
        return True

    def _still_first(self) -> Entry | None:
        """What `peek` showed. It went back into the queue, where it may have lost its turn to another sender."""
        entry, self._peeked = self._peeked, None
        backlog = self._inbox.backlog
        if entry is None or backlog.known.get(entry.name) is not entry:
            return None
        return None if backlog.queue.size and backlog.queue.urgency() < entry.stem.urgency else entry

    def _is_awaited(self, visit: Visit, reply_tag: str) -> bool:
        return reply_tag in self._inbox.backlog.diverted or visit.signs.is_shown(reply_sign(reply_tag))

    def take(
        self,
        visit: Visit,
        entry: Entry,
        accept: Callable[[Packet], bool] | None = None,
        for_good: bool = False,
    ) -> Claim | None:
        """Claims the entry if it is sound, ours and accepted. For the `take` of `wait_for`.

        `for_good` says that the caller will finish it at once. On a local disk, removing the file is then claim enough.
        """
        backlog, stem, policy = self._inbox.backlog, entry.stem, self._policy
        # The ordinary case: a name of ours, with no life and no deaths.
        if entry.ours and stem.ttl is None and not stem.deaths and not policy.thread:
            name = "" if for_good and self._inbox.evented else f"{visit.claim_prefix}{stem}.claim"
            if plain := PLAIN.take(visit.folder, entry.name, name or None, policy, self._limits, accept):
                backlog.forget(entry.name)
                if name:
                    visit.held.add(name)
                return Claim(self._inbox, visit, policy, name, stem, plain)
        found = self._examine(visit, entry)
        if found is None:
            return None
        packet, status = found
        if accept:
            leave = not accept(packet)
        else:  # another program's file may not have shown what it answers when it was queued
            answers = None if entry.ours else packet.header.correlation_id
            leave = bool(answers and self._is_awaited(visit, filenames.tag(answers)))
        if leave:
            backlog.retry(entry, _RETRY_AWAITED)
            return None
        stem = entry.stem if entry.ours else entry.stem.made_unique()
        name = f"{visit.claim_prefix}{stem}.claim"
        try:
            visit.folder.rename(entry.name, name)
            # Another program may reuse a name, so check that the file claimed is the one that was read.
            if (
                not entry.ours
                and (now := visit.folder.status(name))
                and fingerprint(now) != fingerprint(status)
            ):
                visit.folder.rename(name, stem.file)
                raise FileNotFoundError
        except FileNotFoundError:
            backlog.forget(entry.name)
            return None
        except OSError as error:
            log.warning("cannot claim %r yet: %s", entry.name, error)
            backlog.retry(entry, _RETRY_READ)
            return None
        backlog.forget(entry.name)
        visit.held.add(name)
        claim = Claim(self._inbox, visit, self._policy, name, stem, packet)
        # Whoever found the last death may have been another agent's reader, which could only put it back.
        if self._policy.dead and stem.deaths >= claims.MAX_DEATHS:
            claim.fail(claims.DEATHS_REASON)
            return None
        return claim

    def _examine(self, visit: Visit, entry: Entry) -> tuple[Packet, Status] | None:
        """The packet, if it is sound and ours. Otherwise the entry is dealt with here."""
        backlog = self._inbox.backlog
        data, status = b"", None
        try:
            try:
                data, status = visit.folder.read(entry.name, self._limits)
                file = PacketFile(data, self._limits)
                if self._policy.admits(file):
                    if entry.stem.ttl is not None and self._has_expired(visit, entry, file.packet, status):
                        backlog.pass_over(entry, status)  # the transport takes it, and tells its sender
                        return None
                    return file.packet, status
                backlog.pass_over(entry, None if entry.ours else status)
            except PacketError as error:
                self._refuse(visit, entry, data, status, error)
        except FileNotFoundError:
            backlog.forget(entry.name)
        except HomeError:
            backlog.restore(entry)
            raise
        except (OSError, PacketError) as error:
            log.warning("cannot read %r yet: %s", entry.name, error)
            backlog.retry(entry, _RETRY_READ)
        return None

    def _has_expired(self, visit: Visit, entry: Entry, packet: Packet, status: Status) -> bool:
        if not (entry.ours and "ttl" in envelope.of(packet.body.data)):
            return False
        if (now := self._policy.clock.setting().now()) is None:
            # The services' clock is out of sight and ours may be wrong, so the filesystem times the wait.
            now = entry.stem.stamp / 1e9 + visit.folder.now() - status.st_mtime_ns / 1e9
        return now >= entry.stem.deadline

    def _refuse(
        self, visit: Visit, entry: Entry, data: bytes, status: Status | None, error: PacketError
    ) -> None:
        backlog, policy = self._inbox.backlog, self._policy
        header = salvage_header(data)
        if policy.dead is None or (header and not policy.wants(header)):
            backlog.pass_over(entry, status)
        elif status and visit.folder.read(entry.name, self._limits)[0] != data:
            backlog.restore(entry)  # it is being written, or was re-signed under a new key
        elif not (status and isinstance(error, MalformedError)) or self._has_settled(entry, status):
            log.warning("refusing %r: %s", entry.name, error)
            letter = DeadLetter.new(header, policy.agent or "", str(error), "inbox", entry.name)
            policy.dead.bury(letter, visit.folder, entry.name)
            backlog.forget(entry.name)

    def _has_settled(self, entry: Entry, status: Status) -> bool:
        # A short-lived reader cannot watch for two seconds, but a local file's change time is on our clock.
        if time.time() - status.st_ctime >= SETTLE_SECONDS and filesystems.is_local(self._place.path):
            return True
        return self._inbox.backlog.has_settled(entry, status)

    def _tidy_claims(self, visit: Visit, found: list[claims.ClaimName]) -> bool:
        others = [claim for claim in found if claim.reader != visit.token]
        count = claims.return_dead_claims(
            visit.folder,
            visit.signs,
            others,
            partial(self._give_up, visit),
            self._policy.shared,
        )
        for claim in found:
            if claim.reader != visit.token or claim.name in visit.held:
                continue
            if claim.name in visit.unburied:
                with suppress(OSError):  # logged the first time
                    self._policy.bury(visit.folder, claim.name, *visit.unburied[claim.name])
                    del visit.unburied[claim.name]
            else:  # an error left it behind
                with suppress(FileNotFoundError):
                    visit.folder.rename(claim.name, claim.stem.file)
                    count += 1
        return count > 0

    def _give_up(self, visit: Visit, name: str) -> bool:
        try:
            file = PacketFile(visit.folder.read(name, self._limits)[0], self._limits)
            if self._policy.dead is None or not self._policy.admits(file):
                return False
        except PacketError:
            return False
        self._policy.bury(visit.folder, name, file.packet, claims.DEATHS_REASON)
        return True


_readers: weakref.WeakSet[Reader] = weakref.WeakSet()


def _start_afresh_after_fork() -> None:
    """The parent keeps its watcher and its claims, and one of its threads may have held the turn."""
    for reader in _readers:
        reader._start()


os.register_at_fork(after_in_child=_start_afresh_after_fork)
