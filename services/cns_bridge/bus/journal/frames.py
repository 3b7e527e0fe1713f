"""The bytes of the journal. docs/internals/journal.md describes them.

A frame is the msgpack array [mark, number, time, previous MAC, payload, MAC], written with fixed widths.
Each frame verifies by itself, so reading can go on past a damaged one. A frame from which something was
erased keeps its length and its MAC, which cursors and the next frame name, and a seal vouches for it.
"""

import io
import os
import re
import struct
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgpack

from cns_bridge._native import canonical, parser
from cns_bridge._native.signing import Key
from cns_bridge.contracts.schemas import DECISION_SCHEMA, EDGE_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import BYTES_CEILING, CEILINGS, NESTING_CEILING
from cns_bridge.protocol.packet import Packet

Record = dict[str, Any]

FIRST_MAC = bytes(32)
ERASED = "[erased]"
_MARK, _ERASED_MARK = b"\x96\xadcns-journal-1\xcf", b"\x96\xadcns-journal-2\xcf"
_EITHER_MARK = _MARK[:-2]
_HEAD = struct.Struct(f">{len(_MARK)}sQcd2s32scI")
_MAC_PREFIX = b"\xc4\x20"
_NEAR, _LOOK_AHEAD = 32 << 10, 256 << 10
_SUFFIX = ".journal"
# What an erased packet keeps of its data: its place among the others.
_LINKS = {DECISION_SCHEMA: ("node_id", "decision_type"), EDGE_SCHEMA: ("source", "target", "type")}
_ENVELOPE_KEPT = ("topic", "publish", "thread")
_TORN = re.compile(r"([0-9]{16})\.journal\.([0-9]+)\.torn")


class Cursor(NamedTuple):
    """The place just after one batch. The default is the start of the journal."""

    segment: int = 0
    offset: int = 0
    number: int = 0
    mac: bytes = FIRST_MAC


@dataclass(frozen=True)
class Batch:
    """`deferred` names the agents whose copies went to bus/deferred/, their inboxes being out of reach."""

    time: float
    records: list[Record]
    deferred: list[str]
    previous: bytes
    end: Cursor

    @property
    def number(self) -> int:
        return self.end.number


@dataclass(frozen=True)
class Damage:
    """Bytes that are not a frame. At the end of the last segment, they may be one still being written."""

    segment: int
    start: int
    stop: int
    at_end: bool


def packet_of(record: Record) -> Packet:
    """The packet of a `routed` record, unsigned: the batch's MAC vouches for it."""
    return Packet.from_bytes(record["packet"], limits=CEILINGS)


def segment_path(folder: Path, segment: int) -> Path:
    """A segment is named after the number of its first batch."""
    return folder / f"{segment:016d}{_SUFFIX}"


def segments(folder: Path) -> list[int]:
    stems = (name.removesuffix(_SUFFIX) for name in os.listdir(folder) if name.endswith(_SUFFIX))
    return sorted(int(stem) for stem in stems if len(stem) == 16 and stem.isdecimal())


def encode(key: Key, number: int, time: float, previous: bytes, content: dict[str, Any]) -> bytes:
    payload: bytes = msgpack.packb(content, unicode_errors="surrogatepass")
    signed = _HEAD.pack(_MARK, number, b"\xcb", time, _MAC_PREFIX, previous, b"\xc6", len(payload)) + payload
    return b"".join((signed, _MAC_PREFIX, key.digest(signed)))


def with_erased(key: Key, frame: bytes, packets: Container[tuple[str, str]]) -> bytes:
    """A sound frame, without the content of the records that have these origins and ids."""
    ending = frame[-len(_MAC_PREFIX) - len(FIRST_MAC) :]
    payload = frame[_HEAD.size : -len(ending)]
    content = _padded(payload)
    chosen = [
        record
        for record in content["records"]
        if (record["origin"], record["id"]) in packets and "erased" not in record
        if record["event"] in ("routed", "refused")
    ]
    for record in chosen:
        if record["event"] == "routed":
            record["erased"] = _what_is_kept(record.pop("packet"))
        else:
            record.update(reason="", cause="", erased=True)
    room = len(payload) - len(FIRST_MAC)
    shorter: bytes = msgpack.packb(content, unicode_errors="surrogatepass")
    # The names of a body's fields leave room for the seal. So does a reason that is long enough to quote.
    if not chosen or len(shorter) > room:
        return frame
    sealed = _ERASED_MARK + frame[len(_MARK) : _HEAD.size] + shorter.ljust(room, b"\0")
    return sealed + key.digest(sealed + ending) + ending


def as_erased(record: Record) -> Record:
    """The record as it reads once it has been erased."""
    if "erased" in record:
        return record
    if record["event"] == "refused":
        return {**record, "reason": "", "erased": True}
    kept = _what_is_kept(record["packet"])
    return {**record, "erased": kept, "packet": _stand_in(*kept)}


def spans(segment: bytes, key: Key) -> Iterator[tuple[int, int, int]]:
    """The number, start and end of each frame that verifies."""
    stream, offset = io.BytesIO(segment), 0
    while offset < len(segment):
        if batch := _read_frame(stream, 0, offset, len(segment), key):
            yield batch.number, offset, batch.end.offset
            offset = batch.end.offset
        else:
            offset = _next_frame(stream, 0, offset + 1, len(segment), key)


def read_segment(folder: Path, segment: int, offset: int, key: Key) -> Iterator[Batch | Damage]:
    """Everything from `offset` to where the segment ended when this began."""
    return read_frames(segment_path(folder, segment), key, segment, offset)


def read_frames(path: Path, key: Key, segment: int = 0, offset: int = 0) -> Iterator[Batch | Damage]:
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        while offset < size:
            batch = _read_frame(stream, segment, offset, size, key)
            if batch:
                yield batch
                offset = batch.end.offset
            else:
                resume = _next_frame(stream, segment, offset + 1, size, key)
                yield Damage(segment, offset, resume, resume == size)
                offset = resume


def offset_before(folder: Path, segment: int, number: int, key: Key) -> int:
    """Where a frame starts that is no later than that batch, and as a rule shortly before it."""
    with segment_path(folder, segment).open("rb") as stream:
        low, high = 0, (size := os.fstat(stream.fileno()).st_size)
        while high - low > _NEAR:
            stream.seek(middle := (low + high) // 2)
            found = stream.read(min(high - middle, _LOOK_AHEAD)).find(_EITHER_MARK)
            batch = _read_frame(stream, segment, middle + found, size, key) if found >= 0 else None
            low, high = (middle + found, high) if batch and batch.number <= number else (low, middle)
    return low


def torn_files(folder: Path) -> dict[Path, tuple[int, int]]:
    """The ends that were set aside, each with the segment and offset at which it lay."""
    found = (_TORN.fullmatch(name) for name in os.listdir(folder))
    return {folder / match[0]: (int(match[1]), int(match[2])) for match in found if match}


def is_torn_append(data: bytes) -> bool:
    """Whether one interrupted append can explain these bytes: they hold less than one whole frame."""
    ending = len(_MAC_PREFIX) + len(FIRST_MAC)
    if data.find(_EITHER_MARK, 1) >= 0:
        return False
    if len(data) < _HEAD.size + ending:
        return True
    mark, *_, length = _HEAD.unpack_from(data)
    spare = len(data) - (_HEAD.size + length + ending)
    # Either sign of a whole frame will do, since the other may be what was altered.
    return not ((mark.startswith(_EITHER_MARK) and spare >= 0) or data[-ending:].startswith(_MAC_PREFIX))


def number_in(data: bytes) -> int | None:
    """The number that a frame which does not verify claims to have."""
    return _HEAD.unpack_from(data)[1] if len(data) >= _HEAD.size and data.startswith(_EITHER_MARK) else None


def is_under_another_key(folder: Path, key: Key) -> bool:
    """Whether there are several frames and none verifies, which no torn write can explain."""
    frames = 0
    for segment in reversed(segments(folder)):
        if any(isinstance(item, Batch) for item in read_segment(folder, segment, 0, key)):
            return False
        frames += segment_path(folder, segment).read_bytes().count(_EITHER_MARK)
    return frames > 1


def _read_frame(stream: BinaryIO, segment: int, offset: int, size: int, key: Key) -> Batch | None:
    stream.seek(offset)
    head = stream.read(_HEAD.size)
    if len(head) < _HEAD.size:
        return None
    mark, number, _, time, _, previous, _, length = _HEAD.unpack(head)
    end = offset + _HEAD.size + length + len(_MAC_PREFIX) + len(FIRST_MAC)
    if mark not in (_MARK, _ERASED_MARK) or end > size:
        return None
    payload, ending = stream.read(length), stream.read(len(_MAC_PREFIX) + len(FIRST_MAC))
    mac = ending[len(_MAC_PREFIX) :]
    if mark == _MARK:
        if ending != _MAC_PREFIX + key.digest(head + payload):
            return None
        content = msgpack.unpackb(payload, unicode_errors="surrogatepass")
    else:
        if payload[-len(mac) :] != key.digest(head + payload[: -len(mac)] + ending):
            return None
        content = _padded(payload)
        for record in content["records"]:
            if "erased" in record and record["event"] == "routed":
                record["packet"] = _stand_in(*record["erased"])
    return Batch(
        time, content["records"], content.get("deferred", []), previous, Cursor(segment, end, number, mac)
    )


def _padded(payload: bytes) -> dict[str, Any]:
    unpacker = msgpack.Unpacker(unicode_errors="surrogatepass", max_buffer_size=len(payload))
    unpacker.feed(payload)
    return dict(unpacker.unpack())


def _what_is_kept(packet: bytes) -> list[Any]:
    """The header, the schema and the links."""
    document = parser.loads(packet, NESTING_CEILING)
    schema, data = document["body"]["schema"], document["body"]["data"]
    links = {name: data[name] for name in ("caused_by", *_LINKS.get(schema, ())) if name in data}
    kept = {name: value for name, value in envelope.of(data).items() if name in _ENVELOPE_KEPT}
    return [_canonical(document["header"]), schema, _canonical(envelope.wrap(links, **kept))]


def _stand_in(header: bytes, schema: str | None, data: bytes) -> bytes:
    body = {"encoding": "utf-8", "message": ERASED, "mime_type": "application/json", "schema": schema}
    return b'{"body":{"data":%s,%s,"header":%s}' % (data, _canonical(body)[1:], header)


def _canonical(value: Any) -> bytes:
    return canonical.dumps(value, NESTING_CEILING, BYTES_CEILING)


def _next_frame(stream: BinaryIO, segment: int, offset: int, size: int, key: Key) -> int:
    stream.seek(offset)
    rest = stream.read(size - offset)
    found = rest.find(_EITHER_MARK)
    while found >= 0 and not _read_frame(stream, segment, offset + found, size, key):
        found = rest.find(_EITHER_MARK, found + 1)
    return offset + found if found >= 0 else size
