"""Keeps what agents knew: notes, open requests and the logs of captures."""

from cns_bridge.client.context.extractor import extract
from cns_bridge.client.context.notes import Note

__all__ = ["Note", "extract"]
