"""cns trace."""

import click

from cns_bridge.cli.observing.history import read_index
from cns_bridge.cli.session import Session, command
from cns_bridge.ledger import drawing, tracing


@command()
@click.argument("node_id", metavar="ID")
@click.option(
    "--format",
    "style",
    type=click.Choice(list(drawing.FORMATS)),
    default="tree",
    show_default=True,
    help="How to draw it.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, 1_000_000),
    default=tracing.DEFAULT_LIMIT,
    show_default=True,
    help="The most steps to show.",
)
def trace(session: Session, node_id: str, style: str, limit: int) -> None:
    """Show what led to a packet or decision, and what followed.

    Each step has the time since its cause, and where its packet is now: waiting, being handled, handled
    or dead. A publication that nobody read is expired, replaced, dropped or not delivered. Where the bus
    cannot tell, it says unknown.

    \b
    Example:
      cns trace 3f2a9c1e
      cns trace 3f2a9c1e --format dot | dot -Tsvg > story.svg
    """
    if session.home.is_joined:
        story = session.agent.trace(node_id, limit=limit)
    else:
        story = read_index(session, lambda db: tracing.trace(db, session.home, node_id, limit))
    session.report(story, None if session.json else "\n".join(drawing.FORMATS[style](story)))
    if story["truncated"]:
        session.note(drawing.CUT)
    if story["same_id"]:
        session.note(f"Later packets used the same id. They are on record as: {', '.join(story['same_id'])}")
