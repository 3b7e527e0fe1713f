"""The names of packet files. Sorted as text, they put the most urgent first and then the oldest.

    1-18841c0a5e3f7b20-5d41402a-9f86d081[-r<tag>][-w<ms>][-a<count>][-d<count>].uscp.json
    | |                |        |         |        |       |          deaths: readers that died holding it
    | |                |        |         |        |       failures: attempts that failed
    | |                |        |         |        waited_ms: how long it waited in the outbox
    | |                |        |         answers: tag of the packet that it answers
    | |                |        unique: random, from 80000000 up; or the ttl of a packet that expires
    | |                sender: tag of the sender's name
    | stamp: when it was written, in nanoseconds; in an inbox, on the bus's clock
    urgency: 0 for critical to 3 for low

The part before the extension is the stem, and only `Stem` reads and writes it. It holds no text of the
sender's, and it is only a hint for ordering: whatever must be trusted is read from the signed packet.
"""

import re

from cns_bridge._native.stamps import EXTENSION, UNKNOWN_WAIT, Stem, next_stamp, tag
from cns_bridge.protocol.enums import Priority, to_priority
from cns_bridge.protocol.packet import Header

__all__ = ["EXTENSION", "UNKNOWN_WAIT", "Stem", "next_stamp", "tag"]

DEAD_LETTERS = "cns_dead_letter"

STAGED = re.compile(r"\.([0-9a-f]{8})-([0-9]+)-(.+)\.stage")  # the home's tag, the batch and the stem

_TEMPORARY = re.compile(r"\.[0-9a-f]{16}\.tmp")
_HIDDEN = re.compile(r"\.(?:.*-)?([0-3]-[0-9a-f]{16}-.+)\.[a-z]+")


def make_stem(header: Header | None, stamp: int) -> Stem:
    """With no header, for a file that is no packet."""
    if header is None:
        return Stem.new(Priority.NORMAL, stamp, "", None)
    return Stem.new(to_priority(header.priority), stamp, header.origin_id, header.correlation_id)


def stem_within(name: str) -> Stem | None:
    """The stem of a packet's file in any state: waiting, or hidden as staged, claimed, timed or expired."""
    hidden = _HIDDEN.fullmatch(name)
    return Stem.parse(hidden[1]) if hidden else Stem.of_file(name)


def staged_batches(names: list[str]) -> set[int]:
    return {int(match[2]) for match in map(STAGED.fullmatch, names) if match}


def is_mail(name: str) -> bool:
    """Whether a file in an outbox is the transport's to deal with."""
    return name[0] != "." and not name.lower().endswith(".tmp")


def is_packet(name: str) -> bool:
    """Whether a file in an inbox waits for a reader."""
    return name[0] != "." and name.endswith(EXTENSION)


def is_our_temporary(name: str) -> bool:
    return bool(_TEMPORARY.fullmatch(name))


def renamed_stray(name: str) -> str:
    """A new name for an outbox file that keeps the one thing its old name said: whether it is JSON."""
    return make_stem(None, next_stamp()) + (EXTENSION if name.lower().endswith(".json") else ".txt")
