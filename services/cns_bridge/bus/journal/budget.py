"""The room for readings' history, and the ledger's account of it in state/ledger/readings.json.

A reading is a publication whose record has `reading`. The ledger makes a lost account again from the journal.
"""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home

MOST_BY_DEFAULT = 2_000_000_000
_FORMAT = RecordFormat()


class Budget(NamedTuple):
    """In bytes of the journal and both indexes together. A `limit` of 0 is none."""

    limit: int
    used: int


@dataclass
class Account:
    """`weights` has the bytes that the readings of each closed segment take, if they may yet be dropped.

    `dropped_to` is the last batch from which readings were dropped.
    """

    weights: dict[int, int] = field(default_factory=dict)
    dropped_to: int = 0

    @classmethod
    def read(cls, home: Home) -> Self:
        try:
            noted = _FORMAT.read(_path(home))
            weights = {int(segment): int(weight) for segment, weight in noted["weights"].items()}
            return cls(weights, int(noted["dropped_to"]))
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return cls()

    def write(self, home: Home) -> None:
        _FORMAT.write(_path(home), asdict(self), flush=False)

    @property
    def used(self) -> int:
        return sum(self.weights.values())


def limit_of(home: Home, configured: int | None) -> int:
    """`configured` is `max_readings_bytes` under [ledger]. Without it: a tenth of the filesystem, up to 2 GB."""
    if configured is not None:
        return configured
    disk = os.statvfs(home.journal)
    return min(disk.f_blocks * disk.f_frsize // 10, MOST_BY_DEFAULT) or MOST_BY_DEFAULT


def readings_budget(home: Home, configured: int | None) -> Budget:
    """Readings' history stops growing at `limit`. `used` moves on whenever a segment closes."""
    return Budget(limit_of(home, configured), Account.read(home).used)


def _path(home: Home) -> Path:
    return home.state / "ledger" / "readings.json"
