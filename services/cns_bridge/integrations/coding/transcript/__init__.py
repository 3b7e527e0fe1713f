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

_ENTRY_READERS = {"claude": claude.read_entry, "codex": codex.read_entry, "opencode": opencode.read_entry}


def messages(lines: Iterable[bytes], client: str = "claude") -> Iterator[Said]:
    """From JSON Lines."""
    return said_in(_entries(lines), client)


def said_in(entries: Iterable[Any], client: str) -> Iterator[Said]:
    """What one of Gemini's entries means depends on the next. Those of the others stand alone."""
    parts = [gemini.read(entries)] if client == "gemini" else map(_ENTRY_READERS[client], entries)
    return (said for part in parts for said in part if said.text)


def _entries(lines: Iterable[bytes]) -> Iterator[Any]:
    for line in lines:
        with suppress(ValueError, RecursionError):
            yield json.loads(line)
