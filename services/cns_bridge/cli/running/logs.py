"""cns logs."""

import os
import time
from pathlib import Path

import click

from cns_bridge.cli.session import Session, command
from cns_bridge.runtime import roster

_NAMES = [roster.SUPERVISOR, *roster.every_name(), "hooks"]


class _Log:
    """One rotating file, read from where the last call stopped."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._inode, self._offset = 0, 0

    def entries(self) -> list[str]:
        try:
            with self._path.open("rb") as stream:
                inode = os.fstat(stream.fileno()).st_ino
                text = b""
                if inode != self._inode:  # rotated: the rest of what came before is in the first back-up
                    older = self._path.with_name(self._path.name + ".1")
                    text = older.read_bytes()[self._offset :] if older.exists() else b""
                    self._inode, self._offset = inode, 0
                stream.seek(self._offset)
                new = stream.read()
        except FileNotFoundError:
            return []
        new = new[: new.rfind(b"\n") + 1]
        self._offset += len(new)
        joined = (text + new).decode(errors="replace").replace("\n    ", "\0")
        return [entry.replace("\0", "\n    ") for entry in joined.split("\n") if entry]


@command()
@click.argument("services", nargs=-1, type=click.Choice(_NAMES))
@click.option(
    "--lines", "-n", type=click.IntRange(0), default=50, show_default=True, help="How many entries to show."
)
@click.option("--follow", "-f", is_flag=True, help="Keep printing new entries.")
def logs(session: Session, services: tuple[str, ...], lines: int, follow: bool) -> None:
    """Show the services' logs, merged by time.

    \b
    Example:
      cns logs transport --follow
    """
    files = [_Log(session.main_home.logs / f"{name}.log") for name in services or _NAMES]

    def read() -> list[str]:
        return sorted((entry for file in files for entry in file.entries()), key=lambda entry: entry[:24])

    entries = read()[-lines:] if lines else read()[:0]
    while True:
        for entry in entries:
            moment, level, name, message = [*entry.split(None, 3), "", "", ""][:4]
            session.report(
                {"time": moment, "level": level.lower(), "service": name.rstrip(":"), "message": message},
                entry,
            )
        if not follow:
            return
        time.sleep(0.2)
        entries = read()
