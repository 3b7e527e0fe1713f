"""cns top."""

import os
import time
from contextlib import nullcontext, suppress

import click
from rich.console import Console
from rich.live import Live

from cns_bridge.cli.observing.top.readings import Readings
from cns_bridge.cli.observing.top.screen import draw
from cns_bridge.cli.session import SECONDS, Session, command


@command()
@click.option("--once", is_flag=True, help="Print one screen and stop.")
@click.option("--every", type=SECONDS, default=1.0, show_default=True, help="Seconds between screens.")
def top(session: Session, once: bool, every: float) -> None:
    """Watch who is alive, what is stuck and what is moving.

    Ctrl-C ends it.

    \b
    Example:
      cns top
    """
    # Before version 14, rich takes an empty NO_COLOR as set.
    readings, console = Readings(session), Console(no_color=bool(os.environ.get("NO_COLOR")))
    in_place = console.is_terminal and not (once or session.json)
    with (
        suppress(KeyboardInterrupt),
        Live(console=console, screen=True, auto_refresh=False) if in_place else nullcontext() as live,
    ):
        while True:
            began = time.monotonic()
            reading = readings.take()
            if session.json:
                session.report(reading, None)
            elif live:
                live.update(draw(reading, *console.size), refresh=True)
            else:
                console.print(draw(reading, *console.size))
            if once:
                return
            time.sleep(
                min(3600, max(every, 0.1, 4 * (time.monotonic() - began)))
            )  # never over a fifth of a core
