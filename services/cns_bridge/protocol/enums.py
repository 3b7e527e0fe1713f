"""What a packet is for, and how urgent it is. Both are read in any letter case."""

from enum import StrEnum
from typing import Self, TypeVar

from cns_bridge.errors import PacketError


class _Word(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> Self:
        word = str(value).strip().lower()
        for member in cls:
            if member == {"medium": "normal"}.get(word, word):
                return member
        raise PacketError(f"unknown {cls.__name__.lower()} {value!r:.60}; use one of: {', '.join(cls)}")


class Intent(_Word):
    SENSE = "sense"
    COMMAND = "command"
    QUERY = "query"
    RESPONSE = "response"
    ALERT = "alert"
    HEARTBEAT = "heartbeat"
    REGISTER = "register"
    ESCALATION = "escalation"


EXPECTING_A_REPLY = (Intent.QUERY, Intent.COMMAND, Intent.ALERT)


class Priority(_Word):
    """Ordered by urgency, not by spelling: low < normal < high < critical."""

    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        """0 for low to 3 for critical."""
        return _RANKS[self]

    def __lt__(self, other: str) -> bool:
        return self.rank < Priority(other).rank

    def __le__(self, other: str) -> bool:
        return self.rank <= Priority(other).rank

    def __gt__(self, other: str) -> bool:
        return self.rank > Priority(other).rank

    def __ge__(self, other: str) -> bool:
        return self.rank >= Priority(other).rank


_RANKS = {priority: rank for rank, priority in enumerate(Priority)}


def higher_priority(a: Priority, b: Priority) -> Priority:
    """The more urgent of the two."""
    return max(Priority(a), Priority(b))


_Member = TypeVar("_Member", bound=_Word)


class _Lookup(dict[str, _Member]):
    """Finds a member ten times as fast as calling its enum, for the usual spelling."""

    def __init__(self, kind: type[_Member]) -> None:
        super().__init__({member.value: member for member in kind})
        self._kind = kind

    def __missing__(self, word: str) -> _Member:
        return self._kind(word)


to_intent = _Lookup(Intent).__getitem__
to_priority = _Lookup(Priority).__getitem__
