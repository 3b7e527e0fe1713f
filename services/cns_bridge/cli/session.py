"""What every command shares: the home, the identity, and how results are printed."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce, wraps
from typing import Any

import click

from cns_bridge.bus.home import Home
from cns_bridge.cli import render
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import CnsError, LimitError, MalformedError
from cns_bridge.operating.services import is_running
from cns_bridge.protocol.ids import with_id as with_id
from cns_bridge.protocol.text import decode_text, printable
from cns_bridge.timing.spans import parse_span

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class TimedOut(click.ClickException):
    exit_code = 3


class _Seconds(click.ParamType):  # type: ignore[type-arg]  # not generic in click 8.2 and 8.3
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_span(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


SECONDS = _Seconds()


def timeout_option(default: float, help: str) -> Decorator:
    return click.option("--timeout", type=SECONDS, default=default, show_default=True, help=help)


def together(*decorators: Decorator) -> Decorator:
    """Options that several commands share, in the order of the help."""
    return lambda function: reduce(lambda made, add: add(made), reversed(decorators), function)


class Session:
    def __init__(self, given: dict[str, Any]) -> None:
        self.location = Home(given.get("home"))
        self.identity: str = (given.get("identity") or self.location.default_agent).lower()
        self.is_named = bool(given.get("identity") or os.environ.get("CNS_AGENT"))
        self.is_named_here = bool(given.get("identity"))
        self.json = bool(given.get("json"))
        self._named_home: str | None = given.get("home")

    def command_line(self, *words: str) -> str:
        """For the user to run next, on the same home."""
        return shlex.join(["cns", *words, *(["--home", self._named_home] if self._named_home else [])])

    @cached_property
    def home(self) -> Home:
        """The home, which must exist. `location` need not."""
        return self.location.require()

    @property
    def main_home(self) -> Home:
        """The home, for a command that needs the journal or a service's own files."""
        return self.home.require_services()

    @cached_property
    def agent(self) -> BusAgent:
        return BusAgent(self.home, self.home.own_agent(self.identity))

    def is_running(self, service: str = "transport") -> bool:
        return is_running(self.home, service)

    def say(self, text: str) -> None:
        """Prints for a person. Control characters are spelt out."""
        print(printable(text), flush=True)

    def note(self, text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)

    def hint(self, text: str) -> None:
        """A note that a program has no use for, so it is left out under --json."""
        if not self.json:
            self.note(text)

    def tell_of_a_backup(self) -> None:
        """For a command that rewrites the journal, and would otherwise seem to hang."""
        from cns_bridge.bus.journal.rewriting import is_being_backed_up

        if is_being_backed_up(self.home):
            self.hint("A backup is being made, so this waits for it to end.")

    def report(self, value: Any, text: str | None) -> None:
        """Prints one line of JSON under --json, else the text, if there is one."""
        if self.json:
            print(json.dumps(value), flush=True)
        elif text is not None:
            self.say(text)

    def report_each(self, values: Iterable[Any], text: str | None) -> None:
        """Prints a line of JSON for each value under --json, else the text, if there is one."""
        if self.json:
            for value in values:
                self.report(value, None)
        elif text is not None:
            self.say(text)

    def report_table(
        self, values: Iterable[Any], headings: Sequence[str], rows: Iterable[Sequence[object]], if_none: str
    ) -> None:
        """As `report_each`, with a table for the text. With no row, `if_none` is a hint.

        Only one of `values` and `rows` is read.
        """
        shown = [] if self.json else list(rows)
        self.report_each(values, render.table(headings, shown) if shown else None)
        if not shown:
            self.hint(if_none)

    def text(self, given: str | None) -> str:
        """The argument, or standard input less its last line end. A dash means that too, if any is there."""
        if sys.stdin is None or given not in (None, "-") or (given and sys.stdin.isatty()):
            return given or ""
        if sys.stdin.isatty():
            self.note("Type the text, then press Ctrl-D.")
        limit = self.home.settings.limits.max_packet_bytes
        data = sys.stdin.buffer.read(limit + 1)
        if given and not data:
            return given
        if len(data) > limit:
            raise LimitError("max_packet_bytes", limit, "standard input is too long")
        try:
            return decode_text(data).removesuffix("\n").removesuffix("\r")
        except MalformedError as error:
            raise CnsError(f"standard input, line {error.lineno}: {error.msg}") from None


def agent_names(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    """For the shell's completion."""
    home = Home(ctx.meta.get("cns.home"))
    return [name for name in home.registry.names() if name.startswith(typed.lower())] if home.exists else []


def shared_options() -> list[click.Parameter]:
    """Accepted before and after a command's name; the later one wins."""

    def keep(ctx: click.Context, param: click.Parameter, value: Any) -> None:
        if value:
            ctx.meta[f"cns.{param.name}"] = value

    shared: dict[str, Any] = {"callback": keep, "expose_value": False}
    return [
        click.Option(
            ["--home"],
            shell_complete=click.Path(file_okay=False).shell_complete,
            metavar="DIR",
            help="The home. [default: $CNS_HOME, or ~/.cns]",
            **shared,
        ),
        click.Option(
            ["--as", "identity"],
            shell_complete=agent_names,
            metavar="NAME",
            help="Who you are. [default: $CNS_AGENT, or human]",
            **shared,
        ),
        click.Option(["--json"], is_flag=True, help="Print JSON: one object, or one a line.", **shared),
    ]


def command(
    name: str | None = None, group: click.Group | None = None, **options: Any
) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command of a function whose first argument is the Session."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def run(**arguments: Any) -> None:
            meta = click.get_current_context().meta
            function(
                Session({key[4:]: value for key, value in meta.items() if key.startswith("cns.")}),
                **arguments,
            )

        made: click.Command = (group.command if group else click.command)(name, **options)(run)
        made.params += shared_options()
        return made

    return decorate
