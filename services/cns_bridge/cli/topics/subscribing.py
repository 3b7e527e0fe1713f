"""cns subscribe, cns unsubscribe."""

import click

from cns_bridge.cli.session import Session, command
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.topics import check_pattern


@command()
@click.argument("pattern")
@click.option("--latest", is_flag=True, help="Keep only the newest unread packet of each topic.")
def subscribe(session: Session, pattern: str, latest: bool) -> None:
    """Have a topic's packets come to your inbox.

    In PATTERN, '*' is one word and '**' is the rest. It lasts until it is undone, and the retained values
    come first.

    \b
    Example:
      cns subscribe 'boat.**' --as logger
    """
    pattern = check_pattern(pattern)
    session.agent.subscribe(pattern, latest=latest)
    session.report(
        {"agent": session.identity, "pattern": pattern, "latest": latest},
        f"{session.identity} is subscribed to {pattern}{', for the latest only' * latest}.",
    )


@command()
@click.argument("pattern")
def unsubscribe(session: Session, pattern: str) -> None:
    """End a subscription.

    PATTERN is as it was subscribed to. Mail that has come stays in the inbox.

    \b
    Example:
      cns unsubscribe 'boat.**' --as logger
    """
    pattern = check_pattern(pattern)
    existed = session.agent.unsubscribe(pattern)
    session.report(
        {"agent": session.identity, "pattern": pattern, "existed": existed},
        f"{session.identity} is no longer subscribed to {pattern}." if existed else None,
    )
    if not existed:
        hint = did_you_mean(pattern, session.agent.subscriptions())
        session.note(f"{session.identity} had no subscription to {pattern}{hint}.")
