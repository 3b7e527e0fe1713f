"""What kind of filesystem a directory is on, and so whether inotify sees every write to it."""

import os
import re

# Anything else (NFS, SMB, FUSE, WSL's 9p) can be written from where this kernel does not see.
_LOCAL = frozenset(
    {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "jfs", "overlay", "ramfs", "tmpfs", "xfs", "zfs"}
)
_kinds: dict[int, str] = {}


def kind_of(path: str) -> str:
    """The filesystem's type as Linux names it, or "unknown". `path` must be resolved."""
    device = os.stat(path).st_dev
    if device not in _kinds or os.major(device) == 0:  # numbers with major 0 are reused by later mounts
        _kinds[device] = _look_up(path)
    return _kinds[device]


def is_local(path: str) -> bool:
    return kind_of(path) in _LOCAL


def _look_up(path: str) -> str:
    try:
        with open("/proc/self/mounts", "rb") as table:
            mounts = [line.split()[1:3] for line in table]
    except OSError:
        return "unknown"
    longest, kind = -1, "unknown"
    for escaped, name in mounts:
        point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped).rstrip(b"/")
        if len(point) >= longest and (os.fsencode(path) + b"/").startswith(point + b"/"):
            longest, kind = len(point), name.decode()
    return kind


def flush_filesystem(fd: int) -> None:
    """syncfs(2): one flush for any number of files. Only for a local filesystem."""
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(fd) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
