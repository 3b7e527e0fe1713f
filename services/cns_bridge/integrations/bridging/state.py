"""How a connection stands. Its process writes that in state/SERVICE/NAME.json, and the commands read it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from cns_bridge.bus.fs.folder import make_folder
from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home

Report = TypeVar("Report")


class StateFile(Generic[Report]):
    """`shape` is a dataclass, whose defaults say that it is connecting."""

    def __init__(
        self, home: Home, service: str, name: str, shape: Callable[..., Report], record_format: RecordFormat
    ) -> None:
        self.path, self._lock = home.state / service / f"{name}.json", home.run / f"{service}.lock"
        self._shape, self._format = shape, record_format

    @property
    def is_current(self) -> bool:
        """Whether its process is running. If not, the file says only how things stood."""
        return is_locked(self._lock)

    def read(self) -> Report:
        with suppress(OSError, ValueError, TypeError):
            return self._shape(**self._format.read(self.path))
        return self._shape()

    def write(self, report: Report) -> None:
        with suppress(OSError):  # a full disk must not stop the traffic
            make_folder(self.path.parent)
            self._format.write(self.path, vars(report), flush=False)
