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
        "up": "running.services:up",
        "down": "running.services:down",
        "reload": "running.services:reload",
        "status": "running.status:status",
        "doctor": "running.doctor.command:doctor",
        "demo": "running.demo:demo",
        "backup": "running.backups:backup",
        "restore": "running.backups:restore",
        "init": "running.services:init",
        "run": "running.services:run",
        "completion": "running.completion:completion",
        "logs": "running.logs:logs",
    },
    "Agents and mail": {
        "agent": "mail.agents:agent",
        "join": "mail.hosts:join",
        "pool": "mail.pools:pool",
        "serve": "mail.serve:serve",
        "send": "mail.send:send",
        "ask": "mail.send:ask",
        "jobs": "mail.jobs:jobs",
        "cancel": "mail.jobs:cancel",
        "inbox": "mail.receiving:inbox",
        "recv": "mail.receiving:recv",
        "redeliver": "mail.receiving:redeliver",
        "reply": "mail.receiving:reply",
        "later": "mail.later:later",
        "questions": "mail.questions:questions",
        "import": "mail.importing:import_files",
    },
    "Topics": {
        "publish": "topics.publishing:publish",
        "subscribe": "topics.subscribing:subscribe",
        "unsubscribe": "topics.subscribing:unsubscribe",
        "last": "topics.looking:last",
        "topics": "topics.looking:topics",
        "triggers": "topics.triggers:triggers",
    },
    "Other hosts and systems": {"link": "joining.link:link"},
    "Coding agents": {
        "setup": "coding.setup:setup",
        "mcp": "coding.mcp:mcp",
        "attachments": "coding.mcp:attachments",
        "hooks": "coding.hooks:hooks",
        "hook": "coding.hooks:hook",
    },
    "Reflexes": {
        "reflex": "reflexes:reflex",
        "sense": "reflexes.sense:sense",
        "pulse": "reflexes.pulse:pulse",
    },
    "Memory": {
        "remember": "memory.notes:remember",
        "recall": "memory.notes:recall",
        "forget": "memory.notes:forget",
    },
    "See what happened": {
        "web": "observing.web:web",
        "trace": "observing.trace:trace",
        "ledger": "observing.ledger:ledger",
        "mood": "observing.mood:mood",
        "top": "observing.top:top",
        "tail": "observing.tail:tail",
        "dead": "observing.dead:dead",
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
        except TimeoutError as error:
            raise TimedOut(printable(str(error))) from None
        except CnsError as error:
            raise click.ClickException(printable(str(error))) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click ends quietly
            # Output that could not be written would otherwise fail again at exit, with a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            where = f": {error.filename}" if error.filename else ""
            raise click.ClickException(
                printable(f"{error.strerror or error}{where}; try 'cns doctor'")
            ) from None
        except Exception as error:
            if not hasattr(
                error, "is_damaged_file"
            ):  # an SQLite error that names its file; sqlite3 is slow to import
                raise
            raise click.ClickException(printable(str(error))) from None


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
