"""cns remember, cns recall, cns forget."""

import click

from cns_bridge.cli.session import Session, agent_names, command, timeout_option
from cns_bridge.client.agent import Agent
from cns_bridge.client.verbs.memory import DEFAULT_BUDGET, GUARDIAN
from cns_bridge.errors import CnsError

_timeout = timeout_option(30.0, "How long to wait.")
_owner = click.option(
    "--agent",
    shell_complete=agent_names,
    metavar="NAME",
    help="Another agent's memory. Only human may give this.",
)


def _agent(session: Session) -> Agent:
    """Fails at once, with nothing sent, if no answer can come."""
    agent = session.agent
    for service in ("transport", GUARDIAN):
        if not session.is_running(service):
            raise CnsError(
                f"memory is kept by the guardian, and the {service} is not running; start it with 'cns up --detach'"
            )
    return agent


@command()
@click.argument("text", required=False)
@click.option("--pin", is_flag=True, help="Recall it first, in every conversation.")
@click.option(
    "--kind",
    metavar="K",
    help="prohibition, instruction, decision, task, error, fix, value, insight, or a word of yours. "
    "[default: guessed]",
)
@_owner
@_timeout
def remember(
    session: Session, text: str | None, pin: bool, kind: str | None, agent: str | None, timeout: float
) -> None:
    """Keep a note that must outlast the context, and print its id.

    TEXT left out is read from standard input. What looks like a credential is masked. A note counts as the
    user's only if human stores it, so give a coding agent a rule with --agent, not with --as.

    \b
    Example:
      cns remember --pin "Never touch the production database."
    """
    keeper = _agent(session)
    try:
        note_id = keeper.remember(session.text(text), pin=pin, kind=kind, agent=agent, timeout=timeout)
    except ValueError as error:
        raise CnsError(str(error)) from None
    session.report({"id": note_id}, note_id)


@command()
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    default=DEFAULT_BUDGET,
    show_default=True,
    metavar="N",
    help="The budget.",
)
@_owner
@_timeout
def recall(session: Session, max_tokens: int, agent: str | None, timeout: float) -> None:
    """Print what was kept for an agent.

    Pinned notes come first, then open requests, then the newest and most useful.

    \b
    Example:
      cns recall --max-tokens 500 --as scout
    """
    recalled = _agent(session).recall(max_tokens, agent=agent, timeout=timeout)
    session.report(recalled.to_dict(), recalled.text or None)
    if not recalled:
        count = sum(recalled.left_out.values())
        session.hint(
            f"{count} left out: nothing fits in {max_tokens} tokens."
            if count
            else "Nothing is kept yet; add a note with 'cns remember'."
        )


@command()
@click.argument("note_id", metavar="ID")
@_owner
@_timeout
def forget(session: Session, note_id: str, agent: str | None, timeout: float) -> None:
    """Remove a note from the whole home, or dismiss an open request.

    ID follows the '#' in 'cns recall'; any unique start of it will do.

    \b
    Example:
      cns forget 3fa81c07
    """
    session.tell_of_a_backup()
    forgotten = _agent(session).forget(note_id, agent=agent, timeout=timeout)
    session.report(forgotten, f"forgot {forgotten['id']}")
