"""cns hooks install and remove, and the help of cns hook."""

from pathlib import Path

import click

from cns_bridge.cli import render
from cns_bridge.cli.session import SECONDS, Session, command, shared_options
from cns_bridge.client.connection import connect
from cns_bridge.integrations.coding import clients, entry
from cns_bridge.protocol.names import HUMAN, SERVICES

_EVENTS = sorted({event for name in clients.NAMES for event in clients.named(name).events})
_project = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The project's folder. [default: .]",
)


@click.group(params=shared_options())
def hooks() -> None:
    """Give Claude Code hooks alone; 'cns setup' does more.

    \b
    Example:
      cns hooks install --as coder
    """


@command(group=hooks)
@_project
def install(session: Session, project: Path) -> None:
    """Add the hooks to a project's settings. Safe to repeat.

    The agent named by --as is added if it is new.

    \b
    Example:
      cns hooks install --as coder --project ~/src/app
    """
    if session.identity in (HUMAN, *SERVICES):
        raise click.UsageError(
            f"{session.identity!r} is part of the bus; give the coding agent a name of its own, with --as NAME"
        )
    from cns_bridge.integrations.coding import settings

    agent = connect(session.identity, session.location)
    settings.install(project, agent.home.path, agent.agent_id)
    file = settings.settings_file(project)
    session.report(
        {"file": str(file), "agent": agent.agent_id}, f"Added the hooks of {agent.agent_id} to {file}."
    )


@command(group=hooks)
@_project
def remove(session: Session, project: Path) -> None:
    """Take the hooks out of a project's settings.

    \b
    Example:
      cns hooks remove --project ~/src/app
    """
    from cns_bridge.integrations.coding import settings

    count, file = settings.remove(project), settings.settings_file(project)
    session.report(
        {"file": str(file), "removed": count}, f"Removed {render.counted(count, 'hook')} from {file}."
    )


@command()
@click.argument("event", type=click.Choice(_EVENTS))
@click.option("--client", type=click.Choice(clients.NAMES), help="For 'cns setup': whose event it is.")
@click.option(
    "--wait", type=SECONDS, default=0.0, help="Wait this long for new mail, and exit with 2 if it comes."
)
def hook(session: Session, event: str, client: str | None, wait: float) -> None:
    """Handle one event of a coding agent, given as JSON.

    'cns setup' arranges the calls. Problems go to 'cns logs hooks', never to the exit code.

    \b
    Example:
      echo '{}' | cns hook SessionStart --as coder
    """
    more = [f"--wait={wait}"] * bool(wait) + [f"--client={client}"] * bool(client)
    raise SystemExit(entry.run([event, f"--as={session.identity}", f"--home={session.location.path}", *more]))
