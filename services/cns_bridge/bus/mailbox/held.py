"""A packet in a reader's hands, and the ways to let go of it."""

import logging
from collections.abc import Callable
from contextlib import suppress

from cns_bridge._native import reaper
from cns_bridge.bus.mailbox import claims, timetable
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.mailbox.policy import Policy
from cns_bridge.bus.mailbox.view import InboxView, Visit
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet

log = logging.getLogger(__name__)


class Claim:
    """A packet that only its holder has. End it with `finish`, `release`, `retry` or `fail`, once."""

    __slots__ = ("_ended", "_inbox", "_name", "_policy", "_visit", "kept", "packet", "stem")

    def __init__(
        self, inbox: InboxView, visit: Visit, policy: Policy, name: str, stem: Stem, packet: Packet
    ) -> None:
        self._inbox, self._visit, self._policy, self._name = inbox, visit, policy, name
        self.stem, self.packet = stem, packet
        self.kept = self._ended = False

    @property
    def name(self) -> str:
        """Of its file in the inbox."""
        return self._name

    @property
    def first_seen(self) -> float | None:
        """When its age began, by the wall clock as it is set now. None if it waited through an outage.

        That is when the transport first saw it, less any age that the bus says it came with.
        """
        said = envelope.of(self.packet.body.data)
        seen, before = self.stem.first_seen, said.get("age")
        if seen is None or said.get("untimed"):
            return None
        return self._policy.clock.earliest(seen) - (max(before, 0) if isinstance(before, int | float) else 0)

    @property
    def expires(self) -> float:
        """When its ttl ends, by the wall clock as it is set now. Infinity if it has none."""
        if "ttl" not in envelope.of(self.packet.body.data):
            return float("inf")
        return self.stem.deadline - self._policy.clock.ahead()

    @property
    def attempt(self) -> int:
        """From 1. Each `retry` adds one, and a `release` or a reader's death adds none."""
        return self.stem.failures + 1

    @property
    def is_cancelled(self) -> bool:
        """Whether its job has been cancelled since it was claimed. Ending the claim then only removes it."""
        with suppress(OSError):
            return self._visit.folder.status(claims.as_cancelled(self._name)) is not None
        return False

    def forgive_deaths(self) -> None:
        """For a holder that is getting on with it: readers died, but not of this packet."""
        with self._inbox.turn, suppress(OSError):  # it may just have been cancelled
            if self.stem.deaths and not self._ended:
                stem = self.stem.but(deaths=0)
                self._visit.folder.rename(self._name, name := self._visit.claim_name(stem))
                self._visit.held.add(name)
                self._visit.held.discard(self._name)
                self.stem, self._name = stem, name

    def keep(self) -> None:
        """Tells the service loop that the holder will end this claim later, by itself."""
        self.kept = True

    def finish(self) -> None:
        if not self._name:  # it was taken for good
            return
        if self._inbox.evented:
            self._end(reaper.remove, self._visit.folder, self._name)
        else:
            self._end(self._visit.folder.remove, self._name)

    def release(self) -> None:
        """Puts it back for any reader."""
        with self._inbox.turn:  # or another thread could claim it, under the same name, before this ends
            self._end(self._visit.folder.rename, self._name, self.stem.file)

    def retry(self, after: float | None = None) -> None:
        """Puts it back as the next attempt, hidden for `after` seconds; by default, for a growing pause."""
        pause = timetable.pause_after(self.attempt) if after is None else after
        if not 0 <= pause <= envelope.LONGEST_SPAN:
            raise ValueError(f"after must be seconds from 0 up to ten years, not {after!r}")
        waiting = timetable.Timed.at(self._policy.clock.now() + pause, self.stem.after_failure())
        with self._inbox.turn:
            self._end(self._visit.folder.rename, self._name, waiting.name)
            self._inbox.scan_within(pause)

    def fail(self, reason: str) -> None:
        """Makes it a dead letter. While that cannot be done it stays claimed, so it is not handled again."""
        self._end(self._bury, reason)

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

    def _bury(self, reason: str) -> None:
        if self.is_cancelled:
            raise FileNotFoundError(self._name)
        try:
            self._policy.bury(self._visit.folder, self._name, self.packet, reason)
        except OSError as error:
            log.warning("cannot make packet %r a dead letter yet: %s", self.packet.header.packet_id, error)
            self._visit.unburied[self._name] = self.packet, reason

    def _remove_if_cancelled(self) -> bool:
        with suppress(OSError):
            return self._visit.folder.remove(claims.as_cancelled(self._name))
        return False

    def _end(self, action: Callable[..., object], *arguments: object) -> None:
        if not self._ended and self._name in self._visit.held:
            self._ended = True
            try:
                if action(*arguments) is False:  # there was no such file to remove
                    self._remove_if_cancelled()
            except OSError as error:
                if not self._remove_if_cancelled():
                    log.warning("packet %r will be offered again: %s", self.packet.header.packet_id, error)
            finally:
                self._visit.held.discard(self._name)
