"""The room for readings' history, and the ledger's account of it in state/ledger/readings.json.

A reading is a publication whose record has `reading`. The ledger makes a lost account again from the journal.
"""

import os
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, Self

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home

MOST_BY_DEFAULT = 2_000_000_000
_NAME, _FORMAT = "readings.json", RecordFormat()


class Budget(NamedTuple):
    """In bytes of the journal and both indexes together. A `limit` of 0 is none."""

    limit: int
    used: int


@dataclass
class Account:
    """`weights` has the bytes that the readings of each closed segment take, if they may yet be dropped.

    `dropped_to` is the last batch from which readings were dropped, and `told` whether `human` knows of it.
    """

    weights: dict[int, int] = field(default_factory=dict)
    dropped_to: int = 0
    told: bool = False

    @classmethod
    def read(cls, home: Home) -> Self:
        try:
            noted = _FORMAT.read(home.state / "ledger" / _NAME)
            weights = {int(segment): int(weight) for segment, weight in noted["weights"].items()}
            return cls(weights, int(noted["dropped_to"]), bool(noted["told"]))
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return cls()

    def write(self, home: Home) -> None:
        _FORMAT.write(home.state_of("ledger") / _NAME, asdict(self), flush=False)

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


def is_worth_tidying(tidied_to: int, gone_to: int, head: int) -> bool:
    """Tidying an index reads all of it, so that waits until what has gone is an eighth of what is left."""
    return gone_to > tidied_to and 8 * (gone_to - tidied_to) >= head - gone_to
