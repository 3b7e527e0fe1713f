"""The faults, and the hook through which faults.c lets one of them strike at the Nth change on disk."""

import ctypes
import errno
import os
import signal
import traceback

from tests.crash.disk import Disk

DO_BUT_FAIL, HALF_THEN_DIE = -1, -2
FLUSHES = {"flush", "flush-all"}
NAMES = {"create", "rename", "remove"}
ALL = {"write", "truncate", *FLUSHES, *NAMES}

# The calls that each fault strikes at. Between two of them, it would leave the same disk.
DEATHS = {
    "kill": ALL - FLUSHES,
    "torn write": {"write"},
    "power loss": FLUSHES,
    "power loss, removals kept": {"remove", *FLUSHES},
    "power loss, names kept": NAMES | FLUSHES,
}
ERRORS = {
    "ENOSPC": ALL - {"remove"},
    "EIO": ALL,
    "EACCES": NAMES,
    "rename misreported": {"rename"},
}
FAULTS = DEATHS | ERRORS


class Injector:
    """With no `fault`, it only lists the calls. A full disk stays full until `end`; other errors come once."""

    def __init__(self, root, fault=None, at=0):
        self.calls, self.struck = [], False
        self._root, self._fault, self._at = str(root), fault, at
        self._disk = Disk(root, root.with_name("vault")) if fault and fault.startswith("power") else None
        self._hook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p)(self._ask)
        self._watch = ctypes.CDLL(None).watch
        self._watch(os.fsencode(root), self._hook)

    def end(self):
        """A death that has not come yet comes now, after the last call."""
        self._watch(b"", None)
        if self._fault in DEATHS:
            self._die()

    def _ask(self, kind, path):
        try:
            return self._answer(kind.decode(), os.fsdecode(path))
        except BaseException:  # ctypes would drop it
            traceback.print_exc()
            os._exit(70)

    def _answer(self, kind, path):
        if (kind == "create" and os.path.lexists(path)) or (kind == "remove" and not os.path.lexists(path)):
            return 0
        self.calls.append((kind, path.removeprefix(self._root)))
        is_due = self._fault and len(self.calls) > self._at and kind in FAULTS[self._fault]
        if is_due and (not self.struck or self._fault == "ENOSPC"):
            self.struck = True
            return self._strike()
        if self._disk and kind == "flush":
            self._disk.flush(path)
        elif self._disk and kind == "flush-all":
            self._disk.flush_all()
        elif kind == "remove" and self._fault == "power loss, removals kept":
            self._disk.flush_removal(path)
        return 0

    def _strike(self):
        if self._fault == "torn write":
            return HALF_THEN_DIE
        if self._fault in DEATHS:
            self._die()
        return DO_BUT_FAIL if self._fault == "rename misreported" else getattr(errno, self._fault)

    def _die(self):
        if self._fault == "power loss, names kept":
            self._disk.flush_names()
        if self._disk:
            self._disk.lose_power()
        os.kill(os.getpid(), signal.SIGKILL)


def points(calls, fault):
    """Where to strike. Of a run of writes to one file, such as SQLite's pages, the first and last will do."""
    inner = {n for n in range(1, len(calls) - 1) if calls[n - 1] == calls[n] == calls[n + 1]}
    chosen = [n for n, (kind, _) in enumerate(calls) if kind in FAULTS[fault] and n not in inner]
    if fault in DEATHS:  # SQLite discards its shared memory at the next start
        chosen = [n for n in chosen if not calls[n][1].endswith("-shm")]
    return chosen + [len(calls)] * (fault in DEATHS and fault != "torn write")
