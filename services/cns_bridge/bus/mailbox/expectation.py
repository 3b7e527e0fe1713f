"""The replies to one packet, kept from every other reader while its sender waits.

The waiting reader sets them aside as they arrive. Other readers on the host see its sign, and pass them by.
"""

from collections.abc import Callable
from typing import Self

from cns_bridge._native.fairqueue import Entry
from cns_bridge.bus.fs.locks import reply_lock
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.held import Claim
from cns_bridge.bus.mailbox.taker import Taker
from cns_bridge.protocol.packet import Packet


class Expectation:
    """For `with`. Whatever was not claimed becomes ordinary mail when the block ends."""

    def __init__(self, taker: Taker, packet_id: str, resent: bool) -> None:
        self._taker, self._inbox = taker, taker.inbox
        self._id, self._resent = packet_id, resent
        self._tag = filenames.tag(packet_id)
        self._arrived: list[Entry] = []
        self._closings = self._inbox.closings

    def __enter__(self) -> Self:
        with self._inbox.turn:
            self._arrived = self._inbox.backlog.diverted.setdefault(self._tag, self._arrived)
            self._inbox.hold(reply_lock(self._tag))
            if self._resent and (visit := self._inbox.visit):
                self._inbox.backlog.divert_known(visit.folder, self._tag)
            self._inbox.expect_mail()
        return self

    def __exit__(self, *error: object) -> None:
        with self._inbox.turn:
            self._inbox.release(reply_lock(self._tag))
            if not self._inbox.holds(reply_lock(self._tag)):
                self._inbox.backlog.diverted.pop(self._tag, None)
                for entry in self._arrived:
                    self._inbox.backlog.restore(entry)
                    self._inbox.wake()

    def is_closed(self) -> bool:
        """Whether the reader has been closed since this was made. That ends a wait, also one yet to begin."""
        return self._inbox.closings != self._closings

    def may_have_mail(self) -> bool:
        return bool(self._arrived and self._inbox.visit)

    def claim(
        self, accept: Callable[[Packet], bool], timeout: float | None, *, for_good: bool = False
    ) -> Claim | None:
        """The next reply that `accept` takes. `for_good` is as for `Taker.take`."""

        def take() -> Claim | None:
            while self._arrived and (visit := self._inbox.visit):
                self._arrived.sort()
                entry = self._arrived.pop(0)
                if claim := self._taker.take(visit, entry, is_reply, for_good):
                    return claim
            return None

        def is_reply(packet: Packet) -> bool:
            return packet.header.correlation_id == self._id and accept(packet)

        return self._inbox.wait_for(take, timeout, self.is_closed)
