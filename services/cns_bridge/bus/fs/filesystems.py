"""What kind of filesystem a directory is on, and so whether this kernel sees every write to it."""

import os
import re
from math import inf

from cns_bridge._native.files import filesystem_type
from cns_bridge.bus.fs.platform import LINUX

# Anything else (NFS, SMB, FUSE, WSL's 9p) can be written from where this kernel does not see.
_LOCAL = frozenset(
    {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "jfs", "overlay", "ramfs", "tmpfs", "xfs", "zfs"}
    | {"apfs", "hfs"}
)
# Linux's statfs numbers, for when its table of mounts is not to be read.
_NUMBERED = {
    "0xef53": "ext4",
    "0x58465342": "xfs",
    "0x9123683e": "btrfs",
    "0x1021994": "tmpfs",
    "0x794c7630": "overlay",
}
_ONE_FLUSH_FROM = 32  # files
_WORTH_A_FLUSH = 256 << 10  # bytes that a disk writes in about the time of one file's flush
_kinds: dict[int, str] = {}


def kind_of(path: str) -> str:
    """The filesystem's type as the system names it, or "unknown". `path` must be resolved."""
    device = os.stat(path).st_dev
    if device not in _kinds or os.major(device) == 0:  # numbers with major 0 are reused by later mounts
        _kinds[device] = _look_up(path)
    return _kinds[device]


def is_local(path: str) -> bool:
    return kind_of(path) in _LOCAL


def _look_up(path: str) -> str:
    if not LINUX:
        found = filesystem_type(path)
        return _NUMBERED.get(found, found or "unknown")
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


def flushes_at_once(path: str, files: int) -> bool:
    """Whether `flush_filesystem` is the quicker way for so many files. It waits for every program's writes too."""
    if files < _ONE_FLUSH_FROM or not (LINUX and is_local(path)):
        return False
    return _unwritten_bytes() <= files * _WORTH_A_FLUSH


def _unwritten_bytes() -> float:
    try:
        with open("/proc/meminfo", "rb", buffering=0) as table:
            sizes = re.findall(rb"^(?:Dirty|Writeback): *([0-9]+) kB", table.read(), re.MULTILINE)
    except OSError:
        return inf
    return 1024 * sum(map(int, sizes)) if sizes else inf


def flush_filesystem(fd: int) -> None:
    """syncfs(2): one flush for any number of files."""
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(fd) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
