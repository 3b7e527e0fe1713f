"""What the views share: forms, addresses, pages of a list, and the ledger's index."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import wraps
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.ledger.entries import storable
from cns_bridge.ledger.index import Index, read_only
from cns_bridge.operating.answers import TooLateError
from cns_bridge.operating.services import is_running
from cns_bridge.runtime import roster

Item = TypeVar("Item")

_MOST_GATHERED = 2000  # batches; a ledger that is further behind is catching up by itself
PAGE = 25


class GoneError(CnsError):
    def __init__(self) -> None:
        super().__init__("that is no longer there: it has expired, or was settled elsewhere")


class Fields(dict[str, str]):
    """A query or a form. A field that was not given is empty."""

    def __missing__(self, name: str) -> str:
        return ""

    def number(self, name: str) -> int:
        return int(self[name]) if self[name].isdecimal() and len(self[name]) < 10 else 0

    def choice(self, name: str, *allowed: str) -> str:
        if self[name] not in allowed:
            raise CnsError(f"{name} must be one of {', '.join(allowed)}, not {self[name]!r:.40}")
        return self[name]


class View(NamedTuple):
    """One that lies `under` another has no place in the menu."""

    title: str
    template: str
    read: Callable[[Watch, Fields], dict[str, Any]]
    under: str | None = None


class Done(NamedTuple):
    """What to tell the person, the address to go on to, and the change that Undo would take back."""

    said: str
    go: str | None = None
    undo: int | None = None


Action = Callable[[Watch, Fields], Done]


def in_turn(action: Action) -> Action:
    """A press that comes too late is also told on the page, since its card is about to go."""

    @wraps(action)
    def act(watch: Watch, form: Fields) -> Done:
        try:
            with watch.presses.turn:
                return action(watch, form)
        except (TooLateError, GoneError) as error:
            why = str(error).removeprefix("Too late: ").removesuffix(".")
            watch.presses.note_late(f"Your {form['verb'].capitalize()} came too late: {why}.")
            raise

    return act


def done(watch: Watch, said: str, go: str | None = None) -> Done:
    """For an action that only wrote a packet."""
    return Done(said if is_running(watch.home) else f"{said} It waits until the bus is started.", go)


def address(path: str, /, **query: object) -> str:
    given = urlencode({name: storable(str(value)) for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def key_of(name: object) -> str:
    """Stands in a page for an id or a text, which a sender chose, and HTML might not carry unchanged."""
    return sha256(str(name).encode(errors="surrogatepass")).hexdigest()[:20]


def chosen(form: Fields, items: Iterable[Item], name_of: Callable[[Item], object]) -> Item:
    for item in items:
        if key_of(name_of(item)) == form["key"]:
            return item
    raise GoneError


def paged(items: Sequence[Item], query: Fields) -> dict[str, Any]:
    start = min(query.number("from"), max(0, len(items) - 1) // PAGE * PAGE)
    return {"rows": items[start : start + PAGE], "start": start, "size": PAGE, "total": len(items)}


def history(watch: Watch) -> "closing[sqlite3.Connection]":
    """A running ledger lets readings gather, so those are indexed first. In heavy traffic it needs no help."""
    if not watch.is_heavy() and roster.state_of(watch.home, "ledger").state == "running":
        with suppress(OSError, sqlite3.Error), closing(Index(watch.home)) as index, index.writing(0.3):
            if index.lag() <= _MOST_GATHERED:
                index.advance()
    return closing(read_only(watch.home))
