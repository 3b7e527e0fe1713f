"""Who may still write to an inbox that has reached its limit. No I/O.

Above the limit lie five bands of spare room. Each kind of packet may use its own band and those below:
any sender's, high, critical, an answer to what the recipient sent, and an answer that it is waiting for.
A sender is let in while it has fewer packets of that kind in the inbox than there is room left, so one that
floods takes at most half of what remains, and the one that filled the inbox gets none.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import IntEnum

from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.protocol.enums import Priority
from cns_bridge.protocol.packet import Header

_Share = tuple[str, str, bool]  # sender, priority, and whether it is a reply
_PRIORITIES = {3 - priority.rank: priority for priority in Priority}


class Band(IntEnum):
    ANY = 1
    HIGH = 2
    CRITICAL = 3
    ANSWER = 4
    AWAITED = 5


def band_size(limit: int) -> int:
    return limit // 5 + 16


class Shares:
    """What each sender has in one inbox: the last count, and all that was added since."""

    def __init__(self) -> None:
        self._counted: Counter[tuple[str, int, bool]] = Counter()  # by sender's tag, urgency and reply
        self._added: defaultdict[_Share, int] = defaultdict(int)
        self.reserved: list[_Share] = []  # in the batch being built, so no count sees them

    def add(self, header: Header) -> None:
        kind = header.origin_id, header.priority, bool(header.correlation_id)
        self._added[kind] += 1
        self.reserved.append(kind)

    def recount(self, stems: Iterable[Stem]) -> None:
        self._counted = Counter((stem.sender, stem.urgency, bool(stem.answers)) for stem in stems)
        self._added = defaultdict(int, Counter(self.reserved))

    def admit(self, header: Header, answers: Band | None, count: int, limit: int) -> bool:
        """Whether the packet may join `count` others. `answers` is its band as a reply, if it has one."""
        sender, tag = header.origin_id, filenames.tag(header.origin_id)
        held = {
            (priority, reply): self._counted[tag, urgency, reply]
            + self._added.get((sender, priority, reply), 0)
            for urgency, priority in _PRIORITIES.items()
            for reply in (False, True)
        }
        taken = {Band.ANY: sum(held.values())}
        for band, least in ((Band.HIGH, Priority.HIGH), (Band.CRITICAL, Priority.CRITICAL)):
            if header.priority >= least:
                taken[band] = sum(number for (priority, _), number in held.items() if priority >= least)
        if answers:
            taken[Band.ANSWER] = sum(number for (_, reply), number in held.items() if reply)
        if answers == Band.AWAITED:
            taken[Band.AWAITED] = 0
        size = band_size(limit)
        return any(number < min(limit, limit + band * size - count) for band, number in taken.items())
