"""Takes packets from an inbox, one reader at a time, verified first and most urgent first.

A file is read and checked before it is claimed, so mail for another agent is never touched. Claiming is
a rename; the file is removed only when its claim is finished. One reader may serve many threads.
"""

import logging
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Self

from cns_bridge.bus import claims, filenames, filesystems
from cns_bridge.bus.backlog import SETTLE_SECONDS
from cns_bridge.bus.dead import DeadLetter, DeadLetters
from cns_bridge.bus.fairqueue import Entry
from cns_bridge.bus.folder import Place, fingerprint
from cns_bridge.bus.inbox import Inbox, Visit
from cns_bridge.bus.locks import agent_sign, reply_sign
from cns_bridge.errors import HomeError, MalformedError, PacketError
from cns_bridge.protocol.bounce import salvage_header
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Header, Packet, PacketFile

log = logging.getLogger(__name__)

_RETRY_READ, _RETRY_AWAITED = 0.5, 0.1


@dataclass(frozen=True)
class Policy:
    """Whose mail a reader takes, and what it does with the bad.

    `secrets` gives the keys that may have signed a packet, or None if it need not be signed. Without
    `dead`, a bad file is passed over and a failed packet is dropped. `on_dead` hears of each verified
    packet that becomes a dead letter.
    """

    wants: Callable[[Header], bool]
    secrets: Callable[[Header], Iterable[str] | None] = lambda header: None
    agent: str | None = None
    dead: DeadLetters | None = None
    on_dead: Callable[[Packet, DeadLetter], None] | None = None


class Claim:
    """A packet that only its holder has. End it with `finish`, `release` or `fail`; later calls do nothing."""

    __slots__ = ("_name", "_reader", "_visit", "kept", "packet", "stem")

    def __init__(self, reader: "Reader", visit: Visit, name: str, stem: str, packet: Packet) -> None:
        self._reader, self._visit, self._name, self.stem, self.packet = reader, visit, name, stem, packet
        self.kept = False

    @property
    def first_seen(self) -> float | None:
        """When the transport first saw it, in epoch seconds. None if it waited through an outage."""
        return filenames.first_seen(self.stem)

    def keep(self) -> None:
        """Tells the service loop that the holder will end this claim later, by itself."""
        self.kept = True

    def finish(self) -> None:
        self._end(lambda: self._visit.folder.remove(self._name))

    def release(self) -> None:
        """Puts it back for any reader."""
        self._end(lambda: self._visit.folder.rename(self._name, self.stem + self._reader.extension))

    def fail(self, reason: str) -> None:
        """Makes it a dead letter."""
        self._end(lambda: self._reader.bury(self._visit, self._name, self.packet, reason))

    def __enter__(self) -> Packet:
        return self.packet

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Finishes; or fails with the error; or, if the program is being stopped, releases."""
        if error is None:
            self.finish()
        elif isinstance(error, Exception):
            self.fail(f"the handler raised {type(error).__name__}: {error}")
        else:
            self.release()

    def _end(self, action: Callable[[], object]) -> None:
        if self._name in self._visit.held:
            try:
                action()
            except OSError as error:
                log.warning("packet %s will be offered again: %s", self.packet.header.packet_id, error)
            finally:
                self._visit.held.discard(self._name)


class Reader:
    def __init__(
        self, place: Place, policy: Policy, limits: Limits, extension: str = filenames.EXTENSION
    ) -> None:
        self._place, self._policy, self._limits, self.extension = place, policy, limits, extension
        self._start()
        _readers.add(self)

    def _start(self) -> None:
        self._inbox = Inbox(self._place, self.extension, self._limits, self._tidy_claims)
        self._announced = False
        self._interruptions = 0

    def announce(self) -> None:
        """Shows the agent as online until `close`."""
        with self._inbox.turn:
            if self._policy.agent and not self._announced:
                self._announced = True
                self._inbox.show(agent_sign(self._policy.agent))

    def claim(self, timeout: float | None = 0, stop: Callable[[], bool] | None = None) -> Claim | None:
        """The next packet, or None after `timeout` seconds (None: no limit), or on `wake` once `stop()` holds."""
        if not self._announced:
            self.announce()
        return self._wait_for(self._take_next, timeout, stop)

    def drain(self) -> Iterator[Packet]:
        """Yields what waits, finishing each packet when the caller moves past it or leaves the loop."""
        while claim := self.claim():
            try:
                yield claim.packet
            finally:
                claim.finish()

    def peek(self) -> Packet | None:
        """What `claim` would give, left in place."""
        inbox = self._inbox
        with inbox.turn:
            inbox.look()
            while (visit := inbox.visit) and (entry := inbox.backlog.pop()):
                if found := self._examine(visit, entry):
                    inbox.backlog.restore(entry)
                    return found[0]
        return None

    def waiting(self) -> list[tuple[str, Packet]]:
        """Every packet that `claim` would give, with its file's name, in order. All are left in place."""
        inbox = self._inbox
        with inbox.turn:
            inbox.look()
            visit = inbox.visit
            entries = sorted(iter(inbox.backlog.pop, None))
            found = [
                (entry, found[0]) for entry in entries if visit and (found := self._examine(visit, entry))
            ]
            for entry, _ in found:
                inbox.backlog.restore(entry)
        return [(entry.name, packet) for entry, packet in found]

    def claim_file(self, name: str) -> Claim | None:
        """Claims one of the files that `waiting` named, if it is still there."""
        with self._inbox.turn:
            entry, visit = self._inbox.backlog.known.get(name), self._inbox.visit
            return self._take(visit, entry) if entry and visit else None

    def expect(self, packet_id: str) -> "Expectation":
        """Keeps replies to `packet_id` from every other reader. Call it before sending that packet."""
        return Expectation(self, packet_id)

    def wake(self) -> None:
        """Makes waiting calls check their `stop`. Safe from any thread and from a signal handler."""
        self._inbox.wake()

    def close(self) -> None:
        """Ends waiting calls and lets go of the inbox. The reader can be used again."""
        with self._inbox.turn:
            self._interruptions += 1
            self._announced = False
            self._inbox.close()

    def _wait_for(
        self, take: Callable[[], Claim | None], timeout: float | None, stop: Callable[[], bool] | None
    ) -> Claim | None:
        inbox = self._inbox
        deadline = inf if timeout is None else time.monotonic() + timeout
        with inbox.turn:
            interruptions = self._interruptions
            if inbox.backlog.queue.size or (timeout is not None and timeout <= 0):
                inbox.look()  # something more urgent may have come
            while interruptions == self._interruptions and not (stop and stop()):
                if claim := take():
                    return claim
                remaining = deadline - time.monotonic()
                if remaining <= 0:
                    break
                inbox.wait(remaining)
        return None

    def _take_next(self) -> Claim | None:
        backlog = self._inbox.backlog
        while (visit := self._inbox.visit) and (entry := backlog.pop()):
            reply_tag = filenames.reply_tag_of(entry.stem)
            if reply_tag and (reply_tag in backlog.diverted or visit.signs.is_shown(reply_sign(reply_tag))):
                backlog.retry(entry, _RETRY_AWAITED)
            elif claim := self._take(visit, entry):
                return claim
        return None

    def _take(
        self, visit: Visit, entry: Entry, accept: Callable[[Packet], bool] | None = None
    ) -> Claim | None:
        backlog = self._inbox.backlog
        found = self._examine(visit, entry)
        if found is None:
            return None
        packet, status = found
        if accept and not accept(packet):
            backlog.retry(entry, _RETRY_AWAITED)
            return None
        stem = entry.stem if entry.ours else filenames.made_unique(entry.stem)
        name = f"{visit.claim_prefix}{stem}.claim"
        try:
            visit.folder.rename(entry.name, name)
            # Another program may reuse a name, so check that the file claimed is the one that was read.
            if (
                not entry.ours
                and (now := visit.folder.status(name))
                and fingerprint(now) != fingerprint(status)
            ):
                visit.folder.rename(name, stem + self.extension)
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
        return Claim(self, visit, name, stem, packet)

    def _examine(self, visit: Visit, entry: Entry) -> tuple[Packet, os.stat_result] | None:
        """The packet, if it is sound and ours. Otherwise the entry is dealt with here."""
        backlog, policy = self._inbox.backlog, self._policy
        data, status = b"", None
        try:
            try:
                data, status = visit.folder.read(entry.name, self._limits)
                file = PacketFile(data, self._limits)
                header = file.packet.header
                if not policy.wants(header):
                    backlog.pass_over(entry, None if entry.ours else status)
                    return None
                if (secrets := policy.secrets(header)) is not None:
                    file.verify(secrets)
                return file.packet, status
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

    def _refuse(
        self, visit: Visit, entry: Entry, data: bytes, status: os.stat_result | None, error: PacketError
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

    def _has_settled(self, entry: Entry, status: os.stat_result) -> bool:
        # A short-lived reader cannot watch for two seconds, but a local file's change time is on our clock.
        if time.time() - status.st_ctime >= SETTLE_SECONDS and filesystems.is_local(self._place.path):
            return True
        return self._inbox.backlog.has_settled(entry, status)

    def bury(self, visit: Visit, name: str, packet: Packet, reason: str) -> None:
        policy = self._policy
        if policy.dead is None:
            visit.folder.remove(name)
            return
        letter = DeadLetter.new(packet.header, policy.agent or "", reason, "inbox", name)
        policy.dead.bury(letter, visit.folder, name)
        if policy.on_dead:
            policy.on_dead(packet, letter)

    def _tidy_claims(self, visit: Visit, found: list[claims.ClaimName]) -> bool:
        others = [claim for claim in found if claim.reader != visit.token]
        count = claims.return_dead_claims(
            visit.folder, visit.signs, others, self.extension, lambda name: self._give_up(visit, name)
        )
        for claim in found:
            if claim.reader == visit.token and claim.name not in visit.held:  # an error left it behind
                with suppress(FileNotFoundError):
                    visit.folder.rename(claim.name, claim.stem + self.extension)
                    count += 1
        return count > 0

    def _give_up(self, visit: Visit, name: str) -> bool:
        try:
            file = PacketFile(visit.folder.read(name, self._limits)[0], self._limits)
            if not self._policy.wants(file.packet.header) or self._policy.dead is None:
                return False
            if (secrets := self._policy.secrets(file.packet.header)) is not None:
                file.verify(secrets)
        except PacketError:
            return False
        self.bury(visit, name, file.packet, claims.DEATHS_REASON)
        return True


class Expectation:
    """The replies to one packet, kept for the one who sent it until the block ends."""

    def __init__(self, reader: Reader, packet_id: str) -> None:
        self._reader, self._inbox, self._id = reader, reader._inbox, packet_id
        self._tag = filenames.tag(packet_id)
        self._arrived: list[Entry] = []

    def __enter__(self) -> Self:
        with self._inbox.turn:
            self._arrived = self._inbox.backlog.diverted.setdefault(self._tag, self._arrived)
            self._inbox.show(reply_sign(self._tag))
            self._inbox.expect_mail()
        return self

    def __exit__(self, *error: object) -> None:
        with self._inbox.turn:
            self._inbox.hide(reply_sign(self._tag))
            if not self._inbox.shows(reply_sign(self._tag)):
                self._inbox.backlog.diverted.pop(self._tag, None)
                for entry in self._arrived:
                    self._inbox.backlog.restore(entry)
                    self._inbox.wake()

    def claim(self, accept: Callable[[Packet], bool], timeout: float | None) -> Claim | None:
        """The next reply that `accept` takes. Any other becomes ordinary mail when the block ends."""

        def take() -> Claim | None:
            while self._arrived and (visit := self._inbox.visit):
                self._arrived.sort()
                entry = self._arrived.pop(0)
                if claim := self._reader._take(visit, entry, is_reply):
                    return claim
            return None

        def is_reply(packet: Packet) -> bool:
            return packet.header.correlation_id == self._id and accept(packet)

        return self._reader._wait_for(take, timeout, None)


_readers: weakref.WeakSet[Reader] = weakref.WeakSet()


def _let_go_after_fork() -> None:
    """A forked child shares its parent's locks, and would keep a dead parent's claims alive."""
    for reader in _readers:
        if visit := reader._inbox.visit:
            visit.held.clear()
            visit.folder.close()
        reader._start()


os.register_at_fork(after_in_child=_let_go_after_fork)
