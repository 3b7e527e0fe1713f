"""Ids as people type them: any prefix that is unique."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from cns_bridge.errors import CnsError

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
