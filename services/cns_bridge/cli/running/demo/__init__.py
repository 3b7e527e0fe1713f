"""cns demo. Each chapter is a function of the stage, and its module has what it needs in cns.toml."""

import signal
import sys
import tempfile

import click

from cns_bridge import _extras
from cns_bridge.bus.home import Home
from cns_bridge.cli.observing.web import announce, no_open_option, port_option
from cns_bridge.cli.running.demo import acting, learning, observing, questions, sending
from cns_bridge.cli.running.demo.stage import Stage
from cns_bridge.cli.session import Session, command
from cns_bridge.runtime import control


def furnish(home: Home) -> None:
    """Makes a home with the settings that the tour needs."""
    control.prepare(home)
    with home.settings_file.open("a", encoding="utf-8") as settings:
        settings.write(sending.SETTINGS + acting.SETTINGS + questions.SETTINGS + learning.SETTINGS)


def tour(stage: Stage) -> None:
    """Runs every chapter on a furnished home whose services are up. Raises CnsError if a step fails."""
    sending.tour_mail(stage)
    sending.tour_topics(stage)
    sending.tour_later(stage)
    acting.tour_reflexes(stage)
    acting.tour_motion(stage)
    acting.tour_boat(stage)
    questions.tour(stage)
    learning.tour(stage)
    observing.tour_history(stage)
    observing.tour_memory(stage)
    observing.tour_temperature(stage)


def _show_in_console(session: Session, home: Home, port: int | None, no_open: bool) -> None:
    from cns_bridge.cli.running.demo import voyage
    from cns_bridge.integrations.console.server import serve

    with home.settings_file.open("a", encoding="utf-8") as settings:
        settings.write(voyage.SETTINGS)
    session.note("Starting a boat's bus in a temporary home; yours is not touched.")
    Stage(home, lambda line: None).cns("up", "--detach")
    with voyage.under_way(home):
        serve(home, port, lambda url: announce(session, url), open_browser=not no_open)


@command()
@click.option("--web", is_flag=True, help="Show a busy bus in the console instead, until Ctrl-C.")
@port_option
@no_open_option
def demo(session: Session, web: bool, port: int | None, no_open: bool) -> None:
    """Tour everything, in a throw-away home.

    \b
    Example:
      cns demo
      cns demo --web
    """
    if web:
        _extras.require("web", "cns demo --web")
    elif port is not None or no_open:
        raise click.UsageError("--port and --no-open go with --web")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory(prefix="cns-demo-") as folder:
        stage = Stage(Home(f"{folder}/home"), (lambda line: None) if session.json else session.say)
        furnish(stage.home)
        try:
            if web:
                _show_in_console(session, stage.home, port, no_open)
                return
            stage.explain("One command starts the bus. This home is temporary; yours is not touched.")
            stage.cns("up", "--detach")
            tour(stage)
        finally:
            control.stop(stage.home)
    session.report(
        {"ok": True, "steps": stage.steps}, "\nThat was the tour. Start your own bus with 'cns up --detach'."
    )
