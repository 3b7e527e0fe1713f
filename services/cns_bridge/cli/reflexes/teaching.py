"""cns reflex teach, import and forget."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import BinaryIO

import click

from cns_bridge.cli.progress import track
from cns_bridge.cli.reflexes.access import parsed, request, stored
from cns_bridge.cli.render import counted
from cns_bridge.cli.session import Session, command
from cns_bridge.contracts.schemas import REFLEX_FORGET_SCHEMA, TEACH_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.operating.services import require_pincher
from cns_bridge.pincher.files import read_lessons
from cns_bridge.pincher.homes import embedder_of
from cns_bridge.pincher.records import SURELY_SHORT, Entry, Lesson
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings import settings_of

# Small enough that storing one keeps a stimulus waiting for only a few milliseconds.
_CHUNK = 100

Row = tuple[str, Lesson | Entry]  # with the words that say where it stands


def send(session: Session, lessons: Sequence[Lesson | Entry]) -> tuple[dict[str, int], str]:
    """The counts of what was taught, and the same in words."""
    counts = Counter(added=0, known=0, moved=0)
    numbers = range(len(lessons))
    for number in track(numbers, "Teaching", len(lessons)) if len(lessons) > _CHUNK else numbers:
        if number % _CHUNK == 0:
            chunk = [lesson.to_dict() for lesson in lessons[number : number + _CHUNK]]
            try:
                counts.update(request(session, TEACH_SCHEMA, {"lessons": chunk}).body.data)
            except CnsError as error:
                done = f"\nThe first {number:,} were taught; it is safe to give them again."
                raise CnsError(f"{error}{done if number else ''}") from None
    words = {"added": "new", "known": "known already", "moved": "taken from another reflex"}
    return dict(counts), ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if counts[key])


def settled(session: Session, rows: Sequence[Row]) -> list[Lesson | Entry]:
    """Checks every row as pincher will, so that a bad one is named and nothing is taught."""
    from cns_bridge.pincher.lessons import Syllabus, stage
    from cns_bridge.pincher.templates.syntax import parse

    with stored(session) as store:
        known = {reflex.name for reflex in store.reflexes()}
        syllabus = Syllabus.of(store.entries(), known)
    embedder = cache(lambda: embedder_of(session.home, settings_of(session.home)))
    lessons = []
    for where, given in sorted(rows, key=lambda row: stage(row[1])):
        try:
            for lesson in syllabus.settle(given):
                lessons.append(lesson)
                # Only the embedder knows its limit, which is in tokens. It is loaded if a text could come near it.
                if (
                    isinstance(lesson, Lesson)
                    and not lesson.counter
                    and len(lesson.text.encode()) > SURELY_SHORT
                ):
                    embedder().embed(parse(lesson.text).spoken())
        except ValueError as error:
            raise CnsError(f"{where}{error}") from None
        while syllabus.warnings:
            session.note(f"Warning: {where}{syllabus.warnings.pop(0)}")
    _warn_of_idle(session, [one for one in lessons if isinstance(one, Lesson)], known)
    return lessons


def _warn_of_idle(session: Session, lessons: Sequence[Lesson], known: set[str]) -> None:
    """A new reflex with no effect is as often a slip in the name as a wish for the bare chain."""
    effective = {lesson.reflex for lesson in lessons if lesson.action or lesson.reply}
    if idle := sorted({lesson.reflex for lesson in lessons} - effective - known):
        hint = did_you_mean(idle[0], known | effective) if len(idle) == 1 else ""
        session.note(f"Warning: with no action or reply, nothing runs for {one_line(', '.join(idle))}{hint}")


def counted_lessons(lessons: Sequence[Lesson | Entry]) -> tuple[dict[str, int], str]:
    """How many there are of each sort, for JSON and in words."""
    sorts = Counter(
        "value" if isinstance(one, Entry) else "counter-example" if one.counter else "example"
        for one in lessons
    )
    counts = {"examples": 0} | {sort.replace("-", "_") + "s": count for sort, count in sorts.items()}
    return counts, ", ".join(counted(count, sort) for sort, count in sorts.items()) or "0 examples"


@command()
@click.argument("name")
@click.argument("examples", metavar="EXAMPLE...", nargs=-1)
@click.option("--action", metavar="A", help="Run this action, declared in cns.toml.")
@click.option("--reply", metavar="TEXT", help="Answer with this text.")
@click.option(
    "--not",
    "counters",
    metavar="TEXT",
    multiple=True,
    help="Neither this nor what is nearer to it fires the reflex. Repeat it for each text.",
)
def teach(
    session: Session,
    name: str,
    examples: Sequence[str],
    action: str | None,
    reply: str | None,
    counters: Sequence[str],
) -> None:
    """Teach a reflex, or add examples to one.

    With neither option, a new reflex runs the bare reflex chain, and a known one keeps what it does.
    Examples left out are read from standard input, one a line. An example may have slots:
    {LIST}, {NAME:LIST}, {NAME:number}, {NAME:number:0..360}, {NAME:duration} or {NAME:text}.

    \b
    Example:
      cns reflex teach stop "stop the engine" "all stop" --action stop
    """
    if action is not None and reply is not None:
        raise click.UsageError("give --action or --reply, not both")
    numbered = [("", text) for text in examples]
    if not (examples or counters) and sys.stdin and not sys.stdin.isatty():
        lines = enumerate(session.text(None).splitlines(), 1)
        numbered = [(f"line {number}: ", line) for number, line in lines if line.strip()]
    if not numbered and (action is not None or reply is not None or not counters):
        raise click.UsageError("give at least one EXAMPLE after the reflex's name")
    rows = [(where, Lesson(name, text, action, reply)) for where, text in numbered]
    rows += [("", Lesson(name, text, counter=True)) for text in counters]
    first = rows[0][1]
    first.check_action(settings_of(session.home).actions)
    lessons = settled(session, rows)
    (counts, words), (sorts, what) = send(session, lessons), counted_lessons(lessons)
    name = next(lesson.reflex for lesson in lessons if isinstance(lesson, Lesson))
    session.report({"reflex": name, **sorts, **counts}, f"Taught {name} {what}: {words}.")


@command("import")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.File("rb"))
def import_file(session: Session, files: Sequence[BinaryIO]) -> None:
    """Teach the reflexes in CSV or JSON Lines files.

    A row has text and reflex, and may have action or reply. One with list and value adds to a list, and
    one with not and reflex is a counter-example. If any row is bad, nothing is taught. With no FILE,
    standard input is read.

    \b
    Example:
      cns reflex import reflexes.csv
    """
    actions = settings_of(session.home).actions
    rows = [
        (f"{file.name}: line {line}: ", lesson)
        for file in files or [sys.stdin.buffer]
        for line, lesson in parsed(file, lambda data: read_lessons(data, actions))
    ]
    lessons = settled(session, rows)
    require_pincher(session.home)
    (counts, words), (sorts, what) = send(session, lessons), counted_lessons(lessons)
    names = len({lesson.reflex for lesson in lessons if isinstance(lesson, Lesson)})
    session.report(
        {"reflexes": names, **sorts, **counts},
        f"Imported {what} of {names:,} reflex{'' if names == 1 else 'es'}"
        + (f": {words}." if words else "."),
    )


@command()
@click.argument("name", required=False)
@click.argument("examples", metavar="[EXAMPLE]...", nargs=-1)
@click.option("--set-aside", is_flag=True, help="In place of NAME: all that cannot be loaded.")
def forget(session: Session, name: str | None, examples: Sequence[str], set_aside: bool) -> None:
    """Forget a reflex, or only some of its examples or counter-examples.

    \b
    Example:
      cns reflex forget stop "all stop"
    """
    if set_aside == (name is not None):
        raise click.UsageError("give either the NAME of a reflex or --set-aside")
    data = {"set_aside": True} if set_aside else {"reflex": name, "examples": list(examples)}
    reply = request(session, REFLEX_FORGET_SCHEMA, data)
    session.report(reply.body.data, reply.body.message)
