"""Packet ids: new, derived, or typed as a prefix. The uuid module is avoided: it is slow to import and to call."""

from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import TypeVar

from cns_bridge._native.stamps import new_id, new_reading_id, now_iso
from cns_bridge.errors import CnsError

__all__ = ["derived_id", "new_id", "new_reading_id", "now_iso", "with_id"]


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
