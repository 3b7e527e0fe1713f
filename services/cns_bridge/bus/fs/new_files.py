"""Files that appear whole, flushed, and in place of no other."""

import errno
import os
from itertools import count
from pathlib import Path

from cns_bridge._native.stamps import temporary_name
from cns_bridge.bus.fs.folder import Folder, Place, make_folder

_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


def write_new(folder: Path, stem: str, suffix: str, data: bytes) -> Path:
    """Only its owner may read it. If the name is taken, a number follows the stem."""
    make_folder(folder)
    temporary = temporary_name()
    names = (f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}" for number in count(1))
    with Place.resolved(folder).open() as opened:
        try:
            opened.create(temporary, data, flush=True, mode=0o600)
            name = next(name for name in names if _publish(opened, temporary, name))
        finally:
            opened.discard(temporary)
        opened.flush()
    return folder / name


def _publish(folder: Folder, temporary: str, name: str) -> bool:
    """Unlike a rename, a link fails if the name is taken. Without links, an empty file reserves the name."""
    try:
        try:
            os.link(temporary, name, src_dir_fd=folder.fd, dst_dir_fd=folder.fd)
        except OSError as error:
            if error.errno not in _NO_LINKS:
                raise
            os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder.fd))
            folder.rename(temporary, name)
    except FileExistsError:
        return False
    return True
