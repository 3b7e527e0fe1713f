"""Compresses each segment that closes, and drops the oldest readings once they pass their budget.

It runs in the ledger's process, so no packet waits for it. The journal changes first. The two indexes follow
when they see the account's `dropped_to`, so a crash between the steps leaves nothing to mend.
"""

import logging
import sqlite3
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from copy import deepcopy
from math import inf

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Record, positions
from cns_bridge.bus.journal.budget import Account, limit_of
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.bus.journal.reserve import Reserve, is_full, is_short_of_room
from cns_bridge.bus.journal.rewriting import rewriting
from cns_bridge.bus.journal.writer import segment_bytes
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.errors import HomeError
from cns_bridge.ledger.index import read_only
from cns_bridge.ledger.upkeep.copies import Copies
from cns_bridge.ledger.upkeep.segments import DamagedSegment, Segments, thinned
from cns_bridge.ledger.upkeep.stories import Stories
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import SERVICES
from cns_bridge.protocol.packet import Packet

log = logging.getLogger(__name__)

_LOOK_EVERY, _RETRY_AFTER, _SLICE = 1.0, 10.0, 0.5
# Seconds from a look at the inboxes to the dropping, in which what a reader did on taking a copy is journalled.
_SETTLES_IN = 0.9
_TRIES_WHEN_FULL = 3


class Keeper:
    def __init__(self, home: Home, configured: int | None) -> None:
        self._home, self._configured = home, configured
        self._segments, self._pruned = Segments(home), Pruned(home)
        self._account, self._saved = Account.read(home), Account.read(home)
        self._settled: set[int] = set()  # compressed and weighed, or damaged
        self._copies: Copies | None = None
        self._look_at = self._cramped_until = 0.0
        self._holders: dict[
            str, bool
        ] = {}  # followers that have held readings back, and whether `human` knows

    def advance(self, *, may_drop: bool) -> None:
        """Does a slice of what is due. It never raises for a fault of the disk, since it may be what frees room."""
        began = time.monotonic()
        if began < self._look_at:
            return
        self._look_at = began + _LOOK_EVERY
        try:
            with rewriting(self._home, 0), closing(self._steps(may_drop)) as steps:
                if any(time.monotonic() >= began + _SLICE for _ in steps):
                    self._look_at = 0.0
            self._save()
        except BlockingIOError:
            pass
        except (OSError, HomeError, sqlite3.Error) as error:
            log.warning("cannot compress the journal or drop old readings yet: %s", error)
            if self._account.used > self._room() and is_short_of_room(self._home):
                Reserve(self._home).release()  # even reading a database may take some room
            else:
                self._look_at = began + _RETRY_AFTER

    def make_room(self) -> None:
        """On a full disk, where the service may not get as far as a step."""
        for _ in range(_TRIES_WHEN_FULL):
            self._look_at = 0.0
            self.advance(may_drop=True)
            if self._account.used <= self._room():
                return
            time.sleep(_LOOK_EVERY)

    def report(self, tell: Callable[[str, str], None]) -> None:
        """Calls `tell` with a subject and a text for `human`. After a crash a subject may come again."""
        if self._account.dropped_to and not self._account.told:
            megabytes = limit_of(self._home, self._configured) / 1e6
            tell(
                "dropped",
                f"The history of readings has filled its {megabytes:,.6g} MB, so from now on the oldest are dropped. "
                "Mail stays, and so does any reading that led to an action or a question. "
                "To keep more, raise max_readings_bytes under [ledger] in cns.toml.",
            )
            self._account.told = True
            self._save()
        for name in [name for name, is_told in self._holders.items() if not is_told]:
            tell(
                f"held by {name}",
                f"The history of readings is over its budget, because the follower {name} has not read the oldest. "
                f"Start it, or delete {self._home.state / 'followers' / name}.json if it is retired.",
            )
            self._holders[name] = True

    def _steps(self, may_drop: bool) -> Generator[None, None, None]:
        if self._pruned.is_unfinished():
            return
        closed = self._segments.closed()
        self._forget_all_but(closed)
        if may_drop and self._account.used > self._room():
            yield from self._drop(closed)
        for segment in closed:
            if segment not in self._settled and self._segments.exists(segment):
                self._compress(segment)
                yield

    def _forget_all_but(self, closed: list[int]) -> None:
        """The others were pruned, or joined the one before. A crash may have kept that from being noted."""
        account = self._account
        for gone in account.weights.keys() - closed:
            self._settled.discard(gone)
            earlier = max((one for one in closed if one < gone), default=None)
            if (
                account.weights[gone]
                and earlier
                and (end := self._segments.compressed_up_to(earlier)) >= gone
            ):
                account.dropped_to = max(account.dropped_to, end)
            del account.weights[gone]

    def _room(self) -> float:
        """For the closed segments. The open one is as large as it will be, and its readings have full rows."""
        limit = limit_of(self._home, self._configured)
        return max(0, limit - 2 * segment_bytes(limit)) if limit else inf

    def _compress(self, segment: int) -> None:
        weights, was_compressed = self._account.weights, self._segments.is_compressed(segment)
        if segment in weights and not was_compressed and time.monotonic() < self._cramped_until:
            return
        try:
            if not (was_compressed and segment in weights):
                self._segments.remove_temporaries()
                data, weights[segment] = self._segments.compress(segment)
                if not was_compressed:
                    self._segments.write(segment, data)
        except DamagedSegment as error:
            self._leave(segment, error)
        except OSError as error:
            if not is_full(error):
                raise
            log.warning("there is no room to compress segment %d of the journal yet", segment)
            self._cramped_until = time.monotonic() + _RETRY_AFTER
            return
        self._settled.add(segment)

    def _leave(self, segment: int, error: DamagedSegment) -> None:
        log.error("%s, so it is kept as it is; see 'cns ledger verify'", error)
        self._account.weights[segment] = 0

    def _drop(self, closed: list[int]) -> Iterator[None]:
        copies = self._settled_copies(closed)
        if copies is None:
            return
        weights, earlier = self._account.weights, None
        with closing(read_only(self._home)) as db:
            db.execute("BEGIN")
            stories = Stories(self._home, db)
            for segment in closed:
                if self._account.used <= self._room() or segment not in weights:
                    break
                if weights[segment]:
                    try:
                        batches = list(self._segments.read(segment))
                    except DamagedSegment as error:
                        self._leave(segment, error)
                        continue
                    if self._must_wait(batches, copies):
                        break
                    self._thin(segment, batches, earlier, stories, copies)
                    yield
                if self._segments.exists(segment):
                    earlier = segment
        self._copies = None

    def _settled_copies(self, closed: list[int]) -> Copies | None:
        if self._copies is None or time.monotonic() > self._copies.taken_at + _RETRY_AFTER:
            self._copies = Copies(self._home, closed[-1])
        return self._copies if time.monotonic() >= self._copies.taken_at + _SETTLES_IN else None

    def _must_wait(self, batches: list[Batch], copies: Copies) -> bool:
        """The services' places in the journal hold nothing back, since they need only its mail."""
        for name, cursor in positions.published(self._home).items():
            if name not in SERVICES and max(cursor.number + 1, cursor.segment) <= batches[-1].number:
                self._holders.setdefault(name, False)
                return True
        return batches[0].number > copies.number or copies.are_being_read(batches)

    def _thin(
        self, segment: int, batches: list[Batch], earlier: int | None, stories: Stories, copies: Copies
    ) -> None:
        readings = [one for batch in batches for one in batch.records if "reading" in one and "packet" in one]
        kept = {(record["origin"], record["id"]) for record in stories.kept_among(readings)}
        kept |= self._values({record["topic"] for record in readings})
        staged = copies.maybe_staged(batches)

        def goes(record: Record) -> bool:
            return (
                "reading" in record
                and tuple(record.get("of") or (record["origin"], record["id"])) not in kept
            )

        left = [batch if batch.number in staged else thinned(batch, goes) for batch in batches]
        self._segments.write_thinned(segment, left, earlier)
        self._account.weights[segment] = 0
        self._account.dropped_to = max(self._account.dropped_to, batches[-1].number)

    def _values(self, topics: set[str]) -> set[tuple[str, str]]:
        """The sender and id of each one's last and retained value. Those can be traced and erased while they last."""
        now = self._home.clock.now()
        with closing(TopicStore.snapshot(self._home)) as store:
            values = [read(topic, now) for topic in topics for read in (store.last, store.retained_value)]
        packets = (Packet.from_bytes(value.payload, limits=CEILINGS) for value in values if value)
        return {(packet.sender, packet.id) for packet in packets}

    def _save(self) -> None:
        if self._account != self._saved:
            self._account.write(self._home)
            self._saved = deepcopy(self._account)
