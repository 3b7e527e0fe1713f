"""Progress on standard error, for runs that turn out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_FOR = 0.3
_LINE_EVERY = 2.0


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yields the items. A terminal gets a bar, and a log gets a line now and then."""
    terminal = sys.stderr.isatty()
    due = time.monotonic() + _QUIET_FOR
    remaining = iter(items)
    for done, item in enumerate(remaining):
        if time.monotonic() >= due:
            if terminal:
                yield from _with_bar(chain([item], remaining), description, done, total)
                return
            print(
                f"{description}: {done:,}" + (f" of {total:,}" if total else ""), file=sys.stderr, flush=True
            )
            due = time.monotonic() + _LINE_EVERY
        yield item


def _with_bar(items: Iterable[Item], description: str, done: int, total: int | None) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)
