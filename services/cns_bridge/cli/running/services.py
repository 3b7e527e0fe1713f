"""cns init, up, down, run and reload."""

from contextlib import suppress
from dataclasses import asdict

import click

from cns_bridge.bus.home import Home
from cns_bridge.bus.home.config import Durability
from cns_bridge.cli.running.status import embedder_line
from cns_bridge.cli.session import Session, command, timeout_option
from cns_bridge.errors import CnsError
from cns_bridge.pincher.choice import Wanted, recorded
from cns_bridge.pincher.homes import choose_embedder
from cns_bridge.runtime import control, roster, supervisor
from cns_bridge.runtime.reloads import asking
from cns_bridge.runtime.settings import Settings

_RELOAD_WITHIN = 10.0


@command()
@click.option(
    "--durability",
    type=click.Choice(["disk", "process"]),
    help="Survive power loss, or only kill -9. [default: disk]",
)
@click.option(
    "--embedder",
    type=click.Choice(["auto", "minilm", "hashed"]),
    help="What matches reflexes. auto fetches MiniLM (23 MB) if it can. [default: auto]",
)
def init(session: Session, durability: Durability | None, embedder: Wanted | None) -> None:
    """Make the home and its settings. Safe to repeat.

    \b
    Example:
      cns init --durability process
    """
    home = session.location
    existed = home.exists
    settings = control.prepare(home, durability or "disk")
    if durability and durability != settings.durability:
        raise CnsError(
            f'this home has durability = "{settings.durability}"; to change it, edit {home.settings_file}'
        )
    choice = choose_embedder(home, settings.pincher, embedder)
    if embedder and settings.pincher.embedder not in (None, "auto", choice.kind):
        session.note(
            f'Warning: cns.toml has embedder = "{settings.pincher.embedder}", which wins at the next start.'
        )
    elif embedder and session.is_running("pincher"):
        session.note("A change of embedder takes effect at the next start: cns down && cns up --detach")
    session.report(
        {
            "home": str(home.path),
            "created": not existed,
            "durability": settings.durability,
            "embedder": asdict(choice),
        },
        f"{'Found' if existed else 'Made'} the home {home.path} (durability: {settings.durability}).\n"
        f"{embedder_line(choice)}\n"
        f"Settings are in {home.settings_file}. Start the bus with 'cns up --detach'.",
    )


@command()
@click.option("--detach", "-d", is_flag=True, help="Run in the background, and return once all are ready.")
@click.option("--quiet", is_flag=True, help="Log only to the files that 'cns logs' shows.")
def up(session: Session, detach: bool, quiet: bool) -> None:
    """Start every service, making the home if needed.

    Those that run already are left alone. If one cannot start, the others run. Mend its fault, and run
    this again.

    \b
    Example:
      cns up --detach
    """
    home = session.location
    settings = control.prepare(home)
    # The record must go on describing a pincher that is running.
    choice = (session.is_running("pincher") and recorded(home)) or choose_embedder(home, settings.pincher)
    if control.is_supervised(home):
        _start_missing(home, settings)
    elif detach:
        control.start_detached(home)
    else:
        if not quiet:
            session.note(embedder_line(choice))
        supervisor.supervise(home, echo=not quiet)
        return
    states = roster.states(home)
    names = ", ".join(state.name for state in states)
    session.report(
        {"home": str(home.path), "services": list(map(asdict, states)), "embedder": asdict(choice)},
        f"The bus is up on {home.path}: {names}. Stop it with 'cns down'.\n{embedder_line(choice)}",
    )


def _start_missing(home: Home, settings: Settings) -> None:
    missing = control.missing_services(home, settings)
    # The supervisor learns of a newly configured service only from a reload.
    if any(one.name in roster.OPTIONAL and one.state == "stopped" and not one.error for one in missing):
        with suppress(TimeoutError):  # what did not start is named below, with its cause
            asking.reload(home, _RELOAD_WITHIN)
    control.await_missing(home, [one.name for one in missing])


@command()
def down(session: Session) -> None:
    """Stop every service. Mail waits until they start again.

    \b
    Example:
      cns down
    """
    stopped = control.stop(session.location.require_services())
    session.report({"stopped": stopped}, "The bus is down." if stopped else "The bus was not running.")


@command()
@click.argument("service", type=click.Choice(roster.every_name()))
def run(session: Session, service: str) -> None:
    """Run one service in the foreground, with no supervisor.

    \b
    Example:
      cns run transport
    """
    from cns_bridge.runtime.runner import Runner

    control.prepare(session.location)
    Runner(session.home, service).run(echo=True)


@command()
@timeout_option(60.0, "How long to wait for them.")
def reload(session: Session, timeout: float) -> None:
    """Apply cns.toml to the running services, losing no work.

    It returns once the change has taken effect. A file with a fault changes nothing.

    \b
    Example:
      cns reload
    """
    done = asking.reload(session.location.require_services(), timeout)
    session.report(asdict(done), "\n".join(_reloaded_lines(done)))


def _reloaded_lines(done: asking.Reloaded) -> list[str]:
    if not (done.services or done.stopped):
        return ["cns.toml is valid. The bus is not running, and will read it when it starts."]
    lines = [f"Applied: {', '.join(done.applied)}." if done.applied else "Nothing to apply."]
    if any(key.startswith("limits.") for key in done.applied):
        lines.append("A program that is already connected keeps its old limits until it is restarted.")
    for names, text in (
        (done.restart, "Needs a restart of the services: {}."),
        (done.started, "Started: {}."),
        (done.stopped, "Stopped: {}."),
        (done.not_running, "Not running: {}. Start each with 'cns run NAME', or its systemd unit."),
    ):
        if names:
            lines.append(text.format(", ".join(names)))
    return lines
