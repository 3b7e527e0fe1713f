"""cns serve."""

import os
import shutil
import signal

import click

from cns_bridge.cli.session import Session, agent_names, command, timeout_option
from cns_bridge.client.connection import connect
from cns_bridge.errors import CnsError
from cns_bridge.protocol.names import SERVICES


@command()
@click.argument("name", shell_complete=agent_names)
@click.argument("run", metavar="-- CMD...", nargs=-1, required=True)
@click.option(
    "--workers", type=click.IntRange(1, 256), default=1, show_default=True, help="Commands at a time."
)
@timeout_option(60.0, "Seconds for each.")
@click.option(
    "--retries",
    type=click.IntRange(0, 10_000),
    default=0,
    show_default=True,
    help="Further tries after a failure, with growing pauses.",
)
@click.option(
    "--packet", is_flag=True, help="Give the command the whole packet as JSON, not only its message."
)
@click.option("--pool", metavar="POOL", help="Answer this pool's tasks, in place of NAME's own mail.")
def serve(
    session: Session,
    name: str,
    run: tuple[str, ...],
    workers: int,
    timeout: float,
    retries: int,
    packet: bool,
    pool: str | None,
) -> None:
    """Make any command an agent, adding NAME if it is new.

    For each packet the command runs once, with the message on standard input. Its standard output is
    the reply. If it fails, and has no retry left, the packet becomes a dead letter and the sender is
    told why.

    \b
    Example:
      cns serve upper -- tr a-z A-Z
    """
    if not timeout:
        raise click.BadParameter("give the command more than 0 seconds", param_hint="--timeout")
    if name.lower() in SERVICES:
        raise CnsError(f"{name!r} is one of the bus's own services; choose another name")
    if not shutil.which(run[0]):
        raise CnsError(f"cannot run {run[0]!r}: there is no such program, or it is not executable")
    agent = connect(name, session.location, pool=pool)

    # Imported only now, so that the agent exists as soon after the start as it can.
    from cns_bridge.runtime.logs import to_terminal
    from cns_bridge.runtime.settings.agents import AgentSettings
    from cns_bridge.runtime.workers.command_agent import CommandAgent

    stop_read, stop_write = os.pipe()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os.write(stop_write, b"."))
    to_terminal(agent.agent_id)
    server = CommandAgent(
        agent, AgentSettings(list(run), timeout, workers, "packet" if packet else "message", retries=retries)
    )
    server.start()
    hint = "" if session.is_running() else " The bus is not running; start it with 'cns up --detach'."
    in_pool = f", in the pool {agent.agent_id}" if pool else ""
    session.note(f"Serving as {agent.author}{in_pool}.{hint}")
    os.read(stop_read, 1)
    server.stop()
