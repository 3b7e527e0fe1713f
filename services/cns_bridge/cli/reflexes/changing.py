"""Asking before a change to the reflexes loses something, saying what it lost, and cns reflex undo."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from cns_bridge.cli import render
from cns_bridge.cli.reflexes.access import stored
from cns_bridge.cli.session import Session, command
from cns_bridge.contracts.schemas import REFLEX_UNDO_SCHEMA
from cns_bridge.operating.reflexes import Changed, WouldLose, change_reflexes
from cns_bridge.pincher.changes import Request
from cns_bridge.pincher.edits import Loss, Unconfirmed, in_brief
from cns_bridge.timing.moments import local_time

yes_option = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking, whatever is lost.")


def change(session: Session, schema: str, data: dict[str, Any], yes: bool) -> Changed:
    """A person is asked about any loss. A script is refused only a loss that it did not name."""
    terms: bool | str = "" if not yes and _can_ask(session) else yes
    while True:
        try:
            return change_reflexes(session.agent, schema, data, terms)
        except WouldLose as question:
            _ask(session, question.losses)
            terms = question.yes


def agreed(session: Session, lost: list[Loss], yes: bool) -> list[str]:
    """Raises unless losses that are known beforehand pass on the same terms. Gives them in words."""
    if lost and not yes and _can_ask(session):
        _ask(session, in_brief(lost))
    elif not Request(yes=yes).agrees_to(lost):
        raise Unconfirmed(lost)
    return in_brief(lost)


def report(session: Session, changed: Changed) -> None:
    session.report(changed.facts, changed.said)
    tell(session, changed)


def tell(session: Session, changed: Changed) -> None:
    if changed.lost:
        session.note(
            "\n".join([*changed.lost, f"To take that back, run 'cns reflex undo {changed.change}'."])
        )


def _can_ask(session: Session) -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and not session.json)


def _ask(session: Session, losses: Sequence[str]) -> None:
    session.note("\n  ".join(["If you go ahead:", *losses]))
    click.confirm("Go ahead?", abort=True, err=True)


@command()
@click.argument("number", metavar="[CHANGE]", type=click.IntRange(min=1), required=False)
@click.option("--list", "is_listing", is_flag=True, help="List the changes on record instead, newest first.")
@yes_option
def undo(session: Session, number: int | None, is_listing: bool, yes: bool) -> None:
    """Take back your last change to the reflexes or lists, or the one with that number.

    Run it again to go further back. An undo is a change too, and is taken back by its number.

    \b
    Example:
      cns reflex undo
    """
    if is_listing:
        _list(session)
        return
    undone = change(session, REFLEX_UNDO_SCHEMA, {"change": number}, yes or not _can_ask(session))
    report(session, undone._replace(facts={**undone.facts, "change": undone.change}))


def _list(session: Session) -> None:
    with stored(session) as store:
        changes = store.recent_changes()
    rows = [(one.id, local_time(one.time), one.sender, one.summary, one.undone_by or "") for one in changes]
    heading = "CHANGE", "WHEN", "BY", "WHAT", "UNDONE BY"
    text = render.table(heading, rows) if rows else "No change is on record."
    session.report_each((one._asdict() for one in changes), text)
