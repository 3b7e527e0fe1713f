"""The bus's clock, on which ages, order and spans run. It counts sleep, and ignores steps of the wall clock.

It equals the wall clock until that is first stepped. The transport keeps it (transport/later/timekeeper.py)
as an offset from the kernel's steady clock, in `state/clock`, so every process on this kernel reads the same
time. Without that file, it is the wall clock.
"""

import os
import time
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from cns_bridge.bus.fs.folder import Fingerprint, fingerprint_of
from cns_bridge.bus.fs.platform import LINUX, boot_id
from cns_bridge.bus.fs.records import RecordFormat

_FORMAT = RecordFormat()
_JITTER = 0.05
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # on macOS, the second counts sleep


def steady() -> float:
    """Like `time.monotonic`, but it runs on while the machine sleeps."""
    return time.clock_gettime(_STEADY)


@cache
def steady_origin() -> str:
    """Processes that agree on this read the same steady clock. A preloaded library can shift one's view."""
    shift = 0
    with suppress(OSError, ValueError):
        if LINUX:
            with open("/proc/uptime") as stream:
                shift = round((steady() - float(stream.read().partition(" ")[0])) / 10)
    return f"{(boot_id() or os.uname().nodename).strip()} {shift}"


class Step(NamedTuple):
    """From the bus's time `at`, and from the journal's batch `batch`, it is `ahead` of the wall clock."""

    at: float
    batch: int
    ahead: float


class Setting(NamedTuple):
    """The bus's time is `offset` past the steady clock of `origin`, and has reached `reached`."""

    origin: str = ""
    offset: float = 0.0
    reached: float = 0.0
    steps: tuple[Step, ...] = ()

    @property
    def ahead(self) -> float:
        return self.steps[-1].ahead if self.steps else 0.0

    def ahead_at(self, moment: float) -> float:
        return next((step.ahead for step in reversed(self.steps) if step.at <= moment), 0.0)

    def ahead_in(self, batch: int) -> float:
        return next((step.ahead for step in reversed(self.steps) if step.batch <= batch), 0.0)

    def now(self) -> float | None:
        """None on another host, or after a reboot until the transport has started."""
        now = steady() + self.offset
        return now if self.origin == steady_origin() and now >= self.reached else None

    def to_bytes(self) -> bytes:
        return _FORMAT.dumps(self._asdict())

    @classmethod
    def read(cls, path: str) -> "Setting":
        kept = _FORMAT.read(path)
        steps = tuple(Step(float(at), int(batch), float(ahead)) for at, batch, ahead in kept["steps"])
        return cls(str(kept["origin"]), float(kept["offset"]), float(kept["reached"]), steps)


class Clock:
    def __init__(self, path: str | os.PathLike[str] = "") -> None:
        self.path = os.fspath(path)
        self._read: tuple[Fingerprint | None, Setting] = None, Setting()

    def setting(self) -> Setting:
        """A file that is missing or damaged leaves the last one in force."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            if self.path and (found := fingerprint_of(self.path)) != self._read[0]:
                self._read = found, Setting.read(self.path)
        return self._read[1]

    def now(self) -> float:
        setting = self.setting()
        return setting.now() or time.time() + setting.ahead

    def ahead(self) -> float:
        """Of the wall clock. Every process gets the very same figure, once the transport has seen the step."""
        setting = self.setting()
        ahead = now - time.time() if (now := setting.now()) else setting.ahead
        return ahead if abs(ahead - setting.ahead) > _JITTER else setting.ahead

    def earliest(self, moment: float) -> float:
        """A past moment by the wall clock. A step forward since then counts as time: a paused VM wakes with one."""
        return moment - max(self.ahead(), self._read[1].ahead_at(moment))
