"""The top of the command tree, and how errors reach the user."""

import errno
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from cns_bridge import __version__
from cns_bridge.cli.session import TimedOut, shared_options
from cns_bridge.errors import CnsError
from cns_bridge.protocol.text import printable

# Section of the help -> command -> "module:function" under cns_bridge.cli
COMMANDS = {
    "Run the bus": {
        "up": "services:up",
        "down": "services:down",
        "status": "status:status",
        "doctor": "doctor:doctor",
        "demo": "demo:demo",
        "init": "services:init",
        "run": "services:run",
        "completion": "completion:completion",
        "logs": "logs:logs",
    },
    "Agents and mail": {
        "agent": "agents:agent",
        "join": "hosts:join",
        "serve": "serve:serve",
        "send": "send:send",
        "ask": "send:ask",
        "inbox": "mail:inbox",
        "recv": "mail:recv",
        "reply": "mail:reply",
        "import": "importing:import_files",
    },
    "Coding agents": {"mcp": "mcp:mcp", "hooks": "hooks:hooks", "hook": "hooks:hook"},
    "Reflexes": {"reflex": "reflex:reflex", "sense": "sense:sense", "pulse": "pulse:pulse"},
    "Memory": {"remember": "memory:remember", "recall": "memory:recall", "forget": "memory:forget"},
    "See what happened": {
        "trace": "trace:trace",
        "ledger": "ledger:ledger",
        "mood": "mood:mood",
        "top": "top:top",
        "tail": "tail:tail",
        "dead": "dead:dead",
    },
}
_TARGETS = {name: target for section in COMMANDS.values() for name, target in section.items()}


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_TARGETS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _TARGETS:
            if ctx.resilient_parsing:
                return None
            from cns_bridge.protocol.names import did_you_mean

            ctx.fail(f"there is no command {cmd_name!r}{did_you_mean(cmd_name, _TARGETS)}")
        module, _, function = _TARGETS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"cns_bridge.cli.{module}"), function)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            commands = {name: self.get_command(ctx, name) for name in section}
            with formatter.section(title):
                formatter.write_dl(
                    [(name, one.get_short_help_str(66)) for name, one in commands.items() if one]
                )

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except CnsError as error:
            raise click.ClickException(printable(str(error))) from None
        except TimeoutError as error:
            raise TimedOut(printable(str(error))) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click ends quietly
            # Output that could not be written would otherwise fail again at exit, with a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            where = f": {error.filename}" if error.filename else ""
            raise click.ClickException(
                printable(f"{error.strerror or error}{where}; try 'cns doctor'")
            ) from None


@click.group(cls=_Root, params=shared_options(), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cns")
def cns() -> None:
    """A message bus for AI agents: signed packets in directories, with no broker.

    \b
    Example:
      cns up --detach
      cns serve upper -- tr a-z A-Z &
      cns ask upper hello

    Exit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 timed out.
    """
