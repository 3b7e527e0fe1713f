"""The bytes of the journal. docs/internals/journal.md describes them.

A frame is the msgpack array [mark, number, time, previous MAC, payload, MAC], written with fixed widths.
Each frame verifies by itself, so reading can go on past a damaged one.
"""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgpack

from cns_bridge._native.signing import Key
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

Record = dict[str, Any]

FIRST_MAC = bytes(32)
_MARK = b"\x96\xadcns-journal-1\xcf"
_HEAD = struct.Struct(f">{len(_MARK)}sQcd2s32scI")
_MAC_PREFIX = b"\xc4\x20"
_NEAR, _LOOK_AHEAD = 32 << 10, 256 << 10
_SUFFIX = ".journal"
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
            found = stream.read(min(high - middle, _LOOK_AHEAD)).find(_MARK)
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
    if data.find(_MARK, 1) >= 0:
        return False
    if len(data) < _HEAD.size + ending:
        return True
    mark, *_, length = _HEAD.unpack_from(data)
    spare = len(data) - (_HEAD.size + length + ending)
    # Either sign of a whole frame will do, since the other may be what was altered.
    return not ((mark == _MARK and spare >= 0) or data[-ending:].startswith(_MAC_PREFIX))


def number_in(data: bytes) -> int | None:
    """The number that a frame which does not verify claims to have."""
    return _HEAD.unpack_from(data)[1] if len(data) >= _HEAD.size and data.startswith(_MARK) else None


def is_under_another_key(folder: Path, key: Key) -> bool:
    """Whether there are several frames and none verifies, which no torn write can explain."""
    frames = 0
    for segment in reversed(segments(folder)):
        if any(isinstance(item, Batch) for item in read_segment(folder, segment, 0, key)):
            return False
        frames += segment_path(folder, segment).read_bytes().count(_MARK)
    return frames > 1


def _read_frame(stream: BinaryIO, segment: int, offset: int, size: int, key: Key) -> Batch | None:
    stream.seek(offset)
    head = stream.read(_HEAD.size)
    if len(head) < _HEAD.size:
        return None
    mark, number, _, time, _, previous, _, length = _HEAD.unpack(head)
    end = offset + _HEAD.size + length + len(_MAC_PREFIX) + len(FIRST_MAC)
    if mark != _MARK or end > size:
        return None
    payload = stream.read(length)
    mac = key.digest(head + payload)
    if stream.read(len(_MAC_PREFIX) + len(mac)) != _MAC_PREFIX + mac:
        return None
    content = msgpack.unpackb(payload, unicode_errors="surrogatepass")
    return Batch(
        time, content["records"], content.get("deferred", []), previous, Cursor(segment, end, number, mac)
    )


def _next_frame(stream: BinaryIO, segment: int, offset: int, size: int, key: Key) -> int:
    stream.seek(offset)
    rest = stream.read(size - offset)
    found = rest.find(_MARK)
    while found >= 0 and not _read_frame(stream, segment, offset + found, size, key):
        found = rest.find(_MARK, found + 1)
    return offset + found if found >= 0 else size
