"""Checks the whole journal: every MAC, every link of the chain, and both of its ends."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from cns_bridge._native.signing import Key
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import frames, positions
from cns_bridge.bus.journal.checkpoint import Checkpoint, Pruned
from cns_bridge.bus.journal.frames import Batch, Cursor, Damage
from cns_bridge.errors import HomeError

Track = Callable[[list[int]], Iterable[int]]


@dataclass(frozen=True)
class Fault:
    batch: int
    problem: str
    detail: str

    def __str__(self) -> str:
        return f"batch {self.batch} is {self.problem}: {self.detail}"


@dataclass
class Audit:
    """`fault` is the earliest. The counts are of what verified before it."""

    pruned: int = 0
    batches: int = 0
    records: int = 0
    erased: int = 0
    dropped: int = 0
    fault: Fault | None = None
    notes: list[str] = field(default_factory=list)


def audit(home: Home, track: Track = iter) -> Audit:
    """Safe while the transport appends and prunes. `track` is given the segments, to show progress."""
    pruned = Pruned(home)
    while True:
        try:
            checkpoint = pruned.checkpoint()
        except HomeError as error:
            return Audit(fault=Fault(1, "missing", f"nothing vouches that it was pruned, since {error}"))
        listed = frames.segments(home.journal)
        try:
            result = _Auditor(home, pruned, checkpoint).run(track)
            if result.fault is None or pruned.end() == checkpoint.end:
                return result
        except FileNotFoundError:
            if frames.segments(home.journal) == listed:
                raise


class _Auditor:
    def __init__(self, home: Home, pruned: Pruned, checkpoint: Checkpoint) -> None:
        self._folder, self._key = home.journal, Key(home.journal_key.secret())
        self._pruned, self._checkpoint = pruned, checkpoint
        # Before the journal is read, so that these never name a batch that was written meanwhile.
        self._reached = {cursor.number: cursor.mac for cursor in positions.reached(home)}
        self._torn = frames.torn_files(home.journal)
        self._number_at: dict[tuple[int, int], int | None] = dict.fromkeys(self._torn.values())
        self._last: Cursor = checkpoint.end
        self._result = Audit(pruned=checkpoint.end.number)

    def run(self, track: Track) -> Audit:
        faults = [self._check_keys(), self._check_chain(track), *self._check_torn()]
        self._result.fault = min(filter(None, faults), key=lambda fault: fault.batch, default=None)
        return self._result

    def _check_keys(self) -> Fault | None:
        sound = number = 0
        for item in self._pruned.read_keys():
            if isinstance(item, Damage):
                break
            sound, number = item.end.offset, item.number
        if sound >= self._checkpoint.keys_bytes:
            return None
        detail = f"it was pruned, and its keys in {self._pruned.keys_path.name} are lost or changed"
        return Fault(min(number + 1, self._checkpoint.end.number), "altered", detail)

    def _check_chain(self, track: Track) -> Fault | None:
        start, present = self._checkpoint.end, frames.segments(self._folder)
        # A prune that was interrupted may not have moved the rest of its segment yet.
        first = start.number + 1 if start.number + 1 in present else start.segment
        for segment in track([segment for segment in present if segment >= first]):
            if segment > self._last.number + 1:
                return self._missing(f"the journal goes on at batch {segment}")
            if start.number < segment <= self._last.number and not self._last.offset:
                continue  # it has joined the compressed one before, and a crash kept it from being removed
            offset = start.offset if segment == start.segment else 0
            for item in frames.read_segment(self._folder, segment, offset, self._key, start.number):
                if isinstance(item, Batch):
                    fault = self._check_batch(item)
                else:
                    fault = self._check_damage(item, segment == present[-1])
                if fault:
                    return fault
        if self._last.number < max(self._reached):
            return self._missing(f"the journal ends before it, but had reached batch {max(self._reached)}")
        return None

    def _check_batch(self, batch: Batch) -> Fault | None:
        expected = self._last.number + 1
        if batch.number - batch.span != self._last.number:
            return self._missing(f"batch {batch.number} is in its place")
        if batch.previous != self._last.mac:
            return Fault(expected, "altered", "it is not chained to the batch before it")
        if self._reached.get(batch.number, batch.end.mac) != batch.end.mac:
            return Fault(expected, "altered", "another batch was seen under this number")
        self._last = batch.end
        if batch.end[:2] in self._number_at:
            self._number_at[batch.end[:2]] = expected + 1
        self._result.batches += batch.span
        self._result.dropped += batch.dropped
        self._result.records += len(batch.records)
        self._result.erased += sum("erased" in record for record in batch.records)
        return None

    def _check_damage(self, damage: Damage, in_last_segment: bool) -> Fault | None:
        path = frames.segment_path(self._folder, damage.segment)
        if damage.at_end and frames.is_torn_append(path.read_bytes()[damage.start : damage.stop]):
            if in_last_segment and self._last.number >= max(self._reached):
                self._result.notes.append(f"{path.name} ends in an unfinished append, which is not a batch")
                return None
            return self._missing(f"{path.name} is cut short after byte {damage.start}")
        detail = f"bytes {damage.start} to {damage.stop} of {path.name} do not match their MAC"
        return Fault(self._last.number + 1, "altered", detail)

    def _check_torn(self) -> Iterable[Fault]:
        for path, place in self._torn.items():
            data = path.read_bytes()
            if frames.is_torn_append(data):
                self._result.notes.append(f"{path.name} is an append that a crash interrupted")
            else:
                number = self._number_at[place] or (place[1] and frames.number_in(data)) or place[0]
                yield Fault(number, "altered", f"{path.name} holds more than an interrupted append")

    def _missing(self, detail: str) -> Fault:
        return Fault(self._last.number + 1, "missing", detail)
