"""The names of packet files. Sorted as text, they put the most urgent first and then the oldest.

    1-18841c0a5e3f7b20-5d41402a-9f86d081[-r<tag>][-w<ms>][-a<count>][-d<count>].uscp.json
    | |                |        |         |        |       |          readers that died holding it
    | |                |        |         |        |       attempts that failed
    | |                |        |         |        how long it waited in the outbox
    | |                |        |         tag of the packet that it answers
    | |                |        random, from 80000000 up; or the life of a packet that expires
    | |                tag of the sender
    | when it was written, in nanoseconds; in an inbox, on the bus's clock
    0 for critical to 3 for low

The part before the extension is the stem. It holds no text of the sender's, and it is only a hint for
ordering: whatever must be trusted is read from the signed packet.
"""

import os
import re
from math import inf

from cns_bridge._native import fairqueue, stamps
from cns_bridge.protocol.enums import Priority, to_priority
from cns_bridge.protocol.packet import Header

EXTENSION = ".uscp.json"
DEAD_LETTERS = "cns_dead_letter"
UNKNOWN_WAIT = 0xFFFFFFFF

_LIFE_IN_SECONDS = 1 << 28
_URGENCY = {priority: 3 - priority.rank for priority in Priority}
_TEMPORARY = re.compile(r"\.[0-9a-f]{16}\.tmp")

tag = stamps.tag
next_stamp = stamps.next_stamp
reply_tag_of = fairqueue.reply_tag_of


def make_stem(header: Header | None, stamp: int, *, unique: str = "", waited_ms: int = 0) -> str:
    if header is None:
        stem = stamps.stem(_URGENCY[Priority.NORMAL], stamp, "", None)
    else:
        stem = stamps.stem(
            _URGENCY[to_priority(header.priority)], stamp, header.origin_id, header.correlation_id
        )
    if unique:
        stem = f"{stem[:28]}{unique}{stem[36:]}"
    return f"{stem}-w{min(waited_ms, UNKNOWN_WAIT):x}" if waited_ms else stem


def stem_of(name: str, extension: str = EXTENSION) -> str | None:
    """The stem of a name that we made, else None."""
    return stamps.stem_of(name, extension)


def is_stem(text: str) -> bool:
    return stamps.stem_of(text, "") is not None


def is_mail(name: str) -> bool:
    """Whether a file in an outbox is the transport's to deal with."""
    return name[0] != "." and not name.lower().endswith(".tmp")


def is_our_temporary(name: str) -> bool:
    return bool(_TEMPORARY.fullmatch(name))


def renamed_stray(name: str) -> str:
    """A new name for an outbox file that keeps the one thing its old name said: whether it is JSON."""
    return make_stem(None, next_stamp()) + (EXTENSION if name.lower().endswith(".json") else ".txt")


def made_unique(stem: str) -> str:
    return f"{stem[:28]}{int.from_bytes(os.urandom(4)) | 1 << 31:08x}{stem[36:]}"


def stamp_of(stem: str) -> int:
    return int(stem[2:18], 16)


def first_seen(stem: str) -> float | None:
    """When the transport first saw the packet, on the bus's clock. None if it waited through an outage."""
    waited = int(_part(stem, "-w"), 16)
    return None if waited == UNKNOWN_WAIT else stamp_of(stem) / 1e9 - waited / 1e3


def with_life(stem: str, seconds: float) -> str:
    """In milliseconds up to three days, then in seconds. It takes the random part: the stamp must be unique."""
    life = int(seconds * 1000) if seconds * 1000 < _LIFE_IN_SECONDS else _LIFE_IN_SECONDS + int(seconds)
    return f"{stem[:28]}{max(life, 0):08x}{stem[36:]}"


def deadline_of(stem: str) -> float:
    """When it expires, on the bus's clock. Release 1.0 put any digits here, so only a packet with a ttl does."""
    life = int(stem[28:36], 16)
    if life >> 31:
        return inf
    return stamp_of(stem) / 1e9 + (life / 1000 if life < _LIFE_IN_SECONDS else life - _LIFE_IN_SECONDS)


def failures_of(stem: str) -> int:
    return int(_part(stem, "-a"))


def with_failure(stem: str) -> str:
    """The stem after one more failed attempt, which its reader lived to tell of."""
    bare = stem[:36] + stem[36:].partition("-a")[0].partition("-d")[0]
    return f"{bare}-a{min(failures_of(stem) + 1, 999_999)}"


def deaths_of(stem: str) -> int:
    return int(_part(stem, "-d"))


def with_deaths(stem: str, deaths: int) -> str:
    bare = stem.rpartition("-d")[0] if deaths_of(stem) else stem
    return f"{bare}-d{deaths}"


def _part(stem: str, mark: str) -> str:
    """The digits of one of a stem's optional parts."""
    return stem[36:].partition(mark)[2].partition("-")[0] or "0"
