"""Packets that stay until they are settled in so many words."""

from collections.abc import Callable, Iterator
from typing import Self

from cns_bridge.bus.mailbox.reader import Claim, Reader
from cns_bridge.errors import CnsError


class Unsettled:
    """What one loop has handed out. It all returns to the inbox when the loop ends or the agent closes."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._spell = reader, reader.spell
        self._claims: set[Claim] = set()
        reader.on_close.add(self)

    @property
    def is_open(self) -> bool:
        return self._reader.spell == self._spell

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

    def close(self) -> None:
        while self._claims:
            self._claims.pop().release()


class Delivery:
    """One packet, until `ack`, `retry` or `reject` settles it. Only the first of those counts."""

    def __init__(self, claim: Claim, loop: Unsettled) -> None:
        self.packet, self.attempt = claim.packet, claim.attempt
        self._claim, self._loop, self._settled = claim, loop.add(claim), False

    def ack(self) -> None:
        """It has been handled, and is removed."""
        self._settle(Claim.finish)

    def retry(self, after: float | None = None) -> None:
        """It comes again as the next attempt, in `after` seconds; by default, after a growing pause."""
        self._settle(lambda claim: claim.retry(after))

    def reject(self, reason: str = "the worker rejected it") -> None:
        """It becomes a dead letter, and its sender is told the reason."""
        self._settle(lambda claim: claim.fail(str(reason)))

    def __repr__(self) -> str:
        return f"<Delivery of {self.packet.id!r} from {self.packet.sender}, attempt {self.attempt}>"

    def _settle(self, end: Callable[[Claim], None]) -> None:
        if not self._settled:
            self._loop.settle(self._claim, end)
            self._settled = True


def deliveries(reader: Reader, timeout: float | None) -> Iterator[Delivery]:
    loop = Unsettled(reader)
    try:
        while loop.is_open and (claim := reader.claim(timeout, lambda: not loop.is_open, ahead=True)):
            yield Delivery(claim, loop)
    finally:
        loop.close()
