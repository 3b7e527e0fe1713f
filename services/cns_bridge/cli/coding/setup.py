"""cns setup."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import click

from cns_bridge import _extras
from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.cli.session import Session, command
from cns_bridge.integrations.coding import clients
from cns_bridge.protocol.names import HUMAN

memory_option = click.option(
    "--memory/--no-memory",
    default=None,
    help="Whether sentences of its conversations are kept as notes. [default: as it is, or else kept]",
)


def chosen_name(session: Session) -> str | None:
    """The name that --as or CNS_AGENT gives. An agent that sets up another does not pass its own on."""
    is_exported = session.identity == os.environ.get("CNS_AGENT", "").lower() != HUMAN
    return session.identity if session.is_named_here or is_exported else None


def memory_notice(session: Session, is_kept: bool) -> str:
    if not is_kept:
        return "Nothing from your prompts is kept. To have notes of them survive a compaction, use --memory."
    where = "the home of the bus's services" if session.location.is_joined else session.location.path
    return (
        f"Before each compaction, sentences from your prompts and the conversation are kept as notes in {where} "
        "(state/guardian and bus/journal), with the secrets that are recognised masked. To keep none, use --no-memory."
    )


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
@memory_option
@click.option("--remove", is_flag=True, help="Undo the set-up. The agent and its mail stay.")
def setup(
    session: Session,
    client: str,
    project: Path,
    does: str | None,
    pool: str | None,
    memory: bool | None,
    remove: bool,
) -> None:
    """Connect a coding agent: tools, hooks and permissions.

    Safe to repeat. The agent is named by --as, or else after the project and the client, and is added if it is new.

    \b
    Example:
      cns setup claude --as coder --project ~/src/app
      cns setup claude --project ~/src/app --remove
    """
    from cns_bridge.integrations.coding import projects

    chosen, project = clients.named(client), project.resolve()
    if remove:
        outcome = projects.remove(session.location, chosen, project)
        heading = f"{chosen.title} is {'no longer' if outcome.changes else 'not'} set up in {project}."
    elif not project.is_dir():
        raise click.BadParameter(f"there is no folder {project}", param_hint="--project")
    else:
        _extras.require("mcp", "cns setup")
        outcome = projects.install(
            session.location, chosen, project, chosen_name(session), does, pool, memory=memory
        )
        in_pool = f", in the pool {pool.lower()}" if pool else ""
        heading = (
            f"{chosen.title} in {project} is the agent {outcome.plan.name}{in_pool}, from its next start."
        )
    if not (outcome.changes or remove or pool or memory is not None):
        heading += " Nothing had to be changed."
    lines = [heading]
    for change in outcome.changes:
        lines.append(f"\n{change.file}{'' if change.content else ' (deleted)'}")
        lines += [f"  {edit.verb} {_shown(edit.place, edit.value)}" for edit in change.edits]
    notes = [*outcome.to_do, *(f"Warning: {warning}." for warning in outcome.warnings)]
    if not remove:
        notes.insert(0, memory_notice(session, outcome.plan.memory))
    if not (remove or session.is_running()):
        notes.append("The bus is not running; start it with 'cns up --detach'.")
    report = {
        "client": client,
        "project": str(project),
        "agent": outcome.plan.name,
        "pools": pools_of(session.location.path, outcome.plan.name),
        "memory": outcome.plan.memory,
        "changes": [{"file": str(one.file), "edits": [*map(asdict, one.edits)]} for one in outcome.changes],
        "to_do": outcome.to_do,
        "warnings": outcome.warnings,
    }
    if notes:
        lines += ["", *notes]
    session.report(report, "\n".join(lines))


def _shown(place: str, value: object) -> str:
    """The commands of hooks differ only in the event, so they are left to --json."""
    if value is None or place.startswith("hooks."):
        return place or "the file"
    return ": ".join(filter(None, [place, value if isinstance(value, str) else json.dumps(value)]))
