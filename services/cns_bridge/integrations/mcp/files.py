"""Attachments, for tools that run unasked and outside the client's sandbox.

So no tool opens a file that the model names, or makes one that a sender names. What is sent is text from the model.
What arrives stays in its packet, in the bus's own store, until the agent's shell saves it under the client's rules.
"""

import mimetypes
import shutil
from contextlib import suppress
from pathlib import Path

from cns_bridge.bus.fs.folder import make_folder, write_file
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.protocol.envelope import Attachment
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet

PACKETS_KEPT = 200
_PACKET = "packet.kept"


def of_texts(texts: dict[str, str] | None) -> list[Attachment]:
    named = (texts or {}).items()
    return [Attachment(name, text.encode(errors="replace"), _text_type(name)) for name, text in named]


def keep(home: Home, agent: str, packet: Packet) -> None:
    """The agent's older packets give way."""
    own = _folder(home, agent)
    folder = own / derived_id(packet.sender, packet.id)[:13]
    make_folder(folder)
    write_file(folder / _PACKET, packet.to_json().encode())
    for old in _newest_first(own)[PACKETS_KEPT:]:
        shutil.rmtree(old, ignore_errors=True)


def kept(home: Home, agent: str, id: str) -> Packet:
    """The newest whose id starts so."""
    for folder in _newest_first(_folder(home, agent)) if id else ():
        with suppress(OSError, PacketError):
            packet = Packet.from_json((folder / _PACKET).read_bytes())
            if packet.id.startswith(id):
                return packet
    raise CnsError(f"no mail with attachments that the tools showed {agent} lately has the id {id!r:.80}")


def _folder(home: Home, agent: str) -> Path:
    return home.state / "attachments" / agent


def _newest_first(own: Path) -> list[Path]:
    return sorted(own.glob("*"), key=lambda one: -one.stat().st_mtime_ns)


def _text_type(name: str) -> str:
    guess = mimetypes.guess_type(f"file{Path(name).suffix}")[0] or ""
    return guess if guess.startswith("text/") or guess.endswith(("json", "xml")) else "text/plain"
