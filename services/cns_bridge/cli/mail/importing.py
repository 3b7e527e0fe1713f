"""cns import."""

import os
from pathlib import Path

import click

from cns_bridge.cli.files import files_under, read_bytes
from cns_bridge.cli.mail.send import check_recipient, warn_if_stopped
from cns_bridge.cli.progress import track
from cns_bridge.cli.session import Session, agent_names, command
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.operating import wording
from cns_bridge.operating.services import wait_for_transport
from cns_bridge.protocol import loose
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet

_CHUNK_FILES, _CHUNK_BYTES = 200, 16 << 20
_ROUTED_WITHIN = 10.0


@command("import")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
@click.option(
    "--to",
    shell_complete=agent_names,
    default="ledger",
    show_default=True,
    metavar="NAME",
    help="Who receives the packets.",
)
def import_files(session: Session, paths: tuple[Path, ...], to: str) -> None:
    """Send loose JSON, Markdown and text files as packets.

    Each file, or each below a folder, becomes one packet marked as unverified. The files stay where they
    are. Importing an unchanged file again delivers nothing, so an interrupted run can be repeated.

    \b
    Example:
      cns import old-mail/ --to human
    """
    check_recipient(session, to)
    files = list(files_under(paths))
    chunk: list[tuple[Path, Packet]] = []
    size = failed = 0
    written: list[Path] = []
    for path in track(files, "Importing", len(files)):
        try:
            packet, length = _read(session, path, to.lower())
        except PacketError as error:
            failed += 1
            session.note(f"{path}: {error}")
            continue
        chunk.append((path, packet))
        size += length
        if len(chunk) >= _CHUNK_FILES or size >= _CHUNK_BYTES:
            written, chunk, size = _send(session, chunk), [], 0
    written += _send(session, chunk)
    wait_for_transport(session.home, lambda: any(map(Path.exists, written)), _ROUTED_WITHIN)
    if not session.json:
        session.say(f"Sent {wording.counted(len(files) - failed, 'file')} to {to.lower()}.")
    warn_if_stopped(session)
    if failed:
        raise CnsError(
            f"{wording.counted(failed, 'file')} could not be read; mend what is named above and import again"
        )


def _read(session: Session, path: Path, to: str) -> tuple[Packet, int]:
    agent, limits = session.agent, session.home.settings.limits
    data = read_bytes(path, limits)
    packet_id = derived_id("import", to, os.fsencode(path.resolve()), data)
    packet = loose.read_file(data, path.name, limits).to_packet(agent.agent_id, to, packet_id, path.name)
    return packet, len(agent.signed(packet).to_bytes(limits))


def _send(session: Session, chunk: list[tuple[Path, Packet]]) -> list[Path]:
    """Returns the files written to the outbox."""
    written = session.agent.transport.send_many(session.agent.signed(packet) for _, packet in chunk)
    for path, packet in chunk:
        claims = {key: packet.body.data[key] for key in ("sender", "recipient", "time")}
        session.report({"id": packet.header.packet_id, "file": str(path), **claims}, None)
    return written
