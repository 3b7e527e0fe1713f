"""Reads and writes a record: a JSON object that says which version of its format it has.

Damage is a ValueError, and each reader decides whether it can do without the file. A version that this release
does not know is a VersionError, which names the file: such a record is whole, so it must not pass for an empty
one, or be written over. Hooks read records, so this module imports nothing that is slow.
"""

from __future__ import annotations

import json
import os

from cns_bridge.errors import VersionError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    Record = dict[str, Any]
    Path = str | os.PathLike[str]


class RecordFormat:
    """Each of `steps` turns a record of one version into the next, from version 1. To change a format, append one.

    A record is migrated as it is read, and takes the present version when it is next written. `key` is the
    member that holds the version; a record without it has version 1.
    """

    def __init__(self, *steps: Callable[[Record], Record], key: str = "version") -> None:
        self._steps, self._key = steps, key
        self.version = len(steps) + 1

    def read(self, path: Path) -> Record:
        with open(path, "rb") as file:
            return self.loads(file.read(), path)

    def loads(self, data: bytes | str, source: Path) -> Record:
        """`source` is the file that the data came from."""
        try:
            return self.migrated(json.loads(data), source)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def migrated(self, stored: object, source: Path) -> Record:
        """The record's members in the present format, without the version."""
        if not isinstance(stored, dict):
            raise ValueError("it is not a JSON object")
        record = dict(stored)
        found = record.pop(self._key, 1)
        if type(found) is not int or not 1 <= found <= self.version:
            raise VersionError(
                f"{source} cannot be read: its version is {found!r:.20}, and this release reads up to "
                f"{self.version}; it needs a newer cns-bridge"
            )
        for step in self._steps[found - 1 :]:
            record = step(record)
        return record

    def versioned(self, record: Mapping[str, Any]) -> Record:
        return {self._key: self.version, **record}

    def dumps(self, record: Mapping[str, Any], *, indent: int | None = None) -> bytes:
        """With a line end."""
        return json.dumps(self.versioned(record), indent=indent).encode() + b"\n"

    def write(
        self, path: Path, record: Mapping[str, Any], *, flush: bool = True, indent: int | None = None
    ) -> None:
        """Replaces a private file of the home, atomically."""
        from cns_bridge.bus.fs.folder import write_file

        write_file(path, self.dumps(record, indent=indent), flush=flush)


# Of registry/NAME.json. It stands here because a hook reads that file without importing the registry.
AGENT_FORMAT = RecordFormat()
