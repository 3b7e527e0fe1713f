"""The names of packet files. Sorted as text, they put the most urgent first and then the oldest.

    1-18841c0a5e3f7b20-5d41402a-9f86d081[-r<tag>][-w<ms>][-d<count>].uscp.json
    | |                |        |         |        |       readers that died holding it
    | |                |        |         |        how long it waited in the outbox
    | |                |        |         tag of the packet that it answers
    | |                |        random
    | |                tag of the sender
    | when it was written, in nanoseconds
    0 for critical to 3 for low

The part before the extension is the stem. It holds no text of the sender's, and it is only a hint for
ordering: whatever must be trusted is read from the signed packet.
"""

import os
import re

from cns_bridge._native import fairqueue, stamps
from cns_bridge.protocol.enums import Priority, to_priority
from cns_bridge.protocol.packet import Header

EXTENSION = ".uscp.json"
DEAD_LETTERS = "cns_dead_letter"
UNKNOWN_WAIT = 0xFFFFFFFF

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
    return f"{stem[:28]}{os.urandom(4).hex()}{stem[36:]}"


def stamp_of(stem: str) -> int:
    return int(stem[2:18], 16)


def first_seen(stem: str) -> float | None:
    """When the transport first saw the packet, in epoch seconds. None if it waited through an outage."""
    waited = int(_part(stem, "-w"), 16)
    return None if waited == UNKNOWN_WAIT else stamp_of(stem) / 1e9 - waited / 1e3


def deaths_of(stem: str) -> int:
    return int(_part(stem, "-d"))


def with_deaths(stem: str, deaths: int) -> str:
    bare = stem.rpartition("-d")[0] if deaths_of(stem) else stem
    return f"{bare}-d{deaths}"


def _part(stem: str, mark: str) -> str:
    """The digits of one of a stem's optional parts."""
    return stem[36:].partition(mark)[2].partition("-")[0] or "0"
