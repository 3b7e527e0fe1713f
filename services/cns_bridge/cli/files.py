"""Reads the loose files that a user names, and says which could not be read."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from cns_bridge.bus.mailbox.filenames import is_mail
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
            # A link to a folder is not followed, and must not be passed over in silence.
            names += [name for name in folders if os.path.islink(os.path.join(folder, name))]
            yield from (Path(folder, name) for name in sorted(filter(is_mail, names)))
        yield from (Path(error.filename) for error in unlisted)


def read_bytes(path: Path, limits: Limits) -> bytes:
    """Raises PacketError, with the cause, for whatever cannot be read."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PacketError("it is not a regular file")
        limits.check_size(status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise PacketError(error.strerror) from None
