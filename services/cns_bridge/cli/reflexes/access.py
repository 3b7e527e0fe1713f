"""How the reflex commands reach pincher's store and the user's files."""

from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from cns_bridge.cli.session import Session
from cns_bridge.errors import CnsError
from cns_bridge.operating.reflexes import open_store
from cns_bridge.pincher.files import MOST_BYTES
from cns_bridge.pincher.records import HOW_TO_CLEAR, ReflexError

if TYPE_CHECKING:
    from cns_bridge.pincher.store import Store

Parsed = TypeVar("Parsed")


def stored(session: Session) -> "closing[Store]":
    return open_store(session.main_home)


def warn_of_set_aside(session: Session, store: "Store", name: str | None = None) -> None:
    """Names the stored items that cannot be loaded: those of one reflex or list, or all."""
    from cns_bridge.pincher.survey import set_aside_in

    for item in set_aside_in(store, session.main_home):
        if name in (None, item.name):
            session.note(f"Warning: in {store.path}, {item}; {HOW_TO_CLEAR}")


def parsed(file: BinaryIO, read: Callable[[bytes], Parsed]) -> Parsed:
    """What `read` makes of the file. An error names the file."""
    try:
        return read(file.read(MOST_BYTES + 1))
    except ReflexError as error:
        raise CnsError(f"{file.name}: {error}") from None
