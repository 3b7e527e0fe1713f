"""When a packet's age began and when it ends, which its copies carry in their names."""

from collections.abc import Callable
from math import inf

from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.protocol.packet import Header

_NOTED_WAIT_MS = 50


class Timing:
    """Its times are on the bus's clock, and `stamp` gives that clock's stamps.

    Unless the packet was `seen` to arrive, `began` is a guess, too poor for a reflex to act on.
    """

    __slots__ = ("_seen", "_stamp", "began", "deadline")

    def __init__(
        self, stamp: Callable[[], int], began: float, seen: bool = True, deadline: float = inf
    ) -> None:
        self._stamp, self.began, self._seen, self.deadline = stamp, began, seen, deadline

    def stem(self, header: Header, latest: bool = False) -> Stem:
        """For a copy that is made now."""
        stamp = self._stamp()
        waited = int(stamp / 1e6 - self.began * 1e3) if self._seen else filenames.UNKNOWN_WAIT
        if waited < _NOTED_WAIT_MS:
            waited = 0
        ttl = None if self.deadline == inf else self.deadline - stamp / 1e9
        return Stem.new(header.priority, stamp, header.origin_id, header.correlation_id, waited, ttl, latest)
