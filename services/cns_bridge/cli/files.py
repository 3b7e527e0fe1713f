"""Reads the loose files that a user names, and says which could not be read."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from cns_bridge.bus.filenames import is_mail
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import Limits


def files_under(paths: Iterable[Path]) -> Iterator[Path]:
    """Each path, or the files below it but for dot files and *.tmp. A folder that cannot be listed counts as one."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        unlisted: list[OSError] = []
        for folder, folders, names in os.walk(path, onerror=unlisted.append):
            folders[:] = sorted(filter(is_mail, folders))
            yield from (Path(folder, name) for name in sorted(filter(is_mail, names)))
        yield from (Path(error.filename) for error in unlisted)


def read_bytes(path: Path, limits: Limits) -> bytes:
    """Raises PacketError, with the cause, for whatever cannot be read."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
            status = os.fstat(stream.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise PacketError("it is not a regular file")
            limits.check_size(status.st_size)
            return stream.read()
    except OSError as error:
        raise PacketError(error.strerror) from None
