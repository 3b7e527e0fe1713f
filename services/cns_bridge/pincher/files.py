"""Reflexes as CSV or JSON Lines. Reading takes what spreadsheets save; a fault is named by its line.

An exported cell that a spreadsheet would take for a formula gets a leading apostrophe, which reading removes.
"""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, Literal, TextIO

from cns_bridge._native import parser
from cns_bridge.contracts.slots import Slots
from cns_bridge.errors import MalformedError, PacketError
from cns_bridge.pincher.records import Case, Entry, Lesson, ReflexError, checked_slots, from_row
from cns_bridge.protocol.text import decode_text

COLUMNS = ("text", "reflex", "action", "reply")
_MORE_COLUMNS = ("slots", "not", "list", "spoken", "value")  # written only where some row has them
OUT_OF_SCOPE = "oos"
MOST_BYTES = 64 << 20

_TELLING_COLUMNS = (("text", "reflex"), ("not", "reflex"), ("list", "value"))
_HEADER_WITHIN = 50  # lines
_NESTING = 64
_FORMULA = re.compile(r"'*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SEPARATOR_LINE = re.compile(r'\s*"?sep=(.)', re.IGNORECASE)

Row = tuple[int, dict[str, Any]]


def read_lessons(data: bytes, actions: Collection[str] | None = None) -> list[tuple[int, Lesson | Entry]]:
    """Each lesson, or entry of a list, with its line. `actions`, if given, are the only ones that a row may name."""
    lessons: list[tuple[int, Lesson | Entry]] = []
    effects: dict[str, tuple[int, Lesson]] = {}
    for line, row in _rows(data):
        with at_line(line):
            lesson = from_row({**row, "slots": _slots(row)})
            lessons.append((line, lesson))
            if isinstance(lesson, Entry):
                continue
            if actions is not None:
                lesson.check_action(actions)
            if lesson.action or lesson.reply:
                where, first = effects.setdefault(lesson.reflex, (line, lesson))
                if (first.action, first.reply) != (lesson.action, lesson.reply):
                    raise ReflexError(f"line {where} gives {lesson.reflex!r} another action or reply")
    return lessons


def read_cases(data: bytes) -> list[Case]:
    """Each text with the reflex that it should fire. In an export, the lists and counter-examples are passed over."""
    cases = []
    for line, row in _rows(data):
        text, reflex = row.get("text"), row.get("reflex") or OUT_OF_SCOPE
        if not text and (row.get("list") or row.get("not")):
            continue
        with at_line(line):
            if not (text and isinstance(text, str) and isinstance(reflex, str)):
                raise ReflexError("the text is empty, or the text or the reflex is not text")
            cases.append(Case(text, None if reflex.lower() == OUT_OF_SCOPE else reflex, _slots(row)))
    return cases


def write_lessons(lessons: Iterable[Lesson | Entry], stream: TextIO, form: Literal["csv", "jsonl"]) -> None:
    """`stream` must not translate line ends."""
    rows = [lesson.to_dict() for lesson in lessons]
    if form == "jsonl":
        stream.writelines(json.dumps(row) + "\n" for row in rows)
        return
    columns = [*COLUMNS, *(name for name in _MORE_COLUMNS if any(name in row for row in rows))]
    stream.write(",".join(columns) + "\r\n")
    # Quoted throughout, or a spreadsheet that splits at semicolons could find a formula inside a cell.
    writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
    for row in rows:
        cells = (json.dumps(cell) if isinstance(cell, dict) else cell or "" for cell in map(row.get, columns))
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells)


def _slots(row: dict[str, Any]) -> Slots | None:
    """An object, which in CSV is a cell of JSON. Anything else under that heading is the user's own note."""
    cell = row.get("slots")
    if isinstance(cell, str) and cell.startswith("{"):
        try:
            cell = parser.loads(cell.encode(), _NESTING)
        except PacketError as error:
            raise ReflexError(f"the slots are {error}") from None
    return checked_slots(cell) if isinstance(cell, dict) else None


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ReflexError(f"line {line}: {error}") from None


def _rows(data: bytes) -> Iterator[Row]:
    if len(data) > MOST_BYTES:
        raise ReflexError(f"it is larger than {MOST_BYTES >> 20} MiB; split it")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ReflexError("it is a workbook; save the sheet as CSV")
    try:
        text = decode_text(data)
    except MalformedError as error:
        raise ReflexError(f"line {error.lineno}: {error.msg}") from None
    lines = io.StringIO(text, newline="").readlines()
    if re.match(r'\s*\[\s*[{\["]', text):
        raise ReflexError("it is one JSON array; give JSON Lines, with one object on each line")
    return _json_rows(lines) if text.lstrip().startswith("{") else _csv_rows(lines)


def _json_rows(lines: list[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = parser.loads(line.strip().encode(), _NESTING)
        except PacketError as error:
            cause = f"column {error.colno}: {error.msg}" if isinstance(error, MalformedError) else error
            raise ReflexError(f"line {number}: it is not one JSON object ({cause})") from None
        if not isinstance(row, dict):
            raise ReflexError(f"line {number}: it must be an object with text and reflex")
        # Data sets often number their labels.
        cells = {key: str(value) if type(value) is int else value for key, value in row.items()}
        yield number, {_heading(key): v.strip() if isinstance(v, str) else v for key, v in cells.items()}


def _csv_rows(lines: list[str]) -> Iterator[Row]:
    header_line, delimiter, headings = _find_header(lines)
    for name in (*COLUMNS, "not", "list"):
        if headings.count(name) > 1:
            raise ReflexError(f"line {header_line}: two columns are named {name}")
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True)
    ended = header_line
    try:
        for raw in reader:
            line, ended = ended + 1, header_line + reader.line_num
            if ended > line or ended == len(lines):
                _check_quotes(lines[line - 1 : ended], delimiter, line)
            cells = [_unguarded(cell.strip()) for cell in raw]
            if any(cells[len(headings) :]):
                raise ReflexError(
                    f"line {line}: it has more cells than the header; put text that holds {delimiter!r} in quotes"
                )
            if any(cells) and list(map(_heading, cells[: len(headings)])) != headings:
                yield line, dict(zip(headings, cells, strict=False))
    except csv.Error as error:
        raise ReflexError(f"line {ended + 1}: {error}; is a quote left open?") from None


def _check_quotes(lines: list[str], delimiter: str, line: int) -> None:
    """A quote that is left open would swallow the rows below it."""
    try:
        list(csv.reader((*lines[:-1], lines[-1].rstrip()), delimiter=delimiter, strict=True))
    except csv.Error:
        if len(lines) > 1 or lines[0].count('"') % 2:
            raise ReflexError(f"line {line}: a quote is left open") from None


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line that has two telling columns under some delimiter, which passes over any title rows."""
    declared = _SEPARATOR_LINE.match(lines[0]) if lines else None
    delimiters = (declared[1].strip('"\r') if declared else "") + ",;\t|"
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for delimiter in delimiters:
            with suppress(csv.Error, ValueError):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                headings = list(map(_heading, cells))
                if any({*pair} <= {*headings} for pair in _TELLING_COLUMNS):
                    return number, delimiter, headings
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise ReflexError("it is empty")
    raise ReflexError(f"it needs a header row with the columns text and reflex, but it starts {first!r:.80}")


def _heading(cell: str) -> str:
    return cell.strip().lower()


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
