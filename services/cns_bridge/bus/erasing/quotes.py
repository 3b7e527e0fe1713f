"""Recognises the content of a packet where it is quoted: whole, by the line, masked, cut short, or by one rare word."""

import base64
import binascii
import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cns_bridge.bus.journal.erased import ERASED
from cns_bridge.context.masking import MASK, mask
from cns_bridge.context.notes import request_summary
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet

_SHORTEST_MESSAGE, _SHORTEST_PART = 4, 20
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\s*\n\s*")
_WORD = re.compile(r"""[^\s"'`,;:=()<>\[\]{}]{6,}""")
_RARE = re.compile(r"(?=.{8})(?=.*\d)(?=.*[^\W\d_])|(?=.{12}).*[a-z][A-Z]|[\w-]{16}")
# These are in every store as part of its own structure.
_STRUCTURE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d.{0,25}|cns/[\w/-]+")
_STRUCTURAL_KEYS = ("header", "signature", "schema", "mime_type", "encoding", "caused_by", "sender")
_CUT_MARKS = ("…", "...")
_ATTACHED = re.compile(rb'("base64": ?")([A-Za-z0-9+/=]++)')


def texts_in(value: Any) -> Iterator[str]:
    """The strings in a JSON value, without its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with its strings and attachments changed, except what says what a packet is and where it goes."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [with_texts(inner, change) for inner in value]
    if not isinstance(value, dict):
        return value
    changed = dict(value)
    for key, inner in value.items():
        if key == "base64" and isinstance(inner, str):
            changed[key] = _with_content(inner, change)
        elif key not in _STRUCTURAL_KEYS:
            changed[key] = with_texts(inner, change)
    return changed


def may_have_attachments(data: bytes) -> bool:
    """`Quotes.may_be_in` cannot see into those."""
    return b'"base64"' in data


class Quotes:
    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = sorted(set(texts) - {"", ERASED}, key=len, reverse=True)
        spellings = (
            spelling
            for text in self._texts
            for spelling in (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
        )
        self._spellings = [one.encode(errors="backslashreplace") for one in dict.fromkeys(spellings)]
        self._starts = {spelling[:_SHORTEST_PART] for spelling in self._spellings}

    @classmethod
    def of(cls, packets: Iterable[Packet]) -> "Quotes":
        """Short values in the data, such as "open", are too common to stand for a packet."""
        found = []
        for packet in packets:
            if len(packet.text) >= _SHORTEST_MESSAGE:
                found.append(packet.text.strip())
            for text in _content_of(packet):
                parts = (text.strip(), " ".join(text.split()), *_SENTENCE_END.split(text))
                found += [part for part in parts if len(part) >= _SHORTEST_PART]
                found += filter(_RARE.match, _words(text))
                found += _credentials(text)
            found += [*_masked_copies(packet), *_attached_credentials(packet)]
            for file in packet.attachments:
                text = file.content.decode(*_codec(file.content))
                found += [one for one in (text, file.to_dict()["base64"]) if len(one) >= _SHORTEST_PART]
        return cls(text for text in found if not _STRUCTURE.fullmatch(text))

    @classmethod
    def of_credentials(cls, packets: Iterable[Packet]) -> "Quotes":
        found = []
        for packet in packets:
            found += [word for text in _content_of(packet) for word in _credentials(text)]
            found += _attached_credentials(packet)
        return cls(found)

    def may_be_in(self, data: bytes) -> bool:
        """A quick look, which misses no quote outside an attachment."""
        return any(start in data for start in self._starts)

    def are_in(self, value: Any) -> bool:
        return bool(with_texts(value, self.without) != value)

    def without(self, text: str) -> str:
        for quoted in self._texts:
            at = text.find(quoted[:_SHORTEST_PART])
            while at >= 0:
                if end := _end_of_quote(text, at, quoted):
                    text = text[:at] + ERASED + text[end:]
                at = text.find(quoted[:_SHORTEST_PART], at + (len(ERASED) if end else 1))
        return text

    def struck_out(self, data: bytes) -> bytes:
        """Of the same length, with stars for each whole quote, as it is, as JSON spells it, or in an attachment."""
        data = _ATTACHED.sub(self._struck_out_attachment, data)
        for spelling in self._spellings:
            if len(spelling) >= _SHORTEST_PART:
                data = data.replace(spelling, b"*" * len(spelling))
            elif spelling in data:
                alone = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))%s(?![A-Za-z0-9])" % re.escape(spelling)
                data = re.sub(alone, b"*" * len(spelling), data)
        return data

    def _struck_out_attachment(self, found: re.Match[bytes]) -> bytes:
        try:
            content = base64.b64decode(found[2], validate=True)
        except binascii.Error:
            return found[0]
        struck = self.struck_out(content)
        return found[0] if struck == content else found[1] + base64.b64encode(struck)


def _codec(content: bytes) -> tuple[str, str]:
    """The encoding and the error handler for an attachment. Bytes that are no UTF-8 survive the round trip."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return ("utf-16", "replace") if is_wide else ("utf-8", "surrogateescape")


def _with_content(encoded: str, change: Callable[[str], str]) -> str:
    try:
        content = base64.b64decode(encoded, validate=True)
    except ValueError:
        return change(encoded)
    codec = _codec(content)
    text = content.decode(*codec)
    changed = ERASED if change(encoded) == ERASED else change(text)
    return encoded if changed == text else base64.b64encode(changed.encode(*codec)).decode()


def _masked_copies(packet: Packet) -> list[str]:
    """As notes, recalls and the logs of captures hold it. A short one counts only as the line of its request."""
    summary, masked = request_summary(packet.text, packet.data), mask(packet.text)
    copies = [summary, masked.strip(), *_SENTENCE_END.split(masked)]
    copies = [copy for copy in copies if len(copy.replace(MASK, "")) >= _SHORTEST_PART]
    if summary not in copies:
        asked = packet.header.destination_id
        copies += [f"{packet.sender} asked you: {summary}", f"You asked {asked}: {summary}"]
    return copies


def _end_of_quote(text: str, start: int, quoted: str) -> int:
    """0 if the text only begins alike. A short quote must not be part of a longer word."""
    end = start + len(quoted)
    if text.startswith(quoted, start):
        beside = text[max(0, start - 1) : start] + text[end : end + 1]
        is_inside = len(quoted) < _SHORTEST_PART and re.search("[A-Za-z0-9]", beside)
        return 0 if is_inside else end
    end = start + _SHORTEST_PART
    while end < len(text) and text[end] == quoted[end - start]:
        end += 1
    return end if end == len(text) or text.startswith(_CUT_MARKS, end) else 0


def _attached_credentials(packet: Packet) -> Iterator[str]:
    for file in packet.attachments:
        yield from _credentials(file.content.decode(*_codec(file.content)))


def _content_of(packet: Packet) -> Iterator[str]:
    yield packet.text
    data = envelope.without(packet.body.data)
    yield from texts_in({key: value for key, value in data.items() if key not in _STRUCTURAL_KEYS})


def _words(text: str) -> list[str]:
    return [word.strip(".!?") for word in _WORD.findall(text)]


def _credentials(text: str) -> list[str]:
    """The words that masking takes out, unless they are plain ones, as in a passphrase."""
    kept = set(_words(mask(text)))
    return [word for word in _words(text) if word not in kept and not (word.isalpha() and word.islower())]
