"""cns hooks install and remove, and the help of cns hook."""

from pathlib import Path

import click

from cns_bridge.cli.coding.setup import chosen_name, memory_notice, memory_option
from cns_bridge.cli.session import SECONDS, Session, command, shared_options
from cns_bridge.integrations.coding import clients, entry
from cns_bridge.operating import wording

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
@memory_option
def install(session: Session, project: Path, memory: bool | None) -> None:
    """Add the hooks to a project's settings. Safe to repeat.

    The agent is named as by 'cns setup', and is added if it is new.

    \b
    Example:
      cns hooks install --as coder --project ~/src/app
    """
    from cns_bridge.integrations.coding import projects

    claude, name = clients.named("claude"), chosen_name(session)
    plan = projects.install(
        session.location, claude, project.resolve(), name, tools=False, memory=memory
    ).plan
    file = next(part.path for part in claude.parts(plan) if part.wanted)
    session.report(
        {"file": str(file), "agent": plan.name},
        f"Added the hooks of {plan.name} to {file}.\n{memory_notice(session, plan.memory)}",
    )


@command(group=hooks)
@_project
def remove(session: Session, project: Path) -> None:
    """Take the hooks out of a project's settings.

    \b
    Example:
      cns hooks remove --project ~/src/app
    """
    from cns_bridge.integrations.coding import projects

    changes = projects.remove(
        session.location, clients.named("claude"), project.resolve(), tools=False
    ).changes
    removed = [
        (one.file, edit.value) for one in changes for edit in one.edits if edit.place.startswith("hooks.")
    ]
    count = sum(len(value.get("hooks", [value])) for _, value in removed)
    file = removed[0][0] if removed else project.resolve() / ".claude/settings.local.json"
    session.report(
        {"file": str(file), "removed": count}, f"Removed {wording.counted(count, 'hook')} from {file}."
    )


@command()
@click.argument("event", type=click.Choice(_EVENTS))
@click.option("--client", type=click.Choice(clients.NAMES), help="For 'cns setup': whose event it is.")
@click.option("--by-folder", is_flag=True, help="For 'cns setup': act only in a project that is set up.")
@click.option(
    "--wait", type=SECONDS, default=0.0, help="Wait this long for new mail, and exit with 2 if it comes."
)
def hook(session: Session, event: str, client: str | None, by_folder: bool, wait: float) -> None:
    """Handle one event of a coding agent, given as JSON.

    'cns setup' arranges the calls. Problems go to 'cns logs hooks', never to the exit code.

    \b
    Example:
      echo '{}' | cns hook SessionStart --as coder
    """
    more = (
        [f"--wait={wait}"] * bool(wait) + [f"--client={client}"] * bool(client) + ["--by-folder"] * by_folder
    )
    raise SystemExit(entry.run([event, f"--as={session.identity}", f"--home={session.location.path}", *more]))
