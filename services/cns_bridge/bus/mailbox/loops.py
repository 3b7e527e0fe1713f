"""An iterator over packets that puts back what it holds as soon as a loop over it is left.

Python tells an iterator nothing of a `break` or an error, but it does drop the one that it asked for. So
each loop gets an iterator of its own, and that lets go even while a variable keeps the original alive.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Protocol, Self, TypeVar
from weakref import WeakSet

from cns_bridge.bus.mailbox.held import Claim
from cns_bridge.errors import CnsError
from cns_bridge.protocol.packet import Packet

Item = TypeVar("Item")


class Lender(Protocol):
    """What a loop needs of the reader whose claims it holds."""

    on_close: WeakSet[Any]

    @property
    def closings(self) -> int: ...

    def reclaim(self, released: Claim) -> Claim | None: ...


class Unsettled:
    """What one loop has handed out. It all returns to the inbox when the loop ends or the agent closes."""

    def __init__(self, reader: Lender) -> None:
        self._reader, self._closings = reader, reader.closings
        self._claims: set[Claim] = set()
        self._last: Claim | None = None
        self._ended = False
        reader.on_close.add(self)

    @property
    def is_open(self) -> bool:
        return not self._ended and self._reader.closings == self._closings

    def add(self, claim: Claim) -> Self:
        self._claims.add(claim)
        return self

    def settle(self, claim: Claim, end: Callable[[Claim], None]) -> None:
        """One that has gone back, as after `next(agent.deliveries())`, is claimed again."""
        if claim not in self._claims:
            again = self._reader.reclaim(claim)
            if again is None:
                raise CnsError(
                    f"packet {claim.packet.id!r:.80} went back to the inbox when its loop ended, and has been "
                    "taken again; settle a delivery inside the loop"
                )
            self.add(claim := again)
        end(claim)
        self._claims.discard(claim)

    def lend(self, claim: Claim) -> Packet:
        """For a loop over bare packets: this one is removed when the loop moves on."""
        self._last = claim
        self._claims.add(claim)
        return claim.packet

    def move_on(self) -> None:
        claim, self._last = self._last, None
        if claim:
            with suppress(CnsError):  # the agent was closed meanwhile, and another reader has it
                self.settle(claim, Claim.finish)

    def leave(self) -> None:
        """A loop was left. Another may go on from the packet that it had in hand."""
        self._last = None
        self.close()

    def end(self) -> None:
        self._ended = True
        self.leave()

    def close(self) -> None:
        while self._claims:
            self._claims.pop().release()


class Loop(Iterator[Item]):
    """`take` claims the next packet, and `give` makes of it what the loop is handed."""

    def __init__(
        self, held: Unsettled, take: Callable[[], Claim | None], give: Callable[[Claim], Item]
    ) -> None:
        self._held, self._take, self._give = held, take, give

    def __iter__(self) -> Iterator[Item]:
        try:
            while (item := self._advance()) is not None:
                yield item
        finally:
            self._held.leave()

    def __next__(self) -> Item:
        if (item := self._advance()) is None:
            raise StopIteration
        return item

    def close(self) -> None:
        self._held.end()

    def __del__(self) -> None:
        self._held.leave()

    def _advance(self) -> Item | None:
        self._held.move_on()
        if self._held.is_open and (claim := self._take()):
            return self._give(claim)
        self._held.end()
        return None
