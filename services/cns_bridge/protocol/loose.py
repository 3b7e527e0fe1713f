"""The tolerant reader: finds the sender, recipient, time and prose in whatever an agent wrote.

JSON of any shape, Markdown with a header block, and plain text are understood. Nothing here is
verified, so a sender is only ever a claim.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from cns_bridge._native import parser
from cns_bridge.errors import MalformedError, PacketError
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import DEFAULT_LIMITS, Limits
from cns_bridge.protocol.names import LOOSE_SCHEMA
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.protocol.text import decode_text
from cns_bridge.timing.moments import to_datetime

_SENDER = ("from", "source", "sender", "agent", "origin_id", "origin", "author")
_RECIPIENT = ("to", "target", "recipient", "destination_id", "destination")
_TIME = ("timestamp", "time", "ts", "date", "sent_at", "created_at")
_INTENT = ("intent", "type", "kind")
_SUBJECT = ("subject", "title")
_PROSE = ("message", "text", "content", "body", "summary", "task", "question", "payload")
_FRAMING = ("id", "priority", "header", "signature", "mime_type", "encoding", "schema")
_ENVELOPE = frozenset((*_SENDER, *_RECIPIENT, *_TIME, *_INTENT, *_FRAMING))
_NUMBERS = (int, float, bool)  # a file can hold millions, so the search for prose never queues them
# The bus acts on the other intents itself, which an unsigned file must not bring about.
_KEPT_INTENTS = (Intent.QUERY, Intent.COMMAND, Intent.RESPONSE, Intent.ALERT)

_LOOKS_LIKE_JSON = re.compile(r"""\s*(\{\s*(["'}]|$|\w+\s*:|/[/*])|\[\s*([{"\[]|$))""")
_FENCE = re.compile(r"\s*```(json)?[ \t\r]*\n", re.IGNORECASE)
_HEADER_LINE = re.compile(r"[-*_ ]{0,4}([A-Za-z_]{2,16})[*_ ]{0,3}:[*_]{0,2}(.*)")


@dataclass(frozen=True)
class Loose:
    """What a file says. `time` is ISO 8601 in UTC, or the file's own words if they name no moment."""

    prose: str
    original: Any
    sender: str | None = None
    recipient: str | None = None
    time: str | None = None
    intent: str | None = None
    priority: Priority = Priority.NORMAL

    @property
    def addressee(self) -> str | None:
        """The recipient as an agent's name: "@Pilot." and "Pilot (on deck)" both mean pilot."""
        # Normalising takes quadratic time on a run of combining marks, and no name is this long.
        words = unicodedata.normalize("NFKC", (self.recipient or "")[:1000]).partition("(")[0]
        return words.strip("@.`<> ").lower() or None

    def to_packet(self, origin: str, destination: str, packet_id: str, file_name: str) -> Packet:
        claimed = (self.intent or "").lower()
        intent = Intent(claimed) if claimed in _KEPT_INTENTS else Intent.SENSE
        data = {
            "sender": self.sender,
            "recipient": self.recipient,
            "time": self.time,
            "file": file_name,
            "original": self.original,
        }
        return Packet(
            Header(origin, packet_id, intent, self.priority, destination),
            Body(data, self.prose, schema=LOOSE_SCHEMA),
        )


def id_of(origin: str, data: bytes, written: str) -> str:
    """Of the packet that a file becomes. `written` tells one writing of the same words from another."""
    return derived_id("loose", origin, data, written)


def read_file(data: bytes, name: str, limits: Limits = DEFAULT_LIMITS) -> Loose:
    """Raises PacketError for broken JSON (with its line and column), for no text, and past a limit."""
    limits.check_size(len(data))
    try:
        text = decode_text(data)
    except MalformedError as error:
        raise PacketError(f"line {error.lineno}: {error.msg}") from None
    if "\0" in text:
        raise PacketError("the file is binary, not text")
    if not text.strip():
        raise PacketError("the file is empty")
    suffix = name.lower().rpartition(".")[2]
    bare = _unfenced(text)
    if suffix == "json" or _LOOKS_LIKE_JSON.match(bare):
        try:
            return read_value(parser.loads(bare.encode(), limits.max_nesting))
        except MalformedError:
            # A note may open with a bracket; anything else that looks like JSON was meant to be.
            if suffix not in ("md", "markdown", "txt", "log", "jsonl", "ndjson"):
                raise
    return read_text(text)


def _unfenced(text: str) -> str:
    """Models often wrap JSON in a Markdown code fence. Line numbers stay as they were."""
    opening = _FENCE.match(text)
    if opening and (rest := text[opening.end() :].rstrip()).endswith("```"):
        return "\n" * opening[0].count("\n") + rest.removesuffix("```")
    return text


def read_text(text: str) -> Loose:
    """Markdown or plain text. `From:`, `To:` and the like count in its first lines, bold or not."""
    prose = text.replace("\r\n", "\n").replace("\r", "\n").strip()
    fields: dict[str, Any] = {}
    for line in map(str.strip, prose.split("\n", 30)[:30]):
        if found := _HEADER_LINE.fullmatch(line):
            fields.setdefault(found[1].lower(), found[2].strip(" \t\"'"))
        elif fields and line and not line.startswith(("#", "---")):
            break
    return _describe(prose, text, [fields])


def read_value(value: Any) -> Loose:
    """A parsed JSON value of any dialect, a USCP packet included."""
    if not isinstance(value, Mapping):
        return Loose(prose_of(value), value)
    top = _folded(value)
    nested = (top.get(name) for name in ("header", "headers", "envelope", "metadata", "meta", "body"))
    return _describe(
        prose_of(value), value, [top, *(_folded(part) for part in nested if isinstance(part, Mapping))]
    )


def _folded(members: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name).strip().lower(): member for name, member in members.items()}


def _describe(prose: str, original: Any, layers: list[dict[str, Any]]) -> Loose:
    def first(names: tuple[str, ...]) -> str | None:
        for value in (layer.get(name) for layer in layers for name in names):
            if isinstance(value, Mapping):
                value = value.get("name") or value.get("id")
            elif isinstance(value, list) and len(value) == 1:
                value = value[0]
            if isinstance(value, str | int | float) and not isinstance(value, bool) and str(value).strip():
                return str(value).strip()
        return None

    try:
        priority = Priority(first(("priority",)) or Priority.NORMAL)
    except PacketError:
        priority = Priority.NORMAL
    time = first(_TIME)
    return Loose(
        prose, original, first(_SENDER), first(_RECIPIENT), time and _moment(time), first(_INTENT), priority
    )


def _moment(text: str) -> str:
    try:
        return to_datetime(text).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        return text


def _strings(value: Any) -> Iterator[tuple[str, str]]:
    """Each text outside the envelope, with its key, outermost first."""
    pending = deque([("text", value, True)])
    seen: set[int] = set()
    while pending:
        name, item, outermost = pending.popleft()
        if isinstance(item, str):
            if item.strip():
                yield name, item.strip()
        elif isinstance(item, Mapping | list | tuple) and id(item) not in seen:
            seen.add(id(item))
            members = _folded(item).items() if isinstance(item, Mapping) else ((name, one) for one in item)
            pending.extend(
                (key, one, False)
                for key, one in members
                if one and type(one) not in _NUMBERS and not (outermost and key in _ENVELOPE)
            )


def prose_of(value: Any) -> str:
    """The subject, then each text that sits under a usual key or reads like a sentence."""
    texts = [(name, text) for name, text in _strings(value) if name not in _ENVELOPE]
    subjects = [text for name, text in texts if name in _SUBJECT]
    rest = [text for name, text in texts if name in _PROSE or len(text.split(None, 4)) > 4]
    chosen = [*subjects, *rest] or [text for _, text in texts]
    return "\n\n".join(dict.fromkeys(chosen))
