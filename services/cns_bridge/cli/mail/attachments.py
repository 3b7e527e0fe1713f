"""The options for threads and attachments, which several commands share."""

from pathlib import Path
from typing import Any

import click

from cns_bridge.cli.files import FOLDER
from cns_bridge.cli.session import Session
from cns_bridge.errors import CnsError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.envelope import MAX_ATTACHMENTS, MAX_NAME, Attachment
from cns_bridge.protocol.packet import Packet


def _thread(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    if name is not None and not 0 < len(name) <= MAX_NAME:
        raise click.BadParameter(f"a thread's name has 1 to {MAX_NAME} characters")
    return name


thread_option = click.option(
    "--thread", metavar="NAME", callback=_thread, help="The conversation that it belongs to."
)
only_thread_option = click.option(
    "--thread", metavar="NAME", callback=_thread, help="Only this conversation."
)
attach_option = click.option(
    "--attach",
    "attachments",
    metavar="FILE",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="A file to carry. May be repeated.",
)
save_option = click.option(
    "--save", metavar="DIR", type=FOLDER, help="Write attachments there. No file is replaced."
)


def read_attachments(session: Session, fields: dict[str, Any]) -> None:
    """Turns the paths of --attach into attachments, each read only when the packet has room for those before."""
    paths, limits = fields["attachments"], session.home.settings.limits
    if len(paths) > MAX_ATTACHMENTS:
        raise CnsError(
            f"a packet may have at most {MAX_ATTACHMENTS} attachments, and this has {len(paths):,}"
        )
    fields["attachments"] = paths and (Attachment.from_file(path, limits) for path in paths)


def hand_over(session: Session, packet: Packet, text: str, folder: Path | None) -> None:
    """Saves the attachments if there is a folder, and then prints the packet."""
    if folder:
        from cns_bridge.client.saving import save_attachments

        saved = list(map(str, save_attachments(packet, folder)))
        session.report({**packet.to_dict(), "saved": saved}, text)
        for path in saved:
            session.hint(f"Saved {path}")
        return
    session.report(packet.to_dict(), text)
    if envelope.listed(packet.body.data):
        session.hint(
            "Its attachments were not saved. To get them: 'cns redeliver' with its id, then 'cns recv --save DIR'."
        )
