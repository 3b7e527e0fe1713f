"""cns triggers."""

import json
import time
from typing import Any

import click

from cns_bridge.cli import render
from cns_bridge.cli.session import Session, command
from cns_bridge.operating.services import require_pincher
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.spans import format_span

_HEADINGS = ("STATE", "LAST READING", "LAST FIRE", "WHY NOT")


@command()
@click.argument("name", required=False)
def triggers(session: Session, name: str | None) -> None:
    """Show how each trigger stands, and why it did not fire.

    With NAME, show that trigger on each of its topics.

    \b
    Example:
      cns triggers hall
    """
    require_pincher(session.home)
    found = session.agent.triggers(name)
    rows = [(one["name"], one["topic"], *_cells(one)) for one in found]
    if_none = "There are no triggers; add a [triggers.NAME] to cns.toml, and run 'cns reload'."
    session.report_table(found, ("TRIGGER", "TOPIC", *_HEADINGS), rows, if_none)
    if found and not session.json:
        topics = found[0].get("topics", [])
        if any(one["topic"] != found[0]["topic"] for one in topics):
            rows = [(one["topic"], *_cells(one)) for one in topics]
            session.say("\n" + render.table(("TOPIC", *_HEADINGS), rows))
        if 0 < len(topics) < found[0]["topic_count"]:
            session.note(f"These are {len(topics):,} of its {found[0]['topic_count']:,} topics.")


def _cells(one: dict[str, Any]) -> tuple[str | None, ...]:
    now, state, reading = time.time(), one["state"], one["last_reading"]
    if one["then_at"]:
        state += f", then in {format_span(max(0.0, one['then_at'] - now))}"
    heard = None
    if reading:
        heard = _ago(reading["time"], now) or "earlier"
        if reading["value"] is not None:
            heard = f"{one_line(json.dumps(reading['value'], ensure_ascii=False), 30)}, {heard}"
    return state, heard, _ago(one["last_fire"], now), one["why"] and one_line(one["why"], 300)


def _ago(moment: float | None, now: float) -> str | None:
    return None if moment is None else f"{format_span(max(0.0, now - moment))} ago"
