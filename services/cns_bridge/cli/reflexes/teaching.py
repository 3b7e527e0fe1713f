"""cns reflex teach, import and forget."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from typing import BinaryIO

import click

from cns_bridge.cli.progress import track
from cns_bridge.cli.reflexes.access import parsed, stored
from cns_bridge.cli.reflexes.changing import agreed, change, report, tell, yes_option
from cns_bridge.cli.session import Session, command
from cns_bridge.contracts.schemas import REFLEX_FORGET_SCHEMA, TEACH_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.operating.reflexes import Changed, change_reflexes, taught_in_words
from cns_bridge.operating.services import require_pincher
from cns_bridge.operating.wording import counted
from cns_bridge.pincher.files import read_lessons
from cns_bridge.pincher.homes import embedder_of
from cns_bridge.pincher.records import SURELY_SHORT, Entry, Lesson
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings import settings_of

# Small enough that storing one keeps a stimulus waiting for only a few milliseconds.
_CHUNK = 100

Row = tuple[str, Lesson | Entry]  # with the words that say where it stands


def send(session: Session, lessons: Sequence[Lesson | Entry], yes: bool) -> Changed:
    """Teaches them as one change. Its facts are the counts of what was taught, which it also says in words."""
    chunks = [lessons[start : start + _CHUNK] for start in range(0, len(lessons), _CHUNK)]
    if len(chunks) == 1:
        taught = change(session, TEACH_SCHEMA, {"lessons": [one.to_dict() for one in lessons]}, yes)
        return taught._replace(said=taught_in_words(taught.facts))
    lost = _rehearse(session, chunks, yes)
    counts, change_id = Counter(added=0, known=0, moved=0), None
    for number in track(range(len(lessons)), "Teaching", len(lessons)) if lessons else ():
        if number % _CHUNK == 0:
            data = {"lessons": [one.to_dict() for one in chunks[number // _CHUNK]], "continues": change_id}
            try:
                taught = change_reflexes(session.agent, TEACH_SCHEMA, data, yes=True)
            except CnsError as error:
                done = f"\nThe first {number:,} were taught; it is safe to give them again."
                raise CnsError(f"{error}{done if number else ''}") from None
            counts.update(taught.facts)
            change_id = taught.change
    return Changed(taught_in_words(counts), dict(counts), change_id, lost)


def _rehearse(session: Session, chunks: Sequence[Sequence[Lesson | Entry]], yes: bool) -> list[str]:
    """What all the chunks will lose, so that it is agreed to before the first is taught."""
    from cns_bridge.pincher.changes import Request
    from cns_bridge.pincher.edits import losses

    request = Request()
    with stored(session) as store, closing(store.rehearsal()) as copy, copy.serving(request):
        for chunk in chunks:
            copy.teach(chunk, "", ())
        lost = losses(copy.edits_of(request.change)) if request.change else []
    return agreed(session, lost, yes)


def settled(session: Session, rows: Sequence[Row]) -> list[Lesson | Entry]:
    """Checks every row as pincher will, so that a bad one is named and nothing is taught."""
    from cns_bridge.pincher.lessons import Syllabus, only_text, stage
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
        while syllabus.unlisted:
            session.note(f"Warning: {where}{only_text(syllabus.unlisted.pop(0))}")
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
@yes_option
def teach(
    session: Session,
    name: str,
    examples: Sequence[str],
    action: str | None,
    reply: str | None,
    counters: Sequence[str],
    yes: bool,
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
    taught, (sorts, what) = send(session, lessons, yes), counted_lessons(lessons)
    name = next(lesson.reflex for lesson in lessons if isinstance(lesson, Lesson))
    session.report({"reflex": name, **sorts, **taught.facts}, f"Taught {name} {what}: {taught.said}.")
    tell(session, taught)


@command("import")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.File("rb"))
@yes_option
def import_file(session: Session, files: Sequence[BinaryIO], yes: bool) -> None:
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
    taught, (sorts, what) = send(session, lessons, yes), counted_lessons(lessons)
    names = len({lesson.reflex for lesson in lessons if isinstance(lesson, Lesson)})
    session.report(
        {"reflexes": names, **sorts, **taught.facts},
        f"Imported {what} of {names:,} reflex{'' if names == 1 else 'es'}"
        + (f": {taught.said}." if taught.said else "."),
    )
    tell(session, taught)


@command()
@click.argument("name", required=False)
@click.argument("examples", metavar="[EXAMPLE]...", nargs=-1)
@click.option("--not", "counter", is_flag=True, help="They are counter-examples; touch no example.")
@click.option("--set-aside", is_flag=True, help="In place of NAME: all that cannot be loaded.")
@yes_option
def forget(
    session: Session, name: str | None, examples: Sequence[str], counter: bool, set_aside: bool, yes: bool
) -> None:
    """Forget a reflex, or only some of its examples or counter-examples.

    Of words that are both, only the counter-example goes.

    \b
    Example:
      cns reflex forget stop "all stop"
    """
    if set_aside == (name is not None):
        raise click.UsageError("give either the NAME of a reflex or --set-aside")
    if counter and not examples:
        raise click.UsageError("give the counter-examples to forget after --not")
    chosen = {"reflex": name, "examples": list(examples), "counter": counter or None}
    report(session, change(session, REFLEX_FORGET_SCHEMA, {"set_aside": True} if set_aside else chosen, yes))
