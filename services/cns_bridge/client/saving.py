"""Writes a packet's attachments to a folder. A name is the sender's text, so only its last part is used."""

import os
import re
from pathlib import Path

from cns_bridge.bus.fs.new_files import write_new
from cns_bridge.protocol.packet import Packet

_STEM_BYTES, _SUFFIX_BYTES = 220, 24  # with a number, within the 255 that filesystems allow


def save_attachments(packet: Packet, folder: str | os.PathLike[str]) -> list[Path]:
    """All or none, and no file is replaced: a name that is taken gets a number. Makes the folder if needed."""
    saved: list[Path] = []
    try:
        for attachment in packet.attachments:
            saved.append(write_new(Path(folder), *_parts_of(attachment.name), attachment.content))
    except BaseException:
        for path in saved:
            path.unlink(missing_ok=True)
        raise
    return saved


def _parts_of(name: str) -> tuple[str, str]:
    last = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    # On NTFS a colon would hide the file.
    plain = "".join(letter if letter.isprintable() and letter != ":" else "_" for letter in last)
    stem, suffix = os.path.splitext(plain if plain.strip(". ") else "attachment")
    if len(suffix.encode()) > _SUFFIX_BYTES:
        stem, suffix = plain, ""
    return stem.encode()[:_STEM_BYTES].decode(errors="ignore"), suffix
