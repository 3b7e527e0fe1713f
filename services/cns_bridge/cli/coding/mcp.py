"""cns mcp, and cns attachments, which saves what its tools have shown."""

import signal
from pathlib import Path

import click

from cns_bridge import _extras
from cns_bridge.cli.files import FOLDER
from cns_bridge.cli.session import Session, command
from cns_bridge.client.connection import connect
from cns_bridge.client.saving import save_attachments
from cns_bridge.integrations.coding import clients, records
from cns_bridge.integrations.mcp import files


@command()
@click.option(
    "--client", type=click.Choice(clients.NAMES), help="For 'cns setup': use the name that this instance has."
)
@click.option(
    "--by-folder", is_flag=True, help="For 'cns setup': offer tools only in a project that is set up."
)
@click.option("--pool", metavar="NAME", help="Join this pool, which is made if it is new.")
def mcp(session: Session, client: str | None, by_folder: bool, pool: str | None) -> None:
    """Serve the bus to an MCP client, on standard input and output.

    The client acts as the agent named by --as, which is added if it is new. With no name it acts as you,
    and says so.

    \b
    Example:
      cns mcp --as coder
    """
    # A KeyboardInterrupt would wait for the thread that reads standard input. Mail in hand is only claimed.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _extras.require("mcp", "cns mcp")
    import asyncio

    from cns_bridge.integrations.mcp.handover import Handover, Server
    from cns_bridge.integrations.mcp.tools import Tools

    record = records.around(session.location.path, client, clients.named(client).folder()) if client else None
    if by_folder and not record:
        asyncio.run(Server("cns", log_level="WARNING").serve(Handover()))
        return
    name = record.name if record else session.identity
    if pool is not None:
        connect(name, session.location, pool=pool)
    tools = Tools(connect(name, session.location), client, is_named=session.is_named)
    if tools.identity.warning:
        session.note(f"Warning: {tools.identity.warning}")
    asyncio.run(tools.serve())


@command()
@click.argument("id")
@click.option("--save", metavar="DIR", type=FOLDER, required=True, help="Where to. No file is replaced.")
def attachments(session: Session, id: str, save: Path) -> None:
    """Save the attachments of mail that an MCP tool has shown.

    \b
    Example:
      cns attachments 9c1d42e7 --save incoming --as coder
    """
    packet = files.kept(session.home, session.agent.agent_id, id)
    saved = [str(path) for path in save_attachments(packet, save)]
    session.report({"id": packet.id, "saved": saved}, "\n".join(f"Saved {path}" for path in saved))
