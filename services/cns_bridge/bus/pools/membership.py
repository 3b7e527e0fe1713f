"""Which pools an agent is in: registry/NAME.pools. Hooks read it, so this imports nothing that is slow."""

import json
import os

SUFFIX = ".pools"
VERSION = 1


def pools_of(home: str | os.PathLike[str], member: str) -> list[str]:
    """None, if the file cannot be read: `join` then writes it anew."""
    try:
        with open(f"{home}/registry/{member}{SUFFIX}", "rb") as file:
            stored = json.load(file)
        return [*map(str, stored["pools"])] if stored["version"] == VERSION else []
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return []
