"""The bytes of the journal. docs/internals/journal.md describes them.

A frame is the msgpack array [mark, number, time, previous MAC, payload, MAC], written with fixed widths.
Each frame verifies by itself, so reading can go on past a damaged one. A frame from which something was
erased keeps its length and its MAC, which cursors and the next frame name, and a seal vouches for it.
A compressed segment is a run of blocks: frames that hold many batches each. compression.py writes them.
"""

import io
import os
import re
import struct
import zlib
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgpack

from cns_bridge._native.signing import Key
from cns_bridge.bus.journal.erased import as_read, as_stored, erased_among
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

Record = dict[str, Any]

FIRST_MAC = bytes(32)
BLOCK_MARK = b"\x96\xadcns-journal-3\xcf"
_MARK, _ERASED_MARK = b"\x96\xadcns-journal-1\xcf", b"\x96\xadcns-journal-2\xcf"
_ANY_MARK = _MARK[:-2]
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
    """`deferred` names the agents whose copies went to bus/deferred/, their inboxes being out of reach.

    `dropped` counts the readings that were taken out. A run of batches that this left empty is read as one,
    under the last number, and `span` says how many it stands for.
    """

    time: float
    records: list[Record]
    deferred: list[str]
    previous: bytes
    end: Cursor
    span: int = 1
    dropped: int = 0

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


class _Frame(NamedTuple):
    mark: bytes
    number: int
    time: float
    previous: bytes
    payload: bytes
    mac: bytes
    end: int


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
    return frame_of(key, _MARK, number, time, previous, payload_of(content))


def payload_of(content: dict[str, Any]) -> bytes:
    payload: bytes = msgpack.packb(content, unicode_errors="surrogatepass")
    return payload


def frame_of(key: Key, mark: bytes, number: int, time: float, previous: bytes, payload: bytes) -> bytes:
    signed = _HEAD.pack(mark, number, b"\xcb", time, _MAC_PREFIX, previous, b"\xc6", len(payload)) + payload
    return b"".join((signed, _MAC_PREFIX, key.digest(signed)))


def mac_of(key: Key, number: int, time: float, previous: bytes, payload: bytes) -> bytes:
    """That of the frame in which such a batch was appended."""
    return frame_of(key, _MARK, number, time, previous, payload)[-len(FIRST_MAC) :]


def with_erased(key: Key, frame: bytes, packets: Container[tuple[str, str]]) -> bytes:
    """A sound frame, without the content of the records that have these origins and ids."""
    ending = frame[-len(_MAC_PREFIX) - len(FIRST_MAC) :]
    payload = frame[_HEAD.size : -len(ending)]
    content = _padded(payload)
    records = [as_stored(record) for record in erased_among(content["records"], packets)]
    room = len(payload) - len(FIRST_MAC)
    shorter = payload_of({**content, "records": records})
    # The names of a body's fields leave room for the seal. So does a reason that is long enough to quote.
    if records == content["records"] or len(shorter) > room:
        return frame
    sealed = _ERASED_MARK + frame[len(_MARK) : _HEAD.size] + shorter.ljust(room, b"\0")
    return sealed + key.digest(sealed + ending) + ending


def scan(data: bytes, key: Key) -> Iterator[tuple[int, int, list[Batch]]]:
    """The start, the end and the batches of each frame that verifies."""
    stream, offset = io.BytesIO(data), 0
    while offset < len(data):
        if frame := _read_frame(stream, offset, len(data), key):
            yield offset, frame.end, _batches_in(frame, 0, key)
            offset = frame.end
        else:
            offset = _next_frame(stream, offset + 1, len(data), key)


def is_sound(data: bytes, key: Key) -> bool:
    """Whether it is nothing but frames that verify."""
    stream, offset = io.BytesIO(data), 0
    while frame := _read_frame(stream, offset, len(data), key):
        offset = frame.end
    return offset == len(data)


def read_segment(
    folder: Path, segment: int, offset: int, key: Key, after: int = 0
) -> Iterator[Batch | Damage]:
    """Everything from `offset` to where the segment ended when this began.

    Offsets do not outlast compression, so a compressed segment is read from the batch `after` instead.
    """
    return read_frames(segment_path(folder, segment), key, segment, offset, after)


def read_frames(
    path: Path, key: Key, segment: int = 0, offset: int = 0, after: int = 0
) -> Iterator[Batch | Damage]:
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if os.pread(stream.fileno(), len(BLOCK_MARK), 0) == BLOCK_MARK:
            offset = _offset_before(stream, size, after, key) if after and after >= segment else 0
        while offset < size:
            frame = _read_frame(stream, offset, size, key)
            if frame is None:
                resume = _next_frame(stream, offset + 1, size, key)
                yield Damage(segment, offset, resume, resume == size)
                offset = resume
                continue
            if frame.mark != BLOCK_MARK:
                yield from _batches_in(frame, segment, key)
            elif frame.number > after:
                yield from _batches_in_block(frame, segment, key, after)
            offset = frame.end


def find(folder: Path, segment: int, number: int, key: Key) -> Batch | None:
    """One batch, by halving its segment."""
    with segment_path(folder, segment).open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        offset = _offset_before(stream, size, number, key)
        while offset < size:
            frame = _read_frame(stream, offset, size, key)
            if frame and frame.number >= number:
                return next((one for one in _batches_in(frame, segment, key) if one.number == number), None)
            offset = frame.end if frame else _next_frame(stream, offset + 1, size, key)
    return None


def is_compressed(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(BLOCK_MARK)) == BLOCK_MARK


def torn_files(folder: Path) -> dict[Path, tuple[int, int]]:
    """The ends that were set aside, each with the segment and offset at which it lay."""
    found = (_TORN.fullmatch(name) for name in os.listdir(folder))
    return {folder / match[0]: (int(match[1]), int(match[2])) for match in found if match}


def is_torn_append(data: bytes) -> bool:
    """Whether one interrupted append can explain these bytes: they hold less than one whole frame."""
    ending = len(_MAC_PREFIX) + len(FIRST_MAC)
    if data.find(_ANY_MARK, 1) >= 0:
        return False
    if len(data) < _HEAD.size + ending:
        return True
    mark, *_, length = _HEAD.unpack_from(data)
    spare = len(data) - (_HEAD.size + length + ending)
    # Either sign of a whole frame will do, since the other may be what was altered.
    return not ((mark.startswith(_ANY_MARK) and spare >= 0) or data[-ending:].startswith(_MAC_PREFIX))


def number_in(data: bytes) -> int | None:
    """The number that a frame which does not verify claims to have."""
    return _HEAD.unpack_from(data)[1] if len(data) >= _HEAD.size and data.startswith(_ANY_MARK) else None


def is_under_another_key(folder: Path, key: Key) -> bool:
    """Whether there are several frames and none verifies, which no torn write can explain."""
    frames = 0
    for segment in reversed(segments(folder)):
        if any(isinstance(item, Batch) for item in read_segment(folder, segment, 0, key)):
            return False
        frames += segment_path(folder, segment).read_bytes().count(_ANY_MARK)
    return frames > 1


def _offset_before(stream: BinaryIO, size: int, number: int, key: Key) -> int:
    """Where a frame starts that is no later than that batch, and as a rule shortly before it."""
    low, high = 0, size
    while high - low > _NEAR:
        stream.seek(middle := (low + high) // 2)
        found = stream.read(min(high - middle, _LOOK_AHEAD)).find(_ANY_MARK)
        frame = _read_frame(stream, middle + found, size, key) if found >= 0 else None
        low, high = (middle + found, high) if frame and frame.number <= number else (low, middle)
    return low


def _read_frame(stream: BinaryIO, offset: int, size: int, key: Key) -> _Frame | None:
    """None unless it verifies."""
    stream.seek(offset)
    head = stream.read(_HEAD.size)
    if len(head) < _HEAD.size:
        return None
    mark, number, _, time, _, previous, _, length = _HEAD.unpack(head)
    end = offset + _HEAD.size + length + len(_MAC_PREFIX) + len(FIRST_MAC)
    if mark not in (_MARK, _ERASED_MARK, BLOCK_MARK) or end > size:
        return None
    payload, ending = stream.read(length), stream.read(len(_MAC_PREFIX) + len(FIRST_MAC))
    mac = ending[len(_MAC_PREFIX) :]
    if mark == _ERASED_MARK:
        verifies = payload[-len(mac) :] == key.digest(head + payload[: -len(mac)] + ending)
    else:
        verifies = ending == _MAC_PREFIX + key.digest(head + payload)
    return _Frame(mark, number, time, previous, payload, mac, end) if verifies else None


def _batches_in(frame: _Frame, segment: int, key: Key) -> list[Batch]:
    mark, number, time, previous, payload, mac, end = frame
    if mark == BLOCK_MARK:
        return list(_batches_in_block(frame, segment, key))
    if mark == _MARK:
        content = msgpack.unpackb(payload, unicode_errors="surrogatepass")
        records = content["records"]
    else:
        content = _padded(payload)
        records = list(map(as_read, content["records"]))
    return [Batch(time, records, content.get("deferred", []), previous, Cursor(segment, end, number, mac))]


def _batches_in_block(block: _Frame, segment: int, key: Key, after: int = 0) -> Iterator[Batch]:
    """Only those beyond the batch `after` are parsed, each when it is asked for."""
    entries = msgpack.unpackb(zlib.decompress(block.payload))
    number, previous = block.number - sum(entry[0] for entry in entries), block.previous
    for span, dropped, time, stored_mac, payload in entries:
        number += span
        mac = stored_mac or mac_of(key, number, time, previous, payload)
        if number > after:
            content = msgpack.unpackb(payload, unicode_errors="surrogatepass")
            records = list(map(as_read, content["records"])) if stored_mac else content["records"]
            end = Cursor(segment, 0, number, mac)
            yield Batch(time, records, content.get("deferred", []), previous, end, span, dropped)
        previous = mac


def _padded(payload: bytes) -> dict[str, Any]:
    unpacker = msgpack.Unpacker(unicode_errors="surrogatepass", max_buffer_size=len(payload))
    unpacker.feed(payload)
    return dict(unpacker.unpack())


def _next_frame(stream: BinaryIO, offset: int, size: int, key: Key) -> int:
    stream.seek(offset)
    rest = stream.read(size - offset)
    found = rest.find(_ANY_MARK)
    while found >= 0 and not _read_frame(stream, offset + found, size, key):
        found = rest.find(_ANY_MARK, found + 1)
    return offset + found if found >= 0 else size
