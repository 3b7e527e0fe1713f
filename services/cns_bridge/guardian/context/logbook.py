"""The Lighthouse Keeper's Log: a capture as a Markdown file, which appears whole and replaces no other."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

from cns_bridge.bus.fs.new_files import write_new
from cns_bridge.context.notes import KINDS, Note, bullet, heading_of
from cns_bridge.protocol.text import one_line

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
    label = re.sub(r"[^A-Za-z0-9_-]+", "-", label)[:150]
    return write_new(
        folder, f"{moment:%Y-%m-%d-%H%M%S}-{label}", ".md", text.encode(errors="backslashreplace")
    )
