"""Replaces a closed segment: by its compressed form, or by what is left of it without its readings.

Each replacement is one rename, made under the journal's lock against `rewriting`.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from cns_bridge._native.signing import Key
from cns_bridge.bus.fs.folder import remove_file, write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Damage, frames
from cns_bridge.bus.journal.compression import compressed, follows
from cns_bridge.bus.journal.reserve import Reserve
from cns_bridge.ledger.upkeep.stories import may_have_causes

_JOINED_UP_TO = 256 << 10  # bytes of a compressed segment
_ABANDONED_AFTER = 60.0
# What a reading takes in the journal and both indexes, from what it takes in a compressed segment. The ledger
# keeps it once more, and its words; each index has its id. tests/bench/bench_history.py checks the estimate.
_TIMES_COMPRESSED, _BYTES_BESIDE = 3, 30


class DamagedSegment(Exception):
    """It is left as it is, for `cns ledger verify` to find."""


class Segments:
    def __init__(self, home: Home) -> None:
        self._folder, self._key = home.journal, Key(home.journal_key.secret())
        self._reserve = Reserve(home, for_ledger=True)

    def closed(self) -> list[int]:
        """A last segment with no whole batch may be removed by the transport, which then goes on in the one before."""
        present = frames.segments(self._folder)
        while present:
            if isinstance(next(frames.read_segment(self._folder, present.pop(), 0, self._key), None), Batch):
                break
        return present

    def exists(self, segment: int) -> bool:
        return frames.segment_path(self._folder, segment).exists()

    def is_compressed(self, segment: int) -> bool:
        return frames.is_compressed(frames.segment_path(self._folder, segment))

    def read(self, segment: int) -> Iterator[Batch]:
        for item in frames.read_segment(self._folder, segment, 0, self._key):
            if isinstance(item, Damage):
                raise DamagedSegment(f"segment {segment} of the journal is damaged from byte {item.start}")
            yield item

    def compress(self, segment: int) -> tuple[bytes, int]:
        """Its compressed form, and the bytes of the home that its readings will then take. Writes nothing."""
        scales = _Scales()
        data = compressed(self._key, map(scales.add, self.read(segment)))
        return data, scales.weight(len(data))

    def write(self, segment: int, data: bytes) -> None:
        """Always flushed, since it takes the place of what may be the only copy."""
        self._reserve.backing(partial(write_file, frames.segment_path(self._folder, segment), data))

    def write_thinned(self, segment: int, batches: list[Batch], earlier: int | None) -> None:
        """What is left joins the segment `earlier` if that is small, so that the files do not grow in number."""
        if earlier is not None and self._join(earlier, batches):
            remove_file(frames.segment_path(self._folder, segment))
        else:
            self.write(segment, compressed(self._key, _with_runs_joined(batches)))

    def remove_temporaries(self) -> None:
        """What a crash left of a replacement."""
        for path in self._folder.glob(".*.tmp"):
            if abs(time.time() - path.stat().st_mtime) > _ABANDONED_AFTER:
                path.unlink()

    def compressed_up_to(self, segment: int) -> int:
        """The number of its last batch, or 0 if it is not compressed."""
        _, last_block = self._split_at_last_block(segment)
        return last_block[-1].number if last_block else 0

    def _split_at_last_block(self, segment: int) -> tuple[bytes, list[Batch]]:
        data = frames.segment_path(self._folder, segment).read_bytes() if self.is_compressed(segment) else b""
        start = max(0, data.rfind(frames.BLOCK_MARK))
        return data[:start], [batch for *_, found in frames.scan(data[start:], self._key) for batch in found]

    def _join(self, earlier: int, batches: list[Batch]) -> bool:
        before, last_block = self._split_at_last_block(earlier)
        if not last_block:
            return False
        if last_block[-1].number >= batches[-1].number:  # a crash came before the removal
            return True
        if len(before) >= _JOINED_UP_TO or not follows(batches[0], last_block[-1]):
            return False
        if not frames.is_sound(before, self._key):
            return False
        self.write(earlier, before + compressed(self._key, _with_runs_joined([*last_block, *batches])))
        return True


def _with_runs_joined(batches: Iterable[Batch]) -> list[Batch]:
    """A run of empty batches becomes one, which links the chain across them all."""
    joined: list[Batch] = []
    for batch in batches:
        if joined and not (batch.records or joined[-1].records) and follows(batch, joined[-1]):
            run = joined[-1]
            span, dropped = run.span + batch.span, run.dropped + batch.dropped
            joined[-1] = replace(batch, previous=run.previous, span=span, dropped=dropped)
        else:
            joined.append(batch)
    return joined


class _Scales:
    def __init__(self) -> None:
        self._all_bytes = self._readings_bytes = self._beside = 0

    def add(self, batch: Batch) -> Batch:
        for record in batch.records:
            size = len(record.get("packet", b""))
            self._all_bytes += size
            if "reading" in record:
                self._readings_bytes += size
                # With an edge, its node is not compressed.
                self._beside += _BYTES_BESIDE + (size if size and may_have_causes(record) else 0)
        return batch

    def weight(self, compressed_bytes: int) -> int:
        share = compressed_bytes * self._readings_bytes // max(1, self._all_bytes)
        return _TIMES_COMPRESSED * share + self._beside
