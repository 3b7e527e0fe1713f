"""cns reflex review and wrong."""

import json
from collections.abc import Sequence
from dataclasses import asdict

import click

from cns_bridge.cli import render
from cns_bridge.cli.reflexes.access import stored
from cns_bridge.cli.reflexes.changing import change, report, yes_option
from cns_bridge.cli.session import Session, command, with_id
from cns_bridge.contracts.schemas import VERDICT_SCHEMA
from cns_bridge.operating.reflexes import effect
from cns_bridge.pincher.records import Fire, Review
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.moments import local_time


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


def _show_fires(session: Session, fires: list[Fire]) -> None:
    if session.json:
        for fire in fires:
            session.report(asdict(fire), None)
    elif fires:
        rows = [
            (
                render.short_id(fire.id),
                local_time(fire.time),
                fire.sender,
                f"{fire.match} {fire.confidence:.2f}",
                one_line(fire.text, 60),
                fire.reflex,
                one_line(json.dumps(fire.slots, ensure_ascii=False), 60) if fire.slots else "",
            )
            for fire in fires
        ]
        session.say(render.table(("ID", "WHEN", "FROM", "MATCH", "TEXT", "REFLEX", "SLOTS"), rows))
        session.say("\nIf one should not have fired, say so with 'cns reflex wrong ID'.")
    else:
        session.say("Nothing has fired.")


@command()
@click.option("--confirm", metavar="ID", multiple=True, help="Make it an example. May be repeated.")
@click.option("--reject", metavar="ID", multiple=True, help="Never let it fire that reflex. May be repeated.")
@click.option("--reflex", "name", metavar="NAME", help="With --confirm: the reflex that gets the example.")
@click.option(
    "--recent",
    metavar="[N]",
    type=click.IntRange(1, 10_000),
    is_flag=False,
    flag_value=20,
    help="List the last N fires instead, exact or similar.  [default: 20]",
)
@yes_option
def review(
    session: Session,
    confirm: Sequence[str],
    reject: Sequence[str],
    name: str | None,
    recent: int | None,
    yes: bool,
) -> None:
    """List similar matches and proposed reflexes, or give verdicts.

    \b
    Example:
      cns reflex review --confirm 3f2a
    """
    if name is not None and not confirm:
        raise click.UsageError("--reflex goes with --confirm")
    if recent and (confirm or reject):
        raise click.UsageError("--recent only lists; for a fire that was wrong, use 'cns reflex wrong ID'")
    with stored(session) as store:
        if recent:
            _show_fires(session, store.fires(recent))
            return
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
        data = {"id": review_id, "verdict": verdict, "reflex": name}
        report(session, change(session, VERDICT_SCHEMA, data, yes))


@command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@yes_option
def wrong(session: Session, ids: Sequence[str], yes: bool) -> None:
    """Say that a stimulus should not have fired.

    Neither it nor what is nearer to it fires that reflex again. ID is the stimulus's, as 'cns sense --json'
    and 'cns reflex review --recent' show it, or that of a similar match under review.

    \b
    Example:
      cns reflex wrong 3f2a
    """
    with stored(session) as store:
        known = [(fire.id, "wrong") for fire in store.fires()]
        known += [(one.id, "reject") for one in store.reviews() if one.kind == "similar"]
    missing = "among the fires; see 'cns reflex review --recent'"
    for found, verdict in [with_id(prefix, known, lambda one: one[0], missing)[-1] for prefix in ids]:
        report(session, change(session, VERDICT_SCHEMA, {"id": found, "verdict": verdict}, yes))
