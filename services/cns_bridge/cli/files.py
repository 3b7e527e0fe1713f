"""The files that a user names: paths as they are typed, and reading what lies under them."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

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


# As scp reads it, a colon before any slash; or a Windows share.
_ELSEWHERE = re.compile(r"[^/]+:|\\\\")


class LocalPath(click.Path):
    """Refuses what names another host, which would otherwise become a local folder called `host:`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if _ELSEWHERE.match(str(value)):
            self.fail(
                f"{value!r} looks like a path on another host. Mount that folder, and give its path on this "
                "one; for a local name with a colon, begin with ./",
                param,
                ctx,
            )
        return super().convert(value, param, ctx)


FOLDER = LocalPath(file_okay=False, path_type=Path)
