"""Reads, checks and claims an inbox's files for one reader, and deals with those that it cannot hand over.

A file is read and checked before it is claimed, so mail for another agent is never touched. Claiming is
a rename; the file is removed only when its claim is finished.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.dead.letters import DeadLetter
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Place, Status, fingerprint
from cns_bridge.bus.fs.locks import reply_lock
from cns_bridge.bus.mailbox import claims, filenames
from cns_bridge.bus.mailbox.backlog import SETTLE_SECONDS
from cns_bridge.bus.mailbox.held import Claim
from cns_bridge.bus.mailbox.policy import Policy
from cns_bridge.bus.mailbox.view import InboxView, Visit
from cns_bridge.contracts.bounce import salvage_header
from cns_bridge.contracts.jobs import is_only_for_a_waiter
from cns_bridge.errors import HomeError, MalformedError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import PLAIN, Packet, PacketFile

log = logging.getLogger(__name__)

_RETRY_READ, _RETRY_AWAITED = 0.5, 0.1


class Taker:
    """Hold the inbox's turn around every call."""

    def __init__(self, place: Place, policy: Policy, limits: Limits) -> None:
        self._place, self._policy, self.limits = place, policy, limits
        self.inbox = InboxView(place, limits, self._tidy_claims, policy.clock)
        self.peeked: Entry | None = None

    def take_next(self, for_good: bool = False) -> Claim | None:
        while (visit := self.inbox.visit) and (entry := self.next_entry(visit)):
            if claim := self.take(visit, entry, None, for_good):
                if not (entry.stem.answers and is_only_for_a_waiter(claim.packet)):
                    return claim
                claim.finish()
        return None

    def next_entry(self, visit: Visit) -> Entry | None:
        while entry := (self.peeked and self._still_first()) or self.inbox.backlog.pop():
            if not (entry.stem.answers and self.leaves_to_its_asker(visit, entry, entry.stem.answers)):
                return entry
        return None

    def leaves_to_its_asker(self, visit: Visit, entry: Entry, reply_tag: str | None) -> bool:
        """A reply that an `ask` waits for is looked at again later."""
        backlog = self.inbox.backlog
        if reply_tag and (reply_tag in backlog.diverted or visit.locks.is_held(reply_lock(reply_tag))):
            backlog.retry(entry, _RETRY_AWAITED)
            return True
        return False

    def take(
        self,
        visit: Visit,
        entry: Entry,
        accept: Callable[[Packet], bool] | None = None,
        for_good: bool = False,
    ) -> Claim | None:
        """Claims the entry if it is sound, ours and accepted.

        `for_good` says that the caller will finish it at once. On a local disk, removing the file is then enough.
        """
        inbox, stem, policy = self.inbox, entry.stem, self._policy
        is_alive = stem.ttl is None or self._surely_before(stem.deadline)
        if entry.ours and is_alive and not stem.deaths and not policy.thread:
            name = None if for_good and inbox.evented else visit.claim_name(stem)
            if packet := PLAIN.take(visit.folder, entry.name, name, policy, self.limits, accept):
                inbox.backlog.forget(entry.name)
                if name:
                    visit.held.add(name)
                return Claim(inbox, visit, policy, name or "", stem, packet)
        return self._take_any(visit, entry, accept)

    def _take_any(self, visit: Visit, entry: Entry, accept: Callable[[Packet], bool] | None) -> Claim | None:
        """As `take`, for a file that is not plain, or that has something amiss."""
        if not (found := self.examine(visit, entry)):
            return None
        packet, status = found
        if accept and not accept(packet):
            self.inbox.backlog.retry(entry, _RETRY_AWAITED)
            return None
        # Another program's name does not show what its packet answers.
        answers = None if accept or entry.ours else packet.header.correlation_id
        if answers and self.leaves_to_its_asker(visit, entry, filenames.tag(answers)):
            return None
        claim = self._claim(visit, entry, packet, status)
        # Whoever found the last death may have been another agent's reader, which could only put it back.
        if claim and self._policy.dead and claim.stem.deaths >= claims.MAX_DEATHS:
            claim.fail(claims.DEATHS_REASON)
            return None
        return claim

    def _claim(self, visit: Visit, entry: Entry, packet: Packet, status: Status) -> Claim | None:
        backlog = self.inbox.backlog
        stem = entry.stem if entry.ours else entry.stem.made_unique()
        name = visit.claim_name(stem)
        try:
            visit.folder.rename(entry.name, name)
            # Another program may reuse a name, so check that the file claimed is the one that was read.
            claimed = None if entry.ours else visit.folder.status(name)
            if claimed and fingerprint(claimed) != fingerprint(status):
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
        return Claim(self.inbox, visit, self._policy, name, stem, packet)

    def _still_first(self) -> Entry | None:
        """What was peeked at. It went back into the queue, where it may have lost its turn to another sender."""
        entry, self.peeked = self.peeked, None
        backlog = self.inbox.backlog
        if entry is None or backlog.known.get(entry.name) is not entry:
            return None
        return None if backlog.queue.size and backlog.queue.urgency() < entry.stem.urgency else entry

    def _surely_before(self, deadline: float) -> bool:
        """False too while the bus's clock is out of sight."""
        now = self._policy.clock.setting().now()
        return now is not None and now < deadline

    def examine(self, visit: Visit, entry: Entry) -> tuple[Packet, Status] | None:
        """The packet, if it is sound and ours. Otherwise the entry is dealt with here."""
        backlog = self.inbox.backlog
        data, status = b"", None
        try:
            try:
                data, status = visit.folder.read(entry.name, self.limits)
                file = PacketFile(data, self.limits)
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
        backlog, policy = self.inbox.backlog, self._policy
        header = salvage_header(data)
        if policy.dead is None or (header and not policy.wants(header)):
            backlog.pass_over(entry, status)
        elif status and visit.folder.read(entry.name, self.limits)[0] != data:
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
        return self.inbox.backlog.has_settled(entry, status)

    def _tidy_claims(self, visit: Visit, found: list[claims.ClaimName]) -> bool:
        others = [claim for claim in found if claim.reader != visit.token]
        count = claims.return_dead_claims(
            visit.folder,
            visit.locks,
            others,
            partial(self._give_up, visit),
            self._policy.shared,
        )
        for claim in found:
            if claim.reader != visit.token or claim.name in visit.held:
                continue
            if claim.name.endswith(claims.CANCELLED):
                if visit.claim_name(claim.stem) not in visit.held:
                    visit.folder.remove(claim.name)
            elif claim.name in visit.unburied:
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
            file = PacketFile(visit.folder.read(name, self.limits)[0], self.limits)
            if self._policy.dead is None or not self._policy.admits(file):
                return False
        except PacketError:
            return False
        self._policy.bury(visit.folder, name, file.packet, claims.DEATHS_REASON)
        return True
