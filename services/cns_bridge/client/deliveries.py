"""Packets that stay until they are settled in so many words."""

from collections.abc import Callable, Iterator

from cns_bridge.bus.mailbox.loops import Loop, Unsettled
from cns_bridge.bus.mailbox.reader import Claim, Reader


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
    held = Unsettled(reader)
    return Loop(
        held,
        lambda: reader.claim(timeout, lambda: not held.is_open, ahead=True),
        lambda claim: Delivery(claim, held),
    )
