"""Looks after the journal between batches: notes how far it has come, and prunes it when asked.

A request is a file in state/transport/prune/, answered by a file beside it. It is empty on a full disk, and
then its name alone says what is wanted. It is removed even if there is no room for the answer.

Pruning takes whole batches from the start, and stops at the first that is too new, or that a follower, an open job
or a staged copy still needs.
"""

import logging
import os
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Cursor, Follower, Writer, positions
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.bus.journal.reserve import Reserve, is_full, is_short_of_room
from cns_bridge.bus.journal.rewriting import rewriting
from cns_bridge.bus.mailbox.filenames import staged_batches
from cns_bridge.bus.timing.clock import Setting
from cns_bridge.bus.topics import store
from cns_bridge.errors import HomeError, VersionError
from cns_bridge.protocol.ids import new_id
from cns_bridge.transport.jobs.index import JobIndex
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.routed import Row, rows_of

log = logging.getLogger(__name__)

_FORMAT = RecordFormat()
_LOOK_EVERY = 0.25
_SLICE = 0.005
_LOCK_EVERY = 0.05
_RETENTION_EVERY = 3600.0
_NO_OUTCOME = "its outcome could not be written, so the count may be too low; make room, and prune again"


@dataclass
class Outcome:
    """`held_by` says what stopped the prune short of the time asked for, and `follower` names it if it is one."""

    batches: int = 0
    packets: int = 0
    held_by: str | None = None
    follower: str | None = None
    error: str | None = None


def requests_folder(home: Home) -> Path:
    return home.state_of("transport/prune")


class Request:
    """The asker's side. `close` withdraws it, though a prune that has begun goes on."""

    def __init__(self, home: Home, before: float) -> None:
        self._path = requests_folder(home) / f"{new_id()}@{before!r}.request"
        try:
            _FORMAT.write(self._path, {"before": before}, flush=False)
        except OSError as error:
            if not is_full(error):
                raise
            Reserve(home).backing(self._path.touch, pieces=1)

    def outcome(self) -> Outcome | None:
        """None while it is to come."""
        is_over = not self._path.exists()  # first, since the request goes after its outcome is written
        try:
            return Outcome(**_FORMAT.read(self._path.with_suffix(".outcome"))["outcome"])
        except FileNotFoundError:
            return Outcome(error=_NO_OUTCOME) if is_over else None

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._path.with_suffix(".outcome").unlink(missing_ok=True)


def is_asked(home: Home) -> bool:
    return any(requests_folder(home).glob("*.request"))


class Pruning:
    def __init__(
        self,
        home: Home,
        journal: Writer,
        inboxes: Mapping[str, Inbox],
        retention_days: float | None,
        jobs: JobIndex,
    ) -> None:
        self._jobs = jobs
        self.before_removal: Callable[[], None] = lambda: None
        self._home, self._journal, self._inboxes = home, journal, inboxes
        self._pruned, self._requests = Pruned(home), requests_folder(home)
        self._retention = retention_days and retention_days * 86400
        self._look_at = self._retain_at = 0.0
        self._noted, self._started = 0, home.clock.now()
        self._reserve, self._ledgers_reserve = Reserve(home), Reserve(home, for_ledger=True)
        self._running: Generator[float | None, None, None] | None = None  # yields a wait, or None

    def advance(self) -> float | None:
        """Does a slice of the work, and returns the seconds until the next, or None if there is none."""
        now = time.monotonic()
        if self._running is None:
            if now < self._look_at:
                return self._look_at - now
            self._look_at = now + _LOOK_EVERY
            if self._journal.head_pace.is_due() or not self._noted:
                self.note_head()
            self._keep_reserves()
            self._running = self._prune_what_is_due()
        for wait in self._running:
            if wait or time.monotonic() >= now + _SLICE:
                return wait or 0.0
        self._running = None
        return None

    def run_to_end(self) -> None:
        """Or until another has the journal's lock, for which a transport that is starting must not wait."""
        self.note_head()
        with closing(self._prune_what_is_due()) as steps:
            time.sleep(next(filter(None, steps), 0))

    def close(self) -> None:
        """Lets go of the lock, if a prune is under way."""
        if self._running:
            self._running.close()
        self.note_head()

    def note_head(self) -> None:
        if self._journal.cursor.number != self._noted:
            with suppress(OSError):  # it is only evidence, so a full disk need not stop the mail
                self._journal.flush()
                positions.publish_head(self._home, self._journal.cursor)
                self._journal.head_pace.note_saved()
                self._noted = self._journal.cursor.number

    def _keep_reserves(self) -> None:
        """For a whole segment where there is room, since a burst can fill and close one between two looks."""
        for size in (self._journal.cursor.offset, self._journal.closes_at):
            self._reserve.keep_for(size)
            self._ledgers_reserve.keep_for(size)

    def _prune_what_is_due(self) -> Generator[float | None, None, None]:
        for path in sorted(self._requests.glob("*.request")):
            try:
                content = path.read_bytes()
                before = float(
                    _FORMAT.loads(content, path)["before"] if content else path.stem.partition("@")[2]
                )
            except (OSError, ValueError, LookupError, TypeError, VersionError) as error:
                log.warning("dropping the request to prune %s: %s", path.name, error)
            else:
                answer = {"outcome": asdict((yield from self._prune(before)))}
                if path.exists():
                    write = partial(_FORMAT.write, path.with_suffix(".outcome"), answer, flush=False)
                    try:
                        self._reserve.backing(write, pieces=1)
                    except OSError as error:
                        log.error("cannot answer the request to prune with %s: %s", answer, error)
            path.unlink(missing_ok=True)
        if self._retention and time.monotonic() >= self._retain_at:
            self._retain_at = time.monotonic() + min(_RETENTION_EVERY, self._retention / 2)
            yield from self._prune(time.time() - self._retention)

    def _prune(self, before: float) -> Generator[float | None, None, Outcome]:
        outcome, goal = Outcome(), self._journal.cursor.number
        before += self._home.clock.ahead()
        try:
            while self._pruned.checkpoint().end.number < goal:
                with ExitStack() as stack:
                    try:
                        self._reserve.backing(lambda: stack.enter_context(rewriting(self._home, 0)), pieces=1)
                    except BlockingIOError:
                        yield _LOCK_EVERY
                        continue
                    if not (yield from self._prune_one_segment(before, goal, outcome)):
                        break
        except (OSError, HomeError) as error:
            outcome.error = str(error)
            log.error("pruning failed: %s", error)
        if outcome.follower and is_short_of_room(self._home, 1):
            self._reserve.release()  # the follower needs room to note that it has moved on
        if outcome.batches or outcome.held_by:
            held = f"; the rest is held back by {outcome.held_by}" if outcome.held_by else ""
            log.info("pruned %d batches of the journal%s", outcome.batches, held)
        return outcome

    def _prune_one_segment(self, before: float, goal: int, outcome: Outcome) -> Generator[None, None, bool]:
        """Says whether there may be more to prune in the next."""
        needs = {
            name: max(cursor.number + 1, cursor.segment)
            for name, cursor in positions.published(self._home).items()
        }
        if is_short_of_room(self._home):
            needs.pop("ledger", None)  # it may have no room to index them, and would only drop them again
        job = self._jobs.oldest_in_need()
        clock = self._home.clock.setting()
        end: Cursor | None = None
        keys: list[Row] = []
        batches = packets = 0
        more = False
        for batch in Follower(self._home, self._pruned.end()).read():
            if end and batch.end.segment != end.segment:
                more = True
                break
            if self._bus_time(batch, clock) >= before or batch.number > goal:
                break
            if name := next((name for name, number in needs.items() if batch.number >= number), None):
                outcome.follower, outcome.held_by = name, f"{name}, which still needs batch {batch.number}"
                break
            if job and batch.number >= job.first:
                outcome.held_by = f"the open job {job.key.id!r:.80}; see 'cns jobs' and 'cns cancel'"
                break
            if name := self._staged_in(batch):
                outcome.held_by = f"the inbox of {name}, which is out of reach and may hold staged mail"
                break
            end, batches = batch.end, batches + 1
            keys += rows_of([record for record in batch.records if "reading" not in record])
            packets += sum(record["event"] == "routed" for record in batch.records)
            yield
        if end:
            with suppress(OSError):  # on a full disk, pruning matters more
                self.before_removal()
            self._journal.leave(end.segment)
            self._reserve.backing(partial(self._pruned.commit, end, keys, time.time()))
            outcome.batches += batches
            outcome.packets += packets
            self._reserve.backing(self._pruned.finish)
            self._jobs.forget_up_to(end.number)
        return more

    def _bus_time(self, batch: Batch, clock: Setting) -> float:
        """A time to come was written before the clock's steps were noted. It is at least older than this run."""
        written = batch.time + clock.ahead_in(batch.number)
        return self._started if written > time.time() + clock.ahead + 1 else written

    def _staged_in(self, batch: Batch) -> str | None:
        for name in {name for record in batch.records for name, _ in record.get("copies", ())}:
            inbox = self._inboxes.get(name)
            if inbox and name not in batch.deferred and inbox.may_hold_staged(batch.number):
                return str(name)
        return None


class _PruningAlone(Pruning):
    """Leaves the mailboxes as they are, since settling what is staged takes a whole transport."""

    def __init__(self, home: Home, journal: Writer, retention_days: float | None) -> None:
        super().__init__(home, journal, {}, retention_days, JobIndex(home, None, journal.cursor.number))
        self.before_removal = partial(store.save_what_a_kill_left, home)
        self._staged: dict[str, set[int] | None] = {}  # None is an inbox out of reach
        for record in home.registry.all():
            spool = home.deferred / record.name
            try:
                names = os.listdir(record.inbox) + (os.listdir(spool) if spool.is_dir() else [])
                self._staged[record.name] = staged_batches(names)
            except OSError:
                self._staged[record.name] = None

    def _staged_in(self, batch: Batch) -> str | None:
        for name in {name for record in batch.records for name, _ in record.get("copies", ())}:
            staged = self._staged.get(name, set())
            if name not in batch.deferred if staged is None else batch.number in staged:
                return str(name)
        return None


def prune_alone(home: Home, retention_days: float | None) -> None:
    """Does all that is due, for whoever holds the transport's name. Unlike a transport, it needs no room."""
    # Opening sets aside the half frame that a full disk may have left.
    journal = Reserve(home).backing(partial(Writer, home, flush=home.settings.flushes), pieces=1)
    with closing(journal):
        _PruningAlone(home, journal, retention_days).run_to_end()
