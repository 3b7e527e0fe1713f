"""cns mood."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import click

from cns_bridge.bus.home.config import BusSettings
from cns_bridge.bus.journal import Follower
from cns_bridge.cli.files import files_under, read_bytes
from cns_bridge.cli.progress import track
from cns_bridge.cli.session import SECONDS, Session, command
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.guardian.mood.dials import DEFAULT_DIALS, Dial
from cns_bridge.guardian.mood.listener import Listener
from cns_bridge.guardian.mood.room import CAPACITY, Message, to_message
from cns_bridge.guardian.mood.space import BusSpace
from cns_bridge.operating import wording
from cns_bridge.protocol import loose
from cns_bridge.runtime.settings import settings_of

_WIDTH = 24
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 86_400


@command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--watch", is_flag=True, help="Keep drawing, until Ctrl-C.")
@click.option("--every", type=SECONDS, default=1.0, show_default=True, help="The pause between drawings.")
def mood(session: Session, paths: tuple[Path, ...], watch: bool, every: float) -> None:
    """Draw the temperature of the bus, or of files.

    The dials count English words and packet rates. They are a hint of where to look, not a judgement.
    Files are read as 'cns import' reads them, and need no home.

    \b
    Example:
      cns mood --watch
      cns mood old-mail/
    """
    read = _Files(session, paths).read if paths else _live(session)
    if not watch:
        reading = read().to_dict()
        if reading["messages"] or not paths:
            session.report(reading, _drawing(reading))
        if reading["skipped"]:
            raise CnsError(f"{wording.counted(reading['skipped'], 'file')} could not be read; see above")
        if paths and not reading["messages"]:
            raise CnsError("there are no files to read there; name a file, or a folder that holds some")
        return
    with suppress(KeyboardInterrupt):
        while True:
            reading = read().to_dict()
            if sys.stdout.isatty() and not session.json:
                click.clear()
            session.report(reading, _drawing(reading) + "\n")
            time.sleep(min(_LONGEST_PAUSE, max(_SHORTEST_PAUSE, every)))


def _live(session: Session) -> Callable[[], BusSpace]:
    """Reads the journal as the guardian does, so that watching adds no traffic."""
    listener = Listener(settings_of(session.home).mood, time.time())
    follower = Follower(session.main_home)
    follower.seek_recent(2)
    if not session.is_running():
        session.note("The bus is not running, so nothing new is heard. Start it with 'cns up --detach'.")

    def read() -> BusSpace:
        for batch in follower.read():
            listener.observe(batch)
        listener.advance(time.time())
        return listener.space()

    return read


class _Files:
    def __init__(self, session: Session, paths: tuple[Path, ...]) -> None:
        self._session, self._paths = session, paths
        self._limits = (session.home.settings if session.location.exists else BusSettings()).limits
        self._reported: set[str] = set()

    def read(self) -> BusSpace:
        """The newest files, in the order of the times that they state, or else were written."""
        files = list(files_under(self._paths))
        messages: list[Message] = []
        faults = []
        for path in track(files, "Reading", len(files)):
            try:
                messages.append(self._message(path))
            except (PacketError, OSError) as error:
                faults.append(f"{path}: {error}")
            if len(messages) >= 2 * CAPACITY:
                messages = sorted(messages, key=attrgetter("ts"))[-CAPACITY:]
        for fault in faults:
            if fault not in self._reported:
                self._session.note(fault)
        self._reported = set(faults)
        space = BusSpace("the mail").ingest(*sorted(messages, key=attrgetter("ts")))
        space.skipped = len(faults)
        return space

    def _message(self, path: Path) -> Message:
        content = loose.read_file(read_bytes(path, self._limits), path.name, self._limits)
        if message := to_message(content, path.stat().st_mtime):
            return message
        raise PacketError("it holds no text")


def _drawing(reading: dict[str, Any]) -> str:
    heard = f"{wording.counted(reading['messages'], 'message')} from {wording.counted(reading['agents'], 'agent')}"
    rows = (_row(dial, reading["dials"][dial.name]) for dial in DEFAULT_DIALS)
    return "\n".join((reading["status"], heard, "", *rows))


def _row(dial: Dial, value: float) -> str:
    """A bar from the dial's zero to its value."""
    zero, end = (round(_WIDTH * (point - dial.low) / (dial.high - dial.low)) for point in (0, value))
    bar = "".join("█" if min(zero, end) <= cell < max(zero, end) else "·" for cell in range(_WIDTH))
    return f"{dial.name:14}{value:5.2f}  {bar}  {dial.description}"
