"""cns pool add, list and remove."""

from dataclasses import asdict

import click

from cns_bridge.bus.pools import managing
from cns_bridge.cli.session import Session, agent_names, command, shared_options
from cns_bridge.errors import CnsError


@click.group(params=shared_options())
def pool() -> None:
    """Share tasks among agents: each goes to exactly one.

    \b
    Example:
      cns pool add builders ann bob
      cns ask builders "build the docs"
    """


@command(group=pool)
@click.argument("name")
@click.argument("members", metavar="MEMBER...", nargs=-1, required=True, shell_complete=agent_names)
def add(session: Session, name: str, members: tuple[str, ...]) -> None:
    """Put agents in a pool, making it and them if they are new.

    \b
    Example:
      cns pool add builders ann bob
    """
    for member in members:
        managing.join(session.home, name, member)
    _report(session, managing.get(session.home, name))


@command("list", group=pool)
def list_pools(session: Session) -> None:
    """List the pools, with their members and tasks.

    \b
    Example:
      cns pool list --json
    """
    pools = [managing.get(session.main_home, name) for name in managing.names(session.main_home)]
    rows = [(one.name, one.waiting, one.taken, ", ".join(one.members)) for one in pools]
    if_none = "There is no pool; make one with 'cns pool add NAME MEMBER'."
    session.report_table(map(asdict, pools), ("POOL", "WAITING", "TAKEN", "MEMBERS"), rows, if_none)


@command(group=pool)
@click.argument("name", shell_complete=agent_names)
@click.argument("members", metavar="[MEMBER]...", nargs=-1, shell_complete=agent_names)
def remove(session: Session, name: str, members: tuple[str, ...]) -> None:
    """Take members out of a pool, or with none, end the pool.

    The agents stay. A pool that still has tasks is not ended.

    \b
    Example:
      cns pool remove builders bob
    """
    home = session.main_home
    found = managing.get(home, name)
    if strangers := [member for member in members if member.lower() not in found.members]:
        raise CnsError(f"{strangers[0]!r} is not in the pool {found.name!r}; see 'cns pool list'")
    for member in members:
        managing.leave(home, name, member)
    if members:
        _report(session, managing.get(home, name))
    else:
        managing.remove(home, name)
        session.report({"name": found.name}, f"Removed the pool {found.name}.")


def _report(session: Session, one: managing.Pool) -> None:
    session.report(asdict(one), f"The pool {one.name} has {', '.join(one.members) or 'no members'}.")
