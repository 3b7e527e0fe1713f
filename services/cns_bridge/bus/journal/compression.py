"""Writes batches as blocks, the frames of a compressed segment. No I/O.

A block's MAC vouches for all its batches. Their own MACs would not compress, so they are left out, and
worked out again in the reading. Only a batch that has changed since it was appended has its MAC stored.
"""

import zlib
from collections.abc import Callable, Iterable
from typing import Any

import msgpack

from cns_bridge._native.signing import Key
from cns_bridge.bus.journal import frames
from cns_bridge.bus.journal.erased import as_stored
from cns_bridge.bus.journal.frames import Batch

# Before compression. To read one packet takes one block, and so does damage to one byte.
BLOCK_BYTES = 64 << 10


def compressed(key: Key, batches: Iterable[Batch]) -> bytes:
    blocks: list[bytes] = []
    run: list[tuple[Batch, bytes]] = []
    size = 0
    for batch in batches:
        if run and (size >= BLOCK_BYTES or not follows(batch, run[-1][0])):
            blocks.append(_block(key, run))
            run, size = [], 0
        run.append((batch, payload := _payload(batch)))
        size += len(payload)
    if run:
        blocks.append(_block(key, run))
    return b"".join(blocks)


def rewritten(key: Key, blocks: bytes, change: Callable[[list[Batch]], list[Batch]]) -> bytes:
    """With the batches of each block changed. The other blocks, and any damage, stay byte for byte."""
    pieces, done = [], 0
    for start, stop, batches in frames.scan(blocks, key):
        if (changed := change(batches)) != batches:
            pieces += [blocks[done:start], compressed(key, changed)]
            done = stop
    return b"".join([*pieces, blocks[done:]])


def follows(batch: Batch, earlier: Batch) -> bool:
    return batch.number - batch.span == earlier.number and batch.previous == earlier.end.mac


def _payload(batch: Batch) -> bytes:
    content: dict[str, Any] = {"records": list(map(as_stored, batch.records))}
    if batch.deferred:
        content["deferred"] = batch.deferred
    return frames.payload_of(content)


def _block(key: Key, run: list[tuple[Batch, bytes]]) -> bytes:
    entries = []
    for batch, payload in run:
        is_as_appended = (
            frames.mac_of(key, batch.number, batch.time, batch.previous, payload) == batch.end.mac
        )
        entries.append(
            (batch.span, batch.dropped, batch.time, None if is_as_appended else batch.end.mac, payload)
        )
    first, last = run[0][0], run[-1][0]
    packed = zlib.compress(msgpack.packb(entries))
    return frames.frame_of(key, frames.BLOCK_MARK, last.number, last.time, first.previous, packed)
