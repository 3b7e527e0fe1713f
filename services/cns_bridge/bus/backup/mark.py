"""When a home was restored, in state/restored.json. What was due before then, the original may have done."""

from math import inf
from typing import NamedTuple, Self

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home

MAY_HAVE_RUN = "it is from before this bus was restored from a backup, so it may have run already"

_FORMAT = RecordFormat()


class Restoration(NamedTuple):
    """The moment by the bus's clock and by the wall clock. The default is for a home that was never restored.

    `id` tells this copy from its original, and from every other copy.
    """

    clock: float = -inf
    wall: float = -inf
    id: str = ""

    @classmethod
    def of(cls, home: Home) -> Self:
        path = home.state / "restored.json"
        try:
            noted = _FORMAT.read(path)
            return cls(float(noted["clock"]), float(noted["wall"]), str(noted["id"]))
        except FileNotFoundError:
            return cls()
        except (ValueError, LookupError, TypeError):
            return cls(changed := path.stat().st_mtime, changed, str(changed))

    def write(self, home: Home) -> None:
        _FORMAT.write(home.state / "restored.json", self._asdict())
