"""Turns A2A's parts into a packet's text, data and attachments, and back. No I/O: a URL is never fetched."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from a2a.helpers import new_data_part
from a2a.types import Part
from google.protobuf.json_format import MessageToDict

from cns_bridge.protocol.envelope import MAX_NAME, Attachment
from cns_bridge.protocol.packet import Packet

_EXACT_UP_TO = 2**53  # A2A's numbers are doubles
_DEEPEST = 30  # protobuf reads 100 levels: three for each of JSON's, and some for a list of tasks around them


class Content(NamedTuple):
    text: str
    data: dict[str, Any]
    attachments: list[Attachment]

    @classmethod
    def of_packet(cls, packet: Packet) -> "Content":
        return cls(packet.text, packet.data, packet.attachments)

    @classmethod
    def of_parts(cls, parts: Iterable[Part]) -> "Content":
        """Texts and URLs become lines. The data may have any key, also the bus's own."""
        lines: list[str] = []
        values: list[Any] = []
        files: list[Attachment] = []
        for part in parts:
            match part.WhichOneof("content"):
                case "text" | "url":
                    lines.append(part.text or part.url)
                case "data":
                    values.append(_with_integers(MessageToDict(part.data)))
                case "raw":
                    name = part.filename[:MAX_NAME] or f"file-{len(files) + 1}"
                    files.append(Attachment(name, part.raw, part.media_type or Attachment.media_type))
        return cls("\n".join(lines), _merged(values), files)

    def to_parts(self) -> list[Part]:
        """At least one, as A2A requires."""
        parts = [Part(text=encodable(self.text))] if self.text else []
        if self.data:
            parts.append(new_data_part(_for_protobuf(self.data)))
        for file in self.attachments:
            parts.append(Part(raw=file.content, filename=encodable(file.name), media_type=file.media_type))
        return parts or [Part(text="")]


def encodable(text: str) -> str:
    """A packet may hold half a surrogate pair, which protobuf refuses."""
    return text.encode(errors="replace").decode()


def _merged(values: list[Any]) -> dict[str, Any]:
    """One object with the keys of them all. If that would lose something, they are listed instead."""
    if all(isinstance(value, dict) for value in values):
        merged = {key: member for value in values for key, member in value.items()}
        if len(merged) == sum(map(len, values)):
            return merged
    return {"parts": values}


def _with_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_integers(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_with_integers, value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= _EXACT_UP_TO
    return int(value) if is_whole else value


def _for_protobuf(value: Any, depth: int = 1) -> Any:
    """An integer that a double would round becomes its digits, and what lies too deep becomes JSON text."""
    if isinstance(value, dict | list) and depth > _DEEPEST:
        return json.dumps(value)
    if isinstance(value, dict):
        return {encodable(key): _for_protobuf(member, depth + 1) for key, member in value.items()}
    if isinstance(value, list):
        return [_for_protobuf(item, depth + 1) for item in value]
    if isinstance(value, int) and abs(value) > _EXACT_UP_TO:
        return str(value)
    return encodable(value) if isinstance(value, str) else value
