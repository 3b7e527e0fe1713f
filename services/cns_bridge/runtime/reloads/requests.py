"""How new settings reach running processes, whatever started them.

`cns reload` writes state/run/reload.json, with the bytes of cns.toml that it has checked. Every process
looks at that file a few times a second, applies it, and answers in its own report. If one cannot, a
second request takes the others back.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError
from cns_bridge.protocol.ids import new_id
from cns_bridge.runtime.reloads.changes import change_between
from cns_bridge.runtime.settings import Settings, settings_of

log = logging.getLogger(__name__)

_FORMAT = RecordFormat()
LOOK_EVERY = 0.25


@dataclass(frozen=True)
class Answer:
    """What a process did about the request `id`. After an `error`, it runs as it did before."""

    id: str
    applied: list[str] = field(default_factory=list)
    restart: list[str] = field(default_factory=list)
    error: str | None = None


def request(home: Home, content: bytes = b"", *, undo: str | None = None) -> str:
    """Asks for the settings in `content`, or for those from before the request `undo`. Returns an id."""
    asked = {"id": new_id(), "undo": undo, "content": content.hex()}
    _FORMAT.write(_path(home), asked, flush=False)
    return str(asked["id"])


def _path(home: Home) -> Path:
    return home.run / "reload.json"


class LiveSettings:
    """A process's settings. `spare` stands in for a cns.toml that has been spoilt since the bus started."""

    def __init__(self, home: Home, spare: Settings | None = None) -> None:
        self._home, self._path = home, _path(home)
        self.spoilt: CnsError | None = None
        # Before the settings are read, so that a request which comes in between is not missed.
        self._seen = self._stamp()
        self.answer = Answer(self._read().get("id", ""))
        try:
            self.settings = self._before = settings_of(home)
        except CnsError as error:
            if spare is None or not home.exists:
                raise
            self.settings = self._before = spare
            self.spoilt = error

    def is_asked(self) -> bool:
        return self._stamp() != self._seen

    def follow(self, apply: Callable[[Settings], None]) -> bool:
        """Answers a new request, if there is one. When `apply` fails, it is called with the old settings."""
        if not self.is_asked():
            return False
        self._seen, asked = self._stamp(), self._read()
        if asked.get("id", self.answer.id) == self.answer.id:
            return False
        running = self.settings
        try:
            if asked["undo"]:
                wanted = self._before if asked["undo"] == self.answer.id else running
            else:
                wanted = settings_of(self._home, bytes.fromhex(asked["content"]))
            self._before = running
            self.settings, applied, restart = change_between(running, wanted)
            self.answer = Answer(asked["id"], applied, restart)
            apply(self.settings)
            log.info("reloaded: %s", ", ".join(applied) or "no change")
        except (CnsError, ValueError) as error:
            log.error("the settings are left as they were: %s", error)
            self.settings = self._before = running
            self.answer = Answer(asked["id"], error=str(error))
            apply(running)
        return True

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _read(self) -> dict[str, str]:
        try:
            return _FORMAT.read(self._path)
        except (OSError, ValueError):  # it is not flushed, so a power cut may have emptied it
            return {}
