"""cns attachments."""

from pathlib import Path

import click

from cns_bridge.cli.files import FOLDER
from cns_bridge.cli.session import Session, command
from cns_bridge.client.saving import save_attachments
from cns_bridge.integrations.mcp import files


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
