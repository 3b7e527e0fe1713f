"""What left an inbox without being handled, so that a trace can tell it from what a reader took.

    state/unread/AGENT.log   lines of "TIME KEY FATE"; the last for a key holds
    state/unread/since.json  from when on the logs are whole

A reader leaves no record, so a copy counts as handled only if it is gone and a whole log does not name it.
The logs are not flushed, so they are whole only within one boot. A long log loses its older half.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.fs.platform import boot_id
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.protocol.ids import derived_id

log = logging.getLogger(__name__)

_FORMAT = RecordFormat()
EXPIRED, REPLACED, DEAD, UNKNOWN = "expired", "replaced", "dead", "unknown"
MAX_BYTES = 1 << 20  # some 16,000 lines

_TAKEN, _CUT = "taken", "cut"
_PATIENCE = 1.0


def key_of_letter(packet_id: str) -> str:
    """A dead letter does not keep its copy's stem."""
    return derived_id("purged", packet_id)


def begin(home: Home) -> None:
    """For the transport, before it makes or removes any copy."""
    if _since(home) == inf:
        said = {"boot": boot_id(), "since": home.clock.now()}
        with suppress(OSError), Place(home.state_of("unread")).open() as folder:
            folder.replace("since.json", _FORMAT.dumps(said), flush=False)


def note(home: Home, agent: str, key: str, fate: str) -> None:
    """Never fails. If the line cannot be written, the logs stop counting as whole until the next `begin`."""
    try:
        path = home.state_of("unread") / f"{agent}.log"
        with lock_file(path.with_name("lock"), _PATIENCE):
            with path.open("a", encoding="ascii") as stream:
                # The newline comes first, so that a torn line spoils no other.
                stream.write(f"\n{home.clock.now():.3f} {key} {fate}")
                is_long = stream.tell() > MAX_BYTES
            if is_long:
                _halve(path)
    except OSError as error:
        with suppress(OSError):
            (home.state / "unread" / "since.json").unlink()
            log.warning("traces will not know what became of publications for %s: %s", agent, error)


@contextmanager
def replacing(home: Home, agent: str, stem: Stem) -> Iterator[None]:
    """Around the removal of a copy that a reader may take first. A crash inside leaves its fate unknown."""
    key = stem.key
    note(home, agent, key, UNKNOWN)
    try:
        yield
    except FileNotFoundError:
        note(home, agent, key, _TAKEN)
        raise
    note(home, agent, key, REPLACED)


def note_return(home: Home, agent: str, stem: Stem, packet_id: str) -> None:
    """For a copy that is put back in the inbox, so that its next fate counts."""
    fates = Unread(home, agent).fates
    for key in (stem.key, key_of_letter(packet_id)):
        if key in fates:
            note(home, agent, key, _TAKEN)


class Unread:
    """One agent's log. Read it after listing the inbox: a line is written before its file goes."""

    def __init__(self, home: Home, agent: str) -> None:
        self.fates: dict[str, str] = {}
        self._since = _since(home)
        for time, key, fate in _lines(home.state / "unread" / f"{agent}.log"):
            if fate == _CUT:
                self._since = max(self._since, time)
            elif fate == _TAKEN:
                self.fates.pop(key, None)
            else:
                self.fates[key] = fate if fate in (EXPIRED, REPLACED, DEAD) else UNKNOWN

    def covers(self, stem: Stem) -> bool:
        """Whether the copy would be named here, had it been removed unread."""
        return stem.stamp / 1e9 >= self._since


def _since(home: Home) -> float:
    with suppress(OSError, ValueError, LookupError, TypeError):
        said = _FORMAT.read(home.state / "unread" / "since.json")
        if said["boot"] == boot_id():
            return float(said["since"])
    return inf


def _lines(path: Path) -> Iterator[tuple[float, str, str]]:
    with suppress(FileNotFoundError):
        for line in path.read_text("ascii", "replace").splitlines():
            with suppress(ValueError):
                time, key, fate = line.split()
                yield float(time), key, fate


def _halve(path: Path) -> None:
    """A copy that was made after the last line that goes can only be named in one that stays."""
    kept = path.read_bytes()[-MAX_BYTES // 2 :].partition(b"\n")[2]
    first = kept.partition(b" ")[0]
    with Place(path.parent).open() as folder:
        folder.replace(path.name, b"%b - %b\n%b" % (first, _CUT.encode(), kept), flush=False)
