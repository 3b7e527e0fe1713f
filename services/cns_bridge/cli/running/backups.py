"""cns backup and cns restore."""

import os
import signal
import sys
import time
from functools import partial

import click

from cns_bridge.bus.backup import making, restoring
from cns_bridge.cli.progress import track
from cns_bridge.cli.session import Session, command


@command()
@click.argument("file", type=click.Path())
def backup(session: Session, file: str) -> None:
    """Copy the whole bus to one private file, while it runs.

    The file holds every key and all history. An earlier backup of that name is replaced once the new one is whole.

    \b
    Example:
      cns backup /mnt/usb/cns.tar.gz
    """
    _tidy_up_if_stopped()
    os.nice(10)
    made = making.back_up(session.main_home, file, partial(track, description="Files copied so far"))
    for path, why in made["left_out"].items():
        session.note(f"{path} is left out, since {why}.")
    session.report(made, f"Backed up {session.home.path} to {made['file']} ({made['bytes'] / 1e6:,.1f} MB).")


@command()
@click.argument("file", type=click.Path())
@click.option(
    "--adopt", is_flag=True, help="Use the mailboxes outside the home too. The original must be gone."
)
def restore(session: Session, file: str, adopt: bool) -> None:
    """Verify a backup, and make an empty home from it.

    Mail that waited is delivered once the bus is started. No action from before the restore is run.

    \b
    Example:
      cns restore /mnt/usb/cns.tar.gz --home ~/restored
    """
    _tidy_up_if_stopped()
    done = restoring.restore(
        file, session.location, adopt=adopt, track=partial(track, description="Files restored so far")
    )
    for note in done["notes"]:
        session.note(f"Note: {note}.")
    made = time.strftime("%Y-%m-%d %H:%M", time.localtime(done["time"]))
    restored = f"Verified the backup of {made}, and restored it to {done['home']}."
    session.report(done, f"{restored} Start it with: {session.command_line('up')}")


def _tidy_up_if_stopped() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
