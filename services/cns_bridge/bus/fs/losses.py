"""Notices that a file which this process holds open has been deleted or replaced, and leaves word of it.

Writes to such a file succeed and are lost when it is closed. So whatever holds one registers here, and
saves what it can when it is closed. The word is a text file NAME.loss beside it, which `cns doctor`
reports until somebody deletes it.
"""

import logging
import os
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from cns_bridge.bus.fs.folder import write_file

log = logging.getLogger(__name__)

SUFFIX = ".loss"

Identity = tuple[int, int]


class Held(Protocol):
    def fault(self) -> str | None:
        """What has happened to the file, naming it, or None if all is well."""


_held: weakref.WeakSet[Held] = weakref.WeakSet()
watch, unwatch = _held.add, _held.discard


def held() -> list[Held]:
    return list(_held)


def check() -> None:
    """Raises OSError if any holder should be closed and opened afresh. Call it between transactions."""
    for holder in held():
        if fault := holder.fault():
            raise OSError(fault)


def identity_of(path: Path) -> Identity | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def name_beside(path: Path, kind: str) -> Path:
    """For a copy that is kept out of the way."""
    return path.with_name(
        f"{path.name}.{kind}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}"
    )


def note(path: Path, what: str) -> None:
    log.error("%s", what)
    word = path.with_name(path.name + SUFFIX)
    with suppress(OSError):  # on a full disk, the log is all that there is
        earlier = word.read_bytes() if word.exists() else b""
        if (text := os.fsencode(what)) not in earlier:
            write_file(
                word, earlier + time.strftime("%Y-%m-%dT%H:%M:%SZ ", time.gmtime()).encode() + text + b"\n"
            )
