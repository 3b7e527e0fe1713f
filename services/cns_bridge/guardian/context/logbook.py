"""The Lighthouse Keeper's Log: a capture as a Markdown file, which appears whole and replaces no other."""

import errno
import os
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path

from cns_bridge._native.stamps import temporary_name
from cns_bridge.bus.fs.folder import Folder, Place, make_folder
from cns_bridge.context.notes import KINDS, Note, bullet, heading_of
from cns_bridge.protocol.text import one_line

_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)
_NO_INSIGHTS = (heading_of("metaphor"), heading_of("task"), "Context")


def sections_of(notes: Iterable[Note]) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {heading_of(kind): [] for kind in KINDS}
    for note in notes:
        sections.setdefault(heading_of(note.kind), []).append(note.text)
    return sections


def render(agent: str, moment: datetime, about: Mapping[str, str], sections: Mapping[str, list[str]]) -> str:
    about = {"Agent": agent, "Time": moment.isoformat(timespec="seconds"), **about}
    parts = [
        "# Lighthouse Keeper's Log",
        "\n".join(f"- **{name}:** {one_line(value, 200)}" for name, value in about.items()),
        *(f"## {name}\n\n" + "\n".join(map(bullet, texts)) for name, texts in sections.items() if texts),
    ]
    if not any(texts for name, texts in sections.items() if name not in _NO_INSIGHTS):
        parts.append("No insights were captured.")
    return "\n\n".join([*parts, "<!-- cns-log-1 -->\n"])


def slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower())[:60].strip("-")


def write(folder: Path, moment: datetime, label: str, text: str) -> Path:
    """Makes a new file, whose name ends in `label`, or in a number after it if that name is taken."""
    make_folder(folder)
    label = re.sub(r"[^A-Za-z0-9_-]+", "-", label)[:150]
    stem, temporary = f"{moment:%Y-%m-%d-%H%M%S}-{label}", temporary_name()
    names = (f"{stem}.md" if number == 1 else f"{stem}-{number}.md" for number in count(1))
    with Place.resolved(folder).open() as opened:
        try:
            opened.create(temporary, text.encode(errors="backslashreplace"), flush=True, mode=0o600)
            name = next(name for name in names if _publish(opened, temporary, name))
        finally:
            opened.discard(temporary)
        opened.flush()
    return folder / name


def _publish(folder: Folder, temporary: str, name: str) -> bool:
    """Unlike a rename, a link fails if the name is taken. Without links, an empty file reserves the name."""
    try:
        try:
            os.link(temporary, name, src_dir_fd=folder.fd, dst_dir_fd=folder.fd)
        except OSError as error:
            if error.errno not in _NO_LINKS:
                raise
            os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder.fd))
            folder.rename(temporary, name)
    except FileExistsError:
        return False
    return True
