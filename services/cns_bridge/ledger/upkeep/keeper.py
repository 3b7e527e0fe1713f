"""Compresses each segment that closes, and drops the oldest readings once they pass their budget.

It runs in the ledger's process, so no packet waits for it. The journal changes first. The two indexes follow
when they see the account's `dropped_to`, so a crash between the steps leaves nothing to mend.
"""

import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from math import inf

from cns_bridge.bus.disk.outlook import rough_size
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, frames, positions
from cns_bridge.bus.journal.budget import Account, limit_of
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.bus.journal.reserve import Reserve, is_full, is_short_of_room
from cns_bridge.bus.journal.rewriting import rewriting
from cns_bridge.bus.journal.writer import segment_bytes
from cns_bridge.errors import HomeError
from cns_bridge.ledger.upkeep.copies import Copies
from cns_bridge.ledger.upkeep.segments import DamagedSegment, Segments
from cns_bridge.ledger.upkeep.sieve import Sieve
from cns_bridge.protocol.names import SERVICES

log = logging.getLogger(__name__)

_LOOK_EVERY, _RETRY_AFTER = 1.0, 10.0
# While segments close within `_FLOOD_LASTS` seconds of each other, a second's wait would let several pile up.
LOOK_IN_A_FLOOD, _FLOOD_LASTS = 0.1, 5.0
_SLICE = 1.0  # seconds of the processor's time, so that it gets its share of the ledger's on a busy machine
# Where the index is behind, stories are read from the journal. That is worth it only this far over the budget.
_FAR_OVER = 1.2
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
        self._look_at = self._cramped_until = self._flood_until = 0.0
        # The followers that have held readings back, and whether `human` has been told of each.
        self._holders: dict[str, bool] = {}

    def advance(self, seconds: float = _SLICE, *, index_is_level: bool = True) -> None:
        """Compresses for about that long, and drops for as long. After a fault of the disk it tries again later."""
        began = time.monotonic()
        if began < self._look_at:
            return
        self._look_at = began + (LOOK_IN_A_FLOOD / 2 if self.is_flooded() else _LOOK_EVERY)
        try:
            with rewriting(self._home, 0):
                if not self._pruned.is_unfinished():
                    self._work(seconds, 1.0 if index_is_level else _FAR_OVER)
        except BlockingIOError:
            pass
        except (OSError, HomeError, sqlite3.Error) as error:
            log.warning("cannot compress the journal or drop old readings yet: %s", error)
            if self._account.used > self._room() and is_short_of_room(self._home):
                # Even reading a database may take some room.
                Reserve(self._home, for_ledger=True).release()
            else:
                self._look_at = began + _RETRY_AFTER

    def watch_for_a_flood(self) -> None:
        """One begins when closed segments wait, and take the readings a tenth of the budget past their room."""
        limit, weights = limit_of(self._home, self._configured), self._account.weights
        unweighed = set(frames.segments(self._home.journal)[:-1]) - weights.keys()
        waiting = len(unweighed) * segment_bytes(limit)
        if waiting and self._account.used + waiting > self._room() + limit / 10:
            self._flood_until = time.monotonic() + _FLOOD_LASTS

    def is_flooded(self) -> bool:
        return time.monotonic() < self._flood_until

    def make_room(self) -> None:
        """On a full disk, where the service may not get as far as a step."""
        for _ in range(_TRIES_WHEN_FULL):
            self._look_at = 0.0
            self.advance(inf)
            if self._account.used <= self._room():
                return
            time.sleep(_LOOK_EVERY)

    def report(self, tell: Callable[[str, str], None]) -> None:
        """Calls `tell` with a subject and a text for `human`. After a crash a subject may come again."""
        if self._account.dropped_to and not self._account.told:
            budget = rough_size(limit_of(self._home, self._configured))
            tell(
                "dropped",
                f"The history of readings has filled its budget of {budget}, so from now on the oldest are dropped. "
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

    def _work(self, seconds: float, leeway: float) -> None:
        closed = self._segments.closed()
        self._forget_all_but(closed)
        until = time.thread_time() + seconds
        for segment in [one for one in closed if one not in self._settled]:
            if self.is_flooded():
                self._flood_until = time.monotonic() + _FLOOD_LASTS
            self._compress(segment)
            if time.thread_time() >= until:
                self._look_at = 0.0
                break
        if self._account.used > leeway * self._room():
            self._copies = self._copies or Copies(self._home, closed[-1])
            if time.monotonic() >= self._copies.taken_at + _SETTLES_IN:
                self._drop(closed, self._copies, seconds)
        self._save()

    def _forget_all_but(self, closed: list[int]) -> None:
        """The others were pruned, or joined the one before. A crash may have kept that from being noted."""
        account = self._account
        for gone in account.weights.keys() - closed:
            self._settled.discard(gone)
            earlier = [one for one in closed if one < gone]
            if account.weights[gone] and earlier:
                end = self._segments.compressed_up_to(earlier[-1])
                if end >= gone:
                    account.dropped_to = max(account.dropped_to, end)
            del account.weights[gone]

    def _room(self) -> float:
        """For the closed segments. The open one is as large as it will be, and its readings have full rows."""
        limit = limit_of(self._home, self._configured)
        return max(0, limit - 2 * segment_bytes(limit)) if limit else inf

    def _compress(self, segment: int) -> None:
        """And weighs it. With no room for the compressed form it is still weighed, so that it can be thinned."""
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

    def _drop(self, closed: list[int], copies: Copies, seconds: float) -> None:
        earlier = None
        with closing(Sieve(self._home, copies)) as sieve:
            until = time.thread_time() + seconds
            for segment in closed:
                if self._account.weights.get(segment):
                    if self._account.used <= self._room() or not self._thin(segment, earlier, sieve, copies):
                        break
                    if time.thread_time() >= until:
                        self._look_at = 0.0
                        return
                if self._segments.exists(segment):
                    earlier = segment
        self._copies = None

    def _thin(self, segment: int, earlier: int | None, sieve: Sieve, copies: Copies) -> bool:
        """False if it must wait, and the newer ones with it."""
        try:
            batches = list(self._segments.read(segment))
        except DamagedSegment as error:
            self._leave(segment, error)
            return True
        if self._must_wait(batches, copies):
            return False
        self._segments.write_thinned(segment, sieve.left_of(batches), earlier)
        self._account.weights[segment] = 0
        self._account.dropped_to = max(self._account.dropped_to, batches[-1].number)
        return True

    def _must_wait(self, batches: list[Batch], copies: Copies) -> bool:
        """The services' places in the journal hold nothing back, since they need only its mail."""
        for name, cursor in positions.published(self._home).items():
            if name not in SERVICES and max(cursor.number + 1, cursor.segment) <= batches[-1].number:
                self._holders.setdefault(name, False)
                self._look_at = time.monotonic() + _RETRY_AFTER
                return True
        return batches[0].number > copies.number or copies.are_being_read(batches)

    def _save(self) -> None:
        if self._account != self._saved:
            self._account.write(self._home)
            self._saved = deepcopy(self._account)
