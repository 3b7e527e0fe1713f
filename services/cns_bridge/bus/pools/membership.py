"""Which pools an agent is in: registry/NAME.pools. Hooks read it, so this imports nothing that is slow."""

import os

from cns_bridge.bus.fs.records import RecordFormat

SUFFIX = ".pools"
FORMAT = RecordFormat()


def pools_of(home: str | os.PathLike[str], member: str) -> list[str]:
    """None, if the file is missing or damaged: `join` then writes it anew. Raises VersionError."""
    try:
        return [*map(str, FORMAT.read(f"{home}/registry/{member}{SUFFIX}")["pools"])]
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return []
