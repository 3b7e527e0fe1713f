"""cns questions."""

import time
from typing import Any

import click

from cns_bridge.cli.session import Session, command, with_id
from cns_bridge.errors import CnsError
from cns_bridge.operating import wording
from cns_bridge.operating.answers import settle_question, unsettled_questions
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.spans import rough_span


@command()
@click.argument("text", required=False)
@click.option("--answer", metavar="ID", help="Answer this question with TEXT.")
@click.option("--accept", metavar="ID", help="Answer it with its best answer so far.")
@click.option("--dismiss", metavar="ID", help="Close it with no answer. TEXT is the reason, for its asker.")
def questions(session: Session, text: str | None, **chosen: str | None) -> None:
    """List the escalator's open questions, or settle one.

    A question is open until it is answered, even if its packet was taken from the inbox. ID may be any
    unique prefix of its id, or of the id of the packet that asked it.

    \b
    Example:
      cns questions
      cns questions --answer 3f2a "wait for the fog to lift"
      cns questions --dismiss 3f2a "asked twice"
    """
    given = {verb: prefix for verb, prefix in chosen.items() if prefix is not None}
    if len(given) > 1:
        raise click.UsageError("give only one of --answer, --accept and --dismiss")
    if text is not None and not given.keys() & {"answer", "dismiss"}:
        raise click.UsageError("TEXT goes with --answer ID or --dismiss ID")
    found = (
        session.agent.questions()
        if session.home.is_joined
        else unsettled_questions(session.home, session.identity)
    )
    if not given:
        _show(session, found)
        return
    if session.identity != HUMAN:
        raise CnsError(f"only {HUMAN} may answer or dismiss a question")
    ((verb, prefix),) = given.items()
    named = [(one[key], one) for one in found for key in ("id", "about")]
    (_, question), *others = with_id(
        prefix, named, lambda pair: pair[0], "among the open questions; see 'cns questions'"
    )
    if others:
        raise CnsError(f"several askers used the id {prefix!r}; give the id that 'cns questions' shows")
    if verb == "accept" and not (text := question["best_answer"]):
        raise CnsError("that question has no best answer so far; use --answer ID TEXT")
    message = (text or "") if verb == "dismiss" else session.text(text)
    if verb != "dismiss" and not message.strip():
        raise CnsError("the answer is empty, so the question stays open; give the answer as TEXT")
    _settle(session, question, message, dismiss=verb == "dismiss")


def _settle(session: Session, question: dict[str, Any], text: str, *, dismiss: bool) -> None:
    asker, outcome = question["asker"], "dismissed" if dismiss else "answered"
    if not settle_question(session.agent, question["id"], text, dismiss=dismiss):
        session.note(
            "The escalator or the transport is not running, so this waits; start them with 'cns up'."
        )
    said = f"{outcome} {wording.short_id(question['id'])}, for {asker}"
    session.report({"id": question["id"], "to": asker, "outcome": outcome}, said)


def _show(session: Session, found: list[dict[str, Any]]) -> None:
    waiting = session.agent.reader.waiting() if found and session.identity == HUMAN else None
    in_inbox = (
        None if waiting is None else {packet.id for _, packet in waiting if wording.is_question(packet)}
    )
    rows = []
    for one in found:
        one["in_inbox"] = None if in_inbox is None else one["id"] in in_inbox
        where = one["tier"] + (
            ", not in the inbox" if (one["tier"], one["in_inbox"]) == (HUMAN, False) else ""
        )
        waited, best = rough_span(max(time.time() - one["since"], 0)), one["best_answer"]
        text = one_line(one["text"] or str(one["data"]), 80)
        rows.append(
            [wording.short_id(one["id"]), one["asker"], where, waited, text, best and one_line(best, 60)]
        )
    headings = "ID", "FROM", "WITH", "FOR", "QUESTION", "BEST ANSWER SO FAR"
    session.report_table(found, headings, rows, "No question is open.")
