"""cns reflex review."""

from collections.abc import Sequence

import click

from cns_bridge.cli import render
from cns_bridge.cli.reflexes.access import request, stored
from cns_bridge.cli.reflexes.reading import effect
from cns_bridge.cli.session import Session, command, with_id
from cns_bridge.contracts.schemas import VERDICT_SCHEMA
from cns_bridge.pincher.records import Review
from cns_bridge.protocol.text import one_line


def _show(session: Session, reviews: list[Review]) -> None:
    if session.json:
        for one in reviews:
            session.report(one.to_dict(), None)
    elif reviews:
        rows = [
            (render.short_id(one.id), one.kind, one.count, one_line(one.text, 60), one.reflex, effect(one))
            for one in reviews
        ]
        session.say(render.table(("ID", "KIND", "SEEN", "TEXT", "REFLEX", "DOES"), rows))
        session.say("\nGive a verdict with 'cns reflex review --confirm ID' or '--reject ID'.")
    else:
        session.say("Nothing awaits review.")


@command()
@click.option("--confirm", metavar="ID", multiple=True, help="Make it an example. May be repeated.")
@click.option("--reject", metavar="ID", multiple=True, help="Never let it fire that reflex. May be repeated.")
@click.option("--reflex", "name", metavar="NAME", help="With --confirm: the reflex that gets the example.")
def review(session: Session, confirm: Sequence[str], reject: Sequence[str], name: str | None) -> None:
    """List similar matches and proposed reflexes, or give verdicts.

    \b
    Example:
      cns reflex review --confirm 3f2a
    """
    if name is not None and not confirm:
        raise click.UsageError("--reflex goes with --confirm")
    with stored(session) as store:
        reviews = store.reviews()
    verdicts: dict[str, str] = {}
    for verdict, prefixes in (("confirm", confirm), ("reject", reject)):
        for prefix in prefixes:
            (one,) = with_id(
                prefix, reviews, lambda one: one.id, "among the reviews; see 'cns reflex review'"
            )
            if verdicts.setdefault(one.id, verdict) != verdict:
                raise click.UsageError(f"{prefix} is both confirmed and rejected")
    if not verdicts:
        _show(session, reviews)
    for review_id, verdict in verdicts.items():
        reply = request(session, VERDICT_SCHEMA, {"id": review_id, "verdict": verdict, "reflex": name})
        session.report(reply.body.data, reply.body.message)
