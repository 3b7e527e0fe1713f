"""Keeps what agents knew: notes, open requests and the logs of captures."""

from cns_bridge.context.extractor import extract
from cns_bridge.context.notes import Note

__all__ = ["Note", "extract"]
