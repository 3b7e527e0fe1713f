"""cns demo. Each chapter is a module with SETTINGS, to append to cns.toml, and `tour(stage)`."""

import signal
import sys
import tempfile

from cns_bridge.bus.home import Home
from cns_bridge.cli.running.demo import (
    boat,
    history,
    later,
    learning,
    mail,
    memory,
    motion,
    questions,
    reflexes,
    temperature,
    topics,
)
from cns_bridge.cli.running.demo.stage import Stage
from cns_bridge.cli.session import Session, command
from cns_bridge.runtime import control

CHAPTERS = (mail, topics, later, reflexes, motion, boat, questions, learning, history, memory, temperature)


def furnish(home: Home) -> None:
    """Makes a home with the settings that the tour needs."""
    control.prepare(home)
    with home.settings_file.open("a", encoding="utf-8") as settings:
        settings.write("".join(chapter.SETTINGS for chapter in CHAPTERS))


def tour(stage: Stage) -> None:
    """Runs every chapter on a furnished home whose services are up. Raises CnsError if a step fails."""
    for chapter in CHAPTERS:
        chapter.tour(stage)


@command()
def demo(session: Session) -> None:
    """Tour everything, in a throw-away home.

    \b
    Example:
      cns demo
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory(prefix="cns-demo-") as folder:
        stage = Stage(Home(f"{folder}/home"), (lambda line: None) if session.json else session.say)
        furnish(stage.home)
        try:
            stage.explain("One command starts the bus. This home is temporary; yours is not touched.")
            stage.cns("up", "--detach")
            tour(stage)
        finally:
            control.stop(stage.home)
    session.report(
        {"ok": True, "steps": stage.steps}, "\nThat was the tour. Start your own bus with 'cns up --detach'."
    )
