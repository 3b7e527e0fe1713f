"""What `cns trace` and `cns ledger` share: an index that is as fresh as it can be, and times as typed."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC
from typing import Any, TypeVar

import click

from cns_bridge.bus.fs.database import is_damage
from cns_bridge.cli.progress import track
from cns_bridge.cli.session import Session
from cns_bridge.errors import CnsError
from cns_bridge.ledger.index import Index
from cns_bridge.timing.moments import to_datetime
from cns_bridge.timing.spans import parse_span

Result = TypeVar("Result")

_WAIT_TO_READ, _WAIT_TO_WRITE = 3.0, 600.0


class _Moment(click.ParamType):  # type: ignore[type-arg]  # not generic in click 8.2 and 8.3
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text, now = str(value).strip(), time.time()
        named = {"now": now, "today": now - now % 86400, "yesterday": now - now % 86400 - 86400}
        if text.lower() in named:
            return named[text.lower()]
        if text.endswith(tuple("smhdw")):  # a bare number is a date, or seconds since 1970
            with suppress(ValueError):
                return max(0.0, now - parse_span(text))
        try:
            return to_datetime(text).astimezone(UTC).timestamp()
        except (ValueError, OverflowError):
            self.fail(
                f"{text!r:.60} is not a time; give 2030-01-31, 2030-01-31T14:00, today, or an age such as 2h or 30d"
            )


MOMENT = _Moment()


@contextmanager
def opened(session: Session) -> Iterator[Index]:
    with closing(Index(session.main_home)) as index:
        try:
            yield index
        except sqlite3.Error as error:
            raise CnsError(f"{index.path} cannot be used: {error}; try 'cns ledger rebuild'") from None


def catch_up(index: Index, *, afresh: bool = False, patience: float = _WAIT_TO_WRITE) -> None:
    """Becomes the writer until the index is level with the journal."""

    def records() -> Iterator[int]:
        more = True
        while more:
            before, more = index.added, index.advance()
            yield from range(before, index.added)

    try:
        with index.writing(patience):
            if afresh:
                index.discard()
            for _ in track(records(), "Indexing records"):
                pass
    except BlockingIOError:
        raise TimeoutError(
            "another process is writing the ledger's index; try again when it is done"
        ) from None


def why_behind(index: Index, *, afresh: bool = False) -> str | None:
    """As `catch_up`, but a fault of the disk is returned."""
    try:
        catch_up(index, afresh=afresh)
    except TimeoutError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        index.close()
        return str(error)
    return None


def freshen(session: Session, index: Index) -> None:
    before = index.added
    try:
        catch_up(index, patience=_WAIT_TO_READ)
    except (OSError, sqlite3.OperationalError) as error:
        session.note(
            f"The index may be behind the journal ({index.lag():,} batches at the last count): {error}"
        )
    else:
        if index.added > before and not session.is_running("ledger"):
            session.note(
                f"The ledger is not running, so its index was behind the journal by {index.added - before:,} "
                "records. It is now up to date."
            )


def read_index(session: Session, read: Callable[[sqlite3.Connection], Result]) -> Result:
    """Damage that comes to light in the reading is mended, and the reading repeated."""
    with opened(session) as index:
        freshen(session, index)
        try:
            return read(index.db)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            session.note(f"The index is damaged, so it is being rebuilt from the journal: {error}")
        catch_up(index, afresh=True)
        return read(index.db)
