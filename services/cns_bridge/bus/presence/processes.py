"""Names a process so that a later one with its id is not mistaken for it. Hooks import this, so it is light."""

import os
from contextlib import suppress

_SHELLS = (b"sh", b"dash", b"bash", b"zsh", b"fish")


def mark_of(pid: int) -> str:
    """`PID:START`, with no start where there is no /proc. Empty once the process has ended."""
    try:
        if not os.path.exists("/proc/self"):
            os.kill(pid, 0)
            return f"{pid}:"
        status = _status(pid)
    except OSError:
        return ""
    return "" if status[0] == b"Z" else f"{pid}:{status[19].decode()}"


def pid_of(mark: str) -> int:
    return int(mark.partition(":")[0])


def start_of(mark: str) -> int:
    """Greater for a process that started later; 0 where the system does not say."""
    return int(mark.partition(":")[2] or 0)


def is_running(mark: str) -> bool:
    return bool(mark) and mark_of(pid_of(mark)) == mark


def parent() -> str:
    """The program that started this one. Debian's `sh -c` stays in between, and is passed over."""
    pid = os.getppid()
    words = arguments_of(pid)
    if len(words) > 2 and os.path.basename(words[0]) in _SHELLS and words[1] in (b"-c", b"-lc"):
        pid = int(_status(pid)[1])
    return mark_of(pid)


def ancestors() -> list[str]:
    """Of this process, nearest first. Empty where the system does not say."""
    found, pid = [], os.getppid()
    with suppress(OSError):
        while pid > 1:
            status = _status(pid)
            found.append(f"{pid}:{status[19].decode()}")
            pid = int(status[1])
    return found


def descendants(mark: str) -> list[str]:
    """Empty where the system does not say."""
    children: dict[int, list[str]] = {}
    for entry in filter(str.isdigit, os.listdir("/proc") if os.path.exists("/proc/self") else ()):
        with suppress(OSError, IndexError):  # it has ended meanwhile
            status = _status(int(entry))
            children.setdefault(int(status[1]), []).append(f"{entry}:{status[19].decode()}")
    found, parents = [], [mark]
    while parents:
        below = children.pop(pid_of(parents.pop()), [])
        found += below
        parents += below
    return found


def arguments_of(pid: int) -> list[bytes]:
    """Empty where the system does not say."""
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as stream:
            return stream.read().split(b"\0")
    except OSError:
        return []


def _status(pid: int) -> list[bytes]:
    """The fields of proc_pid_stat(5), from the third."""
    with open(f"/proc/{pid}/stat", "rb") as stream:
        return stream.read().rpartition(b")")[2].split()
