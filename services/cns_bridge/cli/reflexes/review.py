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
from cns_bridge.operating import wording
from cns_bridge.operating.reflexes import effect
from cns_bridge.pincher.records import Fire, Review
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.moments import local_time


def _reviews_table(reviews: list[Review]) -> str:
    rows = [
        (wording.short_id(one.id), one.kind, one.count, one_line(one.text, 60), one.reflex, effect(one))
        for one in reviews
    ]
    table = render.table(("ID", "KIND", "SEEN", "TEXT", "REFLEX", "DOES"), rows)
    return f"{table}\n\nGive a verdict with 'cns reflex review --confirm ID' or '--reject ID'."


def _fires_table(fires: list[Fire]) -> str:
    rows = [
        (
            wording.short_id(fire.id),
            local_time(fire.time),
            fire.sender,
            f"{fire.match} {fire.confidence:.2f}",
            one_line(fire.text, 60),
            fire.reflex,
            one_line(json.dumps(fire.slots, ensure_ascii=False), 60) if fire.slots else "",
        )
        for fire in fires
    ]
    table = render.table(("ID", "WHEN", "FROM", "MATCH", "TEXT", "REFLEX", "SLOTS"), rows)
    return f"{table}\n\nIf one should not have fired, say so with 'cns reflex wrong ID'."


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
            fires = store.fires(recent)
            session.report_each(map(asdict, fires), _fires_table(fires) if fires else "Nothing has fired.")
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
        text = _reviews_table(reviews) if reviews else "Nothing awaits review."
        session.report_each((one.to_dict() for one in reviews), text)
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
