"""cns reflex eval. It needs no services."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO

import click

from cns_bridge.cli import render
from cns_bridge.cli.progress import track
from cns_bridge.cli.reflexes.access import parsed, stored
from cns_bridge.cli.session import Session, command
from cns_bridge.contracts.slots import Slots
from cns_bridge.errors import CnsError
from cns_bridge.pincher.files import read_cases, read_lessons
from cns_bridge.pincher.homes import embedder_of, open_reflexes
from cns_bridge.pincher.offer import Offer
from cns_bridge.pincher.records import Entry, Match
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings import settings_of

if TYPE_CHECKING:
    from cns_bridge.pincher.evaluation import Evaluation

_CONFUSIONS_SHOWN, _FAILURES_SHOWN = 5, 50


def _with_slots(reflex: str | None, slots: Slots | None) -> str:
    return (reflex or "-") + (f" {json.dumps(slots, ensure_ascii=False)}" if slots else "")


def _got(found: Match, offers: Sequence[Offer]) -> str:
    if offers:
        return f"an offer of {_with_slots(offers[0].reflex, offers[0].slots)}: {found.reason}"
    return _with_slots(found.reflex, found.slots) if found.reflex else found.reason


def _lines(scores: "Evaluation") -> list[str]:
    shares = [
        *scores.rows(),
        ("in-scope inputs that fire the right reflex with the right slots", scores.right_rate),
        ("of right fires with slots, those with the right ones (slot accuracy)", scores.slot_accuracy),
    ]
    lines = [f"{'-' if share is None else f'{share * 100:.1f} %':>8}  {label}" for label, share in shares]
    lines.append(f"{scores.wrong_fires:8,}  wrong fires: another reflex, other slots, or out of scope")
    outcomes = [
        (name.replace("_", " "), scores.outcomes[name, True], scores.outcomes[name, False])
        for name in ("fired", "offered", "passed_on")
    ]
    lines += ["", render.table(("OUTCOME", "RIGHT", "WRONG"), outcomes)]
    if scores.confusions:
        confusions = [
            (expected or "(out of scope)", fired, times)
            for (expected, fired), times in scores.confusions.most_common(_CONFUSIONS_SHOWN)
        ]
        lines += ["", render.table(("EXPECTED", "FIRED", "TIMES"), confusions)]
    failures = sorted(scores.failures, key=lambda failure: failure.kind == "missed")
    if failures:
        rows = [
            (
                kind,
                one_line(case.text, 60),
                _with_slots(case.reflex, case.slots),
                _got(found, offers),
            )
            for kind, case, found, offers in failures[:_FAILURES_SHOWN]
        ]
        lines += ["", render.table(("FAILURE", "TEXT", "EXPECTED", "GOT"), rows)]
    if len(failures) > _FAILURES_SHOWN:
        lines.append(f"... and {len(failures) - _FAILURES_SHOWN:,} more; --json lists them all.")
    return lines


@command("eval")
@click.argument("file", type=click.File("rb"), default="-")
@click.option(
    "--train", type=click.File("rb"), help="Match against this file's reflexes, not the taught ones."
)
def evaluate(session: Session, file: BinaryIO, train: BinaryIO | None) -> None:
    """Score the reflexes on labelled stimuli, and fire nothing.

    FILE is CSV or JSON Lines with text and reflex. A row whose reflex is empty or 'oos' is out of scope,
    and should escalate. A row may give the slots that it expects, as an object.

    \b
    Example:
      cns reflex eval held-out.csv
    """
    from cns_bridge.pincher.reflexes import Reflexes

    home, cases = session.main_home, parsed(file, read_cases)
    settings = settings_of(home)
    if not cases:
        raise CnsError(f"{file.name} has no rows to score")
    with (
        Reflexes(
            embedder=embedder_of(home, settings),
            harmless=settings.harmless_actions,
            language=settings.pincher.language,
        )
        if train
        else open_reflexes(home, settings) as reflexes
    ):
        if train:
            with stored(session) as store:
                lists = store.entries()
            lessons = [lesson for _, lesson in parsed(train, read_lessons)]
            own = {lesson.list.casefold() for lesson in lessons if isinstance(lesson, Entry)}
            reflexes.learn([*(entry for entry in lists if entry.list.casefold() not in own), *lessons])
        if not reflexes:
            raise CnsError("no reflex has been taught; import some, or give --train FILE")
        if unknown := sorted({case.reflex for case in cases if case.reflex and case.reflex not in reflexes}):
            session.note(f"Warning: rows expect reflexes that are not taught: {one_line(', '.join(unknown))}")
        scores = reflexes.evaluate(track(cases, "Matching", len(cases)))
    kind, failures = reflexes.embedder.kind, [failure.to_dict() for failure in scores.failures]
    heading = f"{scores.in_scope:,} in scope, {scores.out_of_scope:,} out of scope; {kind}"
    session.report(
        {**scores.to_dict(), "embedder": kind, "failures": failures}, "\n".join([heading, *_lines(scores)])
    )
