"""Attachments, as files.

The tools run unasked and outside the client's sandbox, so the model chooses no place to write, and can send
only what lies openly in its project.
"""

import shutil
from pathlib import Path

from cns_bridge.bus.home import Home
from cns_bridge.client.saving import save_attachments
from cns_bridge.errors import CnsError
from cns_bridge.protocol.envelope import MAX_ATTACHMENTS, Attachment
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet

PACKETS_KEPT = 200


def read(home: Home, project: Path, paths: list[str]) -> list[Attachment]:
    if len(paths) > MAX_ATTACHMENTS:
        raise CnsError(f"a packet may have at most {MAX_ATTACHMENTS} attachments")
    return [Attachment.from_file(_sendable(home, project, path), home.settings.limits) for path in paths]


def keep(home: Home, agent: str, packet: Packet) -> list[Path]:
    """Saves its attachments. Those of the agent's older packets give way."""
    own = _folder(home, agent)
    folder = own / derived_id(packet.sender, packet.id)[:13]
    shutil.rmtree(folder, ignore_errors=True)  # it was shown before, and came again
    saved = save_attachments(packet, folder)
    for old in sorted(own.iterdir(), key=lambda one: -one.stat().st_mtime_ns)[PACKETS_KEPT:]:
        shutil.rmtree(old, ignore_errors=True)
    return saved


def kept(home: Home, agent: str, path: str) -> Path:
    file = Path(path).resolve()
    if not (file.is_relative_to(_folder(home, agent)) and file.is_file()):
        raise CnsError(f"{path!r:.300} is not the path of an attachment that you were shown lately")
    return file


def _folder(home: Home, agent: str) -> Path:
    return home.state.resolve() / "attachments" / agent


def _sendable(home: Home, project: Path, path: str) -> Path:
    file, project = (project / path).resolve(), project.resolve()
    if not file.is_relative_to(project) or file.is_relative_to(home.path.resolve()):
        raise CnsError(f"{path!r:.300} is not a file of the project {project}; copy it there first")
    if any(part.startswith(".") for part in file.relative_to(project).parts):
        raise CnsError(f"{path!r:.300} is hidden, and such files often hold secrets; attach a copy")
    if not file.is_file():
        raise CnsError(f"there is no file {file}")
    return file
