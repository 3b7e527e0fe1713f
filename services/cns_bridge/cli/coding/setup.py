"""cns setup."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from cns_bridge import _extras
from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.cli.session import Session, command
from cns_bridge.integrations.coding import clients
from cns_bridge.protocol.names import HUMAN


@command()
@click.argument("client", type=click.Choice(clients.NAMES))
@click.option(
    "--project",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The project's folder. [default: .]",
)
@click.option("--does", metavar="TEXT", help="What this agent is for. It is told, and others can see it.")
@click.option("--pool", metavar="NAME", help="Also share the tasks of this pool, which is made if it is new.")
@click.option("--remove", is_flag=True, help="Undo the set-up. The agent and its mail stay.")
def setup(
    session: Session, client: str, project: Path, does: str | None, pool: str | None, remove: bool
) -> None:
    """Connect a coding agent: tools, hooks and permissions.

    Safe to repeat. The agent is named by --as, or else after the client, and is added if it is new.

    \b
    Example:
      cns setup claude --as coder --project ~/src/app
      cns setup claude --project ~/src/app --remove
    """
    from cns_bridge.integrations.coding.setup import projects

    chosen, project = clients.named(client), project.resolve()
    if remove:
        outcome = projects.remove(session.location, chosen, project)
        heading = f"{chosen.title} is {'no longer' if outcome.changes else 'not'} set up in {project}."
    elif not project.is_dir():
        raise click.BadParameter(f"there is no folder {project}", param_hint="--project")
    else:
        _extras.require("mcp", "cns setup")
        is_named = session.is_named_here or (session.is_named and session.identity != HUMAN)
        outcome = projects.install(
            session.location, chosen, project, session.identity if is_named else None, does, pool
        )
        in_pool = f", in the pool {pool.lower()}" if pool else ""
        heading = f"{chosen.title} in {project} is the agent {outcome.name}{in_pool}, from its next start."
    lines = [heading if outcome.changes or remove or pool else f"{heading} Nothing had to be changed."]
    for change in outcome.changes:
        lines.append(f"\n{change.file}{'' if change.content else ' (deleted)'}")
        lines += [f"  {edit.verb} {_shown(edit.place, edit.value)}" for edit in change.edits]
    notes = [*outcome.to_do, *(f"Warning: {warning}." for warning in outcome.warnings)]
    if not (remove or session.is_running()):
        notes.append("The bus is not running; start it with 'cns up --detach'.")
    report = {
        "client": client,
        "project": str(project),
        "agent": outcome.name,
        "pools": pools_of(session.location.path, outcome.name),
        "changes": [{"file": str(one.file), "edits": [*map(asdict, one.edits)]} for one in outcome.changes],
        "to_do": outcome.to_do,
        "warnings": outcome.warnings,
    }
    session.report(report, "\n".join([*lines, *[""] * bool(notes), *notes]))


def _shown(place: str, value: object) -> str:
    """The commands of hooks differ only in the event, so they are left to --json."""
    if value is None or place.startswith("hooks."):
        return place or "the file"
    return ": ".join(filter(None, [place, value if isinstance(value, str) else json.dumps(value)]))
