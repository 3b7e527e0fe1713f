"""cns reflex list, export and match. None needs the services."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import click

from cns_bridge.cli import render
from cns_bridge.cli.reflexes.access import stored, warn_of_set_aside
from cns_bridge.cli.reflexes.teaching import counted_lessons
from cns_bridge.cli.session import Session, command
from cns_bridge.errors import CnsError, MalformedError
from cns_bridge.operating.reflexes import dry_run, effect, lessons_of, would_offer
from cns_bridge.pincher.files import MOST_BYTES, write_lessons
from cns_bridge.pincher.homes import open_reflexes
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.offer import offer_field
from cns_bridge.pincher.records import match_fields
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.text import decode_text, one_line, printable
from cns_bridge.runtime.settings import settings_of

_NONE_YET = "No reflex has been taught; see 'cns reflex teach --help'."


@command("list")
@click.argument("name", required=False)
def list_reflexes(session: Session, name: str | None) -> None:
    """List the reflexes, or one reflex's examples.

    \b
    Example:
      cns reflex list stop
    """
    with stored(session) as store:
        reflexes = {reflex.name: reflex for reflex in store.reflexes()}
        name = name and Names(reflexes).spelling(name)
        warn_of_set_aside(session, store, name)
        lessons = lessons_of(store, name) if name else []
    if name is not None:
        if name not in reflexes:
            raise CnsError(f"there is no reflex {name!r}{did_you_mean(name, reflexes)}")
        for lesson in lessons:
            session.report(lesson.to_dict(), "not: " * lesson.counter + one_line(lesson.text, 1000))
    else:
        rows = [(reflex.name, reflex.examples, effect(reflex)) for reflex in reflexes.values()]
        text = render.table(("REFLEX", "EXAMPLES", "DOES"), rows) if rows else _NONE_YET
        session.report_each(({"reflex": one.name, **asdict(one)} for one in reflexes.values()), text)


@command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"]),
    help="[default: by FILE's ending; else csv, or jsonl under --json]",
)
def export(session: Session, file: Path | None, form: Literal["csv", "jsonl"] | None) -> None:
    """Write every list, example and counter-example, in a form that import reads.

    \b
    Example:
      cns reflex export reflexes.csv
    """
    file = None if file == Path("-") else file
    as_json = file.suffix.lower() in (".jsonl", ".json", ".ndjson") if file else session.json
    with stored(session) as store:
        lessons = store.everything()
        warn_of_set_aside(session, store)
    written = io.StringIO(newline="")
    write_lessons(lessons, written, form or ("jsonl" if as_json else "csv"))
    text = written.getvalue()
    if file:
        file.write_bytes(text.encode())
        sorts, what = counted_lessons(lessons)
        session.report({"path": str(file), **sorts}, f"Wrote {what} to {file}.")
    else:
        sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
        sys.stdout.buffer.flush()


def _input_lines(session: Session) -> Iterator[str]:
    """Each line as soon as it is complete, so that a program can hold a conversation through pipes."""
    if sys.stdin.isatty():
        session.note("Type one stimulus a line, then press Ctrl-D.")
    read, number = sys.stdin.buffer.readline, 0
    while data := read(MOST_BYTES + 1):
        if not number and (b"\0" in data or data.startswith((b"\xff\xfe", b"\xfe\xff"))):
            data += sys.stdin.buffer.read(MOST_BYTES)  # UTF-16 cannot be cut at a byte
        if len(data) > MOST_BYTES:
            raise CnsError(f"standard input, line {number + 1}: it is longer than {MOST_BYTES >> 20} MiB")
        try:
            text = decode_text(data)
        except MalformedError as error:
            raise CnsError(f"standard input, line {number + error.lineno}: {error.msg}") from None
        for line in io.StringIO(text, newline=None):
            number += 1
            yield line.removesuffix("\n")


@command()
@click.argument("text", required=False)
def match(session: Session, text: str | None) -> None:
    """Show how a stimulus would match, and fire nothing.

    With no TEXT, each line of standard input gets one result.

    \b
    Example:
      cns reflex match "kill the engine"
    """
    from cns_bridge.pincher.asking.answers import question

    settings = settings_of(session.main_home)
    with open_reflexes(session.main_home, settings) as reflexes:
        for line in _input_lines(session) if text is None else [text]:
            found = dry_run(reflexes, settings, line)
            offers = [] if found.reflex else would_offer(reflexes, settings, line)
            session.report(
                {"text": line, **match_fields(found), **offer_field(offers)},
                f"{found.match:8}{found.confidence:.2f}  {found.nearest or '-'}  ({found.reason})"
                + (f"  {printable(json.dumps(found.slots, ensure_ascii=False))}" if found.slots else "")
                + (f"  asks: {question(offers)}" if offers else ""),
            )
