"""Packet ids: new, derived, or typed as a prefix. The uuid module is avoided: it is slow to import and to call."""

import time
from collections.abc import Callable, Iterable
from hashlib import sha256
from itertools import count
from typing import TypeVar

from cns_bridge._native.stamps import new_id, now_iso
from cns_bridge.errors import CnsError

__all__ = ["derived_id", "new_id", "new_reading_id", "now_iso", "period_of", "with_id"]

_PERIOD = 32  # seconds
_READINGS_MARK = "-8000-8000-"
_IN_A_GROUP = 512  # ids with one start, so that the first eight digits still tell them apart
_readings = count()


def new_reading_id() -> str:
    """A UUID (version 8) that sorts beside the other publications of its time.

    Under random ids each reading would rewrite a page of its own in every index. This one starts with three
    digits that it shares with its neighbours, and holds the number of its period.
    """
    period, random = int(time.time()) // _PERIOD % 16**7, new_id()
    group = (period * 1237 + next(_readings) // _IN_A_GROUP * 2741) % 16**3  # odd factors, to use every start
    digits = f"{period:07x}"
    return f"{group:03x}{random[3:8]}-{digits[:4]}{_READINGS_MARK}{digits[4:]}{random[27:]}"


def period_of(packet_id: str) -> bytes | None:
    """Of an id from `new_reading_id`, as bytes that sort by time."""
    if packet_id[13:24] != _READINGS_MARK:
        return None
    return (packet_id[9:13] + packet_id[24:27]).encode("utf-8", "surrogatepass")


def derived_id(*parts: str | bytes) -> str:
    """A UUID (version 8) that is always the same for the same parts, so that a retry is routed once."""
    digest = sha256()
    for part in parts:
        raw = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        digest.update(b"%d:" % len(raw))
        digest.update(raw)
    digits = digest.hexdigest()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-8{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


Item = TypeVar("Item")


def with_id(prefix: str, items: Iterable[Item], id_of: Callable[[Item], str], missing: str) -> list[Item]:
    """The items whose id is `prefix`, or is the only one that starts with it. `missing` ends the error."""
    matches = [item for item in items if prefix and id_of(item).startswith(prefix)]
    ids = sorted({id_of(item) for item in matches})
    if prefix in ids:
        return [item for item in matches if id_of(item) == prefix]
    if not ids:
        raise CnsError(f"no id starts with {prefix!r} {missing}")
    if len(ids) > 1:
        raise CnsError(
            f"{prefix!r} is ambiguous: {len(ids)} ids start with it, such as {ids[0]} and {ids[1]}; give more of it"
        )
    return matches
