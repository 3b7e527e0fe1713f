"""cns reflex teach, import and forget."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import BinaryIO

import click

from cns_bridge.cli.progress import track
from cns_bridge.cli.reflexes.access import parsed, request
from cns_bridge.cli.reflexes.sense import require_pincher
from cns_bridge.cli.render import counted
from cns_bridge.cli.session import Session, command
from cns_bridge.contracts.schemas import REFLEX_FORGET_SCHEMA, TEACH_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.pincher.files import at_line, read_lessons
from cns_bridge.pincher.homes import embedder_of
from cns_bridge.pincher.records import Lesson
from cns_bridge.runtime.settings import Settings, settings_of

# Small enough that storing one keeps a stimulus waiting for only a few milliseconds.
_CHUNK = 100
_SURELY_SHORT = 250  # bytes


def _send(session: Session, lessons: Sequence[Lesson]) -> tuple[dict[str, int], str]:
    """The counts of what was taught, and the same in words."""
    counts = Counter(added=0, known=0, moved=0)
    for number in track(range(len(lessons)), "Teaching", len(lessons)):
        if number % _CHUNK == 0:
            chunk = [lesson.to_dict() for lesson in lessons[number : number + _CHUNK]]
            try:
                counts.update(request(session, TEACH_SCHEMA, {"lessons": chunk}).body.data)
            except CnsError as error:
                done = f"\nThe first {number:,} examples were taught; it is safe to give them again."
                raise CnsError(f"{error}{done if number else ''}") from None
    words = {"added": "new", "known": "known already", "moved": "taken from another reflex"}
    return dict(counts), ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if counts[key])


def _lessons_in(session: Session, settings: Settings, data: bytes) -> list[Lesson]:
    """Checks every row, so that a file with a bad one teaches nothing."""
    rows = read_lessons(data, settings.actions)
    # Only the embedder knows its limit, which is in tokens. It is loaded if a text could come near it.
    if long := [(line, lesson) for line, lesson in rows if len(lesson.text.encode()) > _SURELY_SHORT]:
        embedder = embedder_of(session.home, settings)
        for line, lesson in long:
            with at_line(line):
                embedder.embed(lesson.text)
    return [lesson for _, lesson in rows]


@command()
@click.argument("name")
@click.argument("examples", metavar="EXAMPLE...", nargs=-1)
@click.option("--action", metavar="A", help="Run this action, declared in cns.toml.")
@click.option("--reply", metavar="TEXT", help="Answer with this text.")
def teach(
    session: Session, name: str, examples: Sequence[str], action: str | None, reply: str | None
) -> None:
    """Teach a reflex, or add examples to one.

    With neither option, a new reflex runs the bare reflex chain, and a known one keeps what it does.
    Examples left out are read from standard input, one a line.

    \b
    Example:
      cns reflex teach stop "stop the engine" "all stop" --action stop
    """
    if action is not None and reply is not None:
        raise click.UsageError("give --action or --reply, not both")
    if not examples and sys.stdin and not sys.stdin.isatty():
        examples = [line for line in session.text(None).splitlines() if line.strip()]
    if not examples:
        raise click.UsageError("give at least one EXAMPLE after the reflex's name")
    lessons = [Lesson(name, text, action, reply) for text in examples]
    lessons[0].check_action(settings_of(session.home).actions)
    counts, words = _send(session, lessons)
    name = lessons[0].reflex
    session.report(
        {"reflex": name, "examples": len(lessons), **counts},
        f"Taught {name} {counted(len(lessons), 'example')}: {words}.",
    )


@command("import")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.File("rb"))
def import_file(session: Session, files: Sequence[BinaryIO]) -> None:
    """Teach the reflexes in CSV or JSON Lines files.

    A row has text and reflex, and may have action or reply. If any row is bad, nothing is taught. With no
    FILE, standard input is read.

    \b
    Example:
      cns reflex import reflexes.csv
    """
    settings = settings_of(session.home)
    lessons = [
        lesson
        for file in files or [sys.stdin.buffer]
        for lesson in parsed(file, lambda data: _lessons_in(session, settings, data))
    ]
    require_pincher(session)
    counts, words = _send(session, lessons)
    names = len({lesson.reflex for lesson in lessons})
    session.report(
        {"reflexes": names, "examples": len(lessons), **counts},
        f"Imported {counted(len(lessons), 'example')} of {names:,} reflex{'' if names == 1 else 'es'}"
        + (f": {words}." if words else "."),
    )


@command()
@click.argument("name")
@click.argument("examples", metavar="[EXAMPLE]...", nargs=-1)
def forget(session: Session, name: str, examples: Sequence[str]) -> None:
    """Forget a reflex, or only some of its examples.

    \b
    Example:
      cns reflex forget stop "all stop"
    """
    reply = request(session, REFLEX_FORGET_SCHEMA, {"reflex": name, "examples": list(examples)})
    session.report(reply.body.data, reply.body.message)
