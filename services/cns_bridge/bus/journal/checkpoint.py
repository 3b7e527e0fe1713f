"""What pruning leaves: the keys of the pruned packets, and a checkpoint at which the chain now starts.

A prune appends to `pruned.keys`, replaces `checkpoint`, which commits it, and then removes the batches.
A crash before the commit leaves spare keys, which the next prune cuts off. After it, `finish` completes
the work. Both files hold frames, so both are under the journal's MAC.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cns_bridge._native.signing import Key
from cns_bridge.bus.fs.folder import Place, flush_file, write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import frames
from cns_bridge.bus.journal.compression import rewritten
from cns_bridge.bus.journal.frames import Batch, Cursor, Damage
from cns_bridge.bus.journal.reserve import is_full
from cns_bridge.errors import HomeError

_KEYS_IN_A_FRAME = 10_000


class Checkpoint(NamedTuple):
    """`end` is just after the last pruned batch. The default stands for a journal that was never pruned."""

    end: Cursor = Cursor()
    keys_bytes: int = 0


class Pruned:
    def __init__(self, home: Home) -> None:
        self._folder = home.journal
        self._key = Key(home.journal_key.secret())
        self.path, self.keys_path = home.journal / "checkpoint", home.journal / "pruned.keys"

    def checkpoint(self) -> Checkpoint:
        """Raises HomeError if it does not verify."""
        try:
            items = list(frames.read_frames(self.path, self._key))
        except FileNotFoundError:
            return Checkpoint()
        match items:
            case [Batch(records=[{"event": "pruned"} as noted]) as batch]:
                end = Cursor(noted["segment"], noted["offset"], batch.number, batch.previous)
                return Checkpoint(end, noted["keys_bytes"])
        raise HomeError(f"{self.path} is altered or damaged; restore it from a backup")

    def end(self) -> Cursor:
        """For those who must carry on whatever has become of the checkpoint. `verify` reports on it."""
        try:
            return self.checkpoint().end
        except HomeError:
            return Cursor()

    def read_keys(self) -> Iterator[Batch | Damage]:
        """Each frame is numbered after the last batch of its prune, and has records with a list `keys`."""
        with suppress(FileNotFoundError):
            yield from frames.read_frames(self.keys_path, self._key)

    def commit(self, end: Cursor, keys: list[Any], now: float) -> None:
        """Prunes up to `end`. Nothing may be appended to its segment afterwards. `finish` comes next."""
        kept = self.checkpoint().keys_bytes or max(
            (item.end.offset for item in self.read_keys() if isinstance(item, Batch)), default=0
        )
        with open(os.open(self.keys_path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as stream:
            stream.truncate(kept)
            stream.seek(kept)
            for start in range(0, len(keys), _KEYS_IN_A_FRAME):
                stream.write(self._frame(end, now, {"keys": keys[start : start + _KEYS_IN_A_FRAME]}))
            stream.flush()
            flush_file(stream.fileno())
            noted = {"event": "pruned", "segment": end.segment, "offset": end.offset}
            write_file(self.path, self._frame(end, now, {**noted, "keys_bytes": stream.tell()}))

    def is_unfinished(self) -> bool:
        pruned_to = self.end().number
        return any(segment <= pruned_to for segment in frames.segments(self._folder))

    def finish(self) -> None:
        """Removes what lies before the checkpoint. The rest of its segment becomes a segment of its own."""
        end = self.end()
        old = [segment for segment in frames.segments(self._folder) if segment <= end.number]
        if not old:
            return
        if end.segment in old and not frames.segment_path(self._folder, end.number + 1).exists():
            self._move_rest(frames.segment_path(self._folder, end.segment), end)
        for path, place in frames.torn_files(self._folder).items():
            if place <= (end.segment, end.offset):
                path.unlink()
        for segment in old:
            frames.segment_path(self._folder, segment).unlink()
        with Place.resolved(self._folder).open() as folder:
            folder.flush()

    def _move_rest(self, path: Path, end: Cursor) -> None:
        """Without room for a copy, it goes in pieces from the end, each cut off once it is a segment."""
        later = (segment for segment in frames.segments(self._folder) if segment > end.segment)
        moved, starts = next(later, None), [(end.number + 1, end.offset)]
        for _, stop, batches in frames.scan(path.read_bytes(), self._key):
            if batches[-1].number > end.number:
                starts.append((batches[-1].number + 1, stop))
            else:
                starts[0] = end.number + 1, stop
        if moved and (cut := dict(starts[:-1]).get(moved)):  # a crash came between a piece and its cut
            os.truncate(path, cut)
        starts = [start for start in starts if start[1] < path.stat().st_size]
        count = len(starts)
        while starts:
            number, offset = starts[-count]
            try:
                write_file(frames.segment_path(self._folder, number), self._piece(path, offset, end))
            except OSError as error:
                if count == 1 or not is_full(error):
                    raise
                count //= 2
                continue
            del starts[-count:]
            count = min(count, len(starts))
            if starts:
                with path.open("r+b") as stream:
                    stream.truncate(offset)
                    flush_file(stream.fileno())

    def _piece(self, path: Path, offset: int, end: Cursor) -> bytes:
        """The file from `offset` on. A block there may begin with batches that were pruned."""
        with path.open("rb") as stream:
            stream.seek(offset)
            piece = stream.read()
        if not frames.is_compressed(path):
            return piece
        return rewritten(
            self._key, piece, lambda batches: [one for one in batches if one.number > end.number]
        )

    def _frame(self, end: Cursor, now: float, record: frames.Record) -> bytes:
        return frames.encode(self._key, end.number, now, end.mac, {"records": [record]})
