"""The poller's samples of the disk, and what it has told `human`, in state/poller/disk.json."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Self

from cns_bridge.bus.disk.forecast import Sample
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.protocol.ids import new_id

_FORMAT = RecordFormat()


@dataclass
class Warned:
    """Of one shortage of room. `level` is the worst that was told, when `free_bytes` were free.

    The alerts' ids are made from `id`, so that one which is sent again after a crash is routed once.
    """

    id: str = field(default_factory=new_id)
    level: int = 0
    free_bytes: int = 0
    last_short_at: float = 0.0


@dataclass
class Trend:
    samples: list[Sample] = field(default_factory=list)
    warned: Warned = field(default_factory=Warned)

    @classmethod
    def read(cls, home: Home) -> Self:
        """A file that is missing or damaged starts the forecast afresh."""
        try:
            kept = _FORMAT.read(_path(home))
            samples = [_sample(*fields) for fields in kept["samples"]]
            shortage, level, free_bytes, last_short_at = kept["warned"]
            warned = Warned(str(shortage), int(level), int(free_bytes), float(last_short_at))
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
            return cls()
        is_in_order = all(before.time < after.time for before, after in pairwise(samples))
        return cls(samples if is_in_order else [], warned)

    def write(self, home: Home) -> None:
        for litter in home.state_of("poller").glob(".*.tmp"):  # of a write that was cut short
            litter.unlink()
        record = {"samples": self.samples, "warned": list(vars(self.warned).values())}
        _FORMAT.write(_path(home), record, flush=home.settings.flushes)


def _sample(time: float, free_bytes: int, free_inodes: int, readings: int, parts: dict[str, int]) -> Sample:
    sizes = {part: int(size) for part, size in parts.items()}
    return Sample(float(time), int(free_bytes), int(free_inodes), int(readings), sizes)


def _path(home: Home) -> Path:
    return home.state / "poller" / "disk.json"
