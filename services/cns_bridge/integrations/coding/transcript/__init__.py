"""Reads what a client recorded of a conversation, and says whose each passage is.

No client promises its format, so an entry that is not understood is skipped. Most write their own words,
hooks' and other agents' in the user's role too, so each has a reader that knows its marks.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from cns_bridge.context.messages import Said
from cns_bridge.integrations.coding.transcript import claude, codex, gemini, opencode

_READERS = {"claude": claude.read, "codex": codex.read, "gemini": gemini.read, "opencode": opencode.read}


def messages(lines: Iterable[bytes], client: str = "claude") -> Iterator[Said]:
    """From JSON Lines."""
    return said_in(_entries(lines), client)


def said_in(entries: Iterable[Any], client: str) -> Iterator[Said]:
    return (said for said in _READERS[client](entries) if said.text)


def _entries(lines: Iterable[bytes]) -> Iterator[Any]:
    for line in lines:
        with suppress(ValueError, RecursionError):
            yield json.loads(line)
