"""What nmi must remember, in state/nmi/claw.sqlite. Each change is one transaction, with the Claw's state.

    no row                the command is new
    held                  it waits for a yes; or it has one, and its action has not begun
    open, with no reply   its action may have run: `start` commits this, flushed, before the action begins
    open, with a reply    the action has ended, and its telemetry may not have been sent
    only handled          it is over

Only the newest ids are kept. For the rest there is one time for each origin, and a command that is dated
no later counts as handled, so forgetting an id cannot let its command act again.
"""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgpack

from cns_bridge.bus.fs.database import Format, open_database, reporting, transaction
from cns_bridge.bus.fs.set_aside import NUMBER, load_rows, require, with_declared_types
from cns_bridge.contracts.chain import EquipmentSlot
from cns_bridge.contracts.telemetry import Status
from cns_bridge.nmi.adapter import ClawNmiAdapter
from cns_bridge.nmi.orders import Letter, Order
from cns_bridge.timing.moments import seconds_or

IDS_KEPT = 200_000
_PRUNE_EVERY = 100
_CLOCK_SKEW = 86_400.0  # one command dated far ahead must not shut its origin out for ever
_PRAGMAS = """
    PRAGMA page_size = 1024;  -- a commit writes three pages
    PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA synchronous = NORMAL;
"""
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS claw (id INTEGER PRIMARY KEY, state BLOB);
    CREATE TABLE IF NOT EXISTS handled (id INTEGER PRIMARY KEY, key TEXT UNIQUE, origin TEXT, dated REAL);
    CREATE TABLE IF NOT EXISTS forgotten (origin TEXT PRIMARY KEY, dated REAL);
    CREATE TABLE IF NOT EXISTS open (key TEXT PRIMARY KEY, command TEXT, reply TEXT);
"""
_CONFIRMATIONS = "CREATE TABLE held (key TEXT PRIMARY KEY, command TEXT);"
_READINGS = "-- a command may have reading, depth and is_timer\n"
_FORMAT = Format(
    [_SCHEMA, _CONFIRMATIONS, _READINGS],
    "restore it from a backup, or move it away, which forgets the Claw's state and what has run",
)


class Store:
    def __init__(self, path: Path, adapter: ClawNmiAdapter, *, flush: bool, kept: int = IDS_KEPT) -> None:
        """Restores `adapter` to what was last saved."""
        self._adapter, self._flush, self._kept = adapter, flush, kept
        self._db = open_database(path, _FORMAT, _PRAGMAS)
        with reporting(path, _FORMAT), ExitStack() as undo:
            undo.callback(self.close)
            self._forgotten = dict(load_rows(self._db, "forgotten", _load_forgotten))
            load_rows(self._db, "claw", self._restore)
            undo.pop_all()

    def has_handled(self, order: Order) -> bool:
        return bool(self._db.execute("SELECT 1 FROM handled WHERE key = ?", (order.key,)).fetchall())

    def may_have_forgotten(self, order: Order) -> bool:
        return order.origin in self._forgotten and _dated(order) <= self._forgotten[order.origin]

    def unfinished(self) -> list[tuple[Order, Letter | None]]:
        return load_rows(self._db, "open", _load_open, "ORDER BY rowid")

    def held(self) -> list[Order]:
        return load_rows(self._db, "held", _load_order, "ORDER BY rowid")

    def hold(self, order: Order) -> None:
        row = order.key, json.dumps(order.to_dict())
        _load_order(*row)
        with self._saving(order, flush=self._flush):
            self._db.execute("INSERT OR REPLACE INTO held VALUES (?, ?)", row)

    def start(self, order: Order) -> None:
        with self._saving(order, flush=self._flush):
            self._let_go(order)
            self._open(order, None)

    def ended(self, order: Order, reply: Letter) -> None:
        """Not flushed: if this is lost, the action is reported as one that may have run."""
        with self._saving(order):
            self._open(order, reply)

    def finish(self, order: Order) -> None:
        """Flushed only if it ends a wait, so that a power cut cannot take back a no."""
        with self._saving(order, flush=self._flush and bool(order.asked) and not order.attempts):
            self._let_go(order)
            if order.attempts:
                self._db.execute("DELETE FROM open WHERE key = ?", (order.key,))

    def close(self) -> None:
        self._db.close()

    def _let_go(self, order: Order) -> None:
        if order.asked:
            self._db.execute("DELETE FROM held WHERE key = ?", (order.key,))

    def _open(self, order: Order, reply: Letter | None) -> None:
        row = order.key, json.dumps(order.to_dict()), json.dumps(reply)
        _load_open(*row)
        self._db.execute("INSERT OR REPLACE INTO open VALUES (?, ?, ?)", row)

    @contextmanager
    def _saving(self, order: Order, *, flush: bool = False) -> Iterator[None]:
        db = self._db
        with transaction(db, flush=flush):
            added = db.execute(
                "INSERT OR IGNORE INTO handled VALUES (NULL, ?, ?, ?)",
                (order.key, order.origin, _dated(order)),
            )
            if added.rowcount and added.lastrowid and added.lastrowid % _PRUNE_EVERY == 0:
                self._forget(added.lastrowid - self._kept)
            db.execute("INSERT OR REPLACE INTO claw VALUES (1, ?)", (self._snapshot(),))
            yield

    def _forget(self, up_to: int) -> None:
        newest = "SELECT origin, max(dated) FROM handled WHERE id <= ? GROUP BY origin"
        for origin, dated in self._db.execute(newest, (up_to,)).fetchall():
            self._forgotten[origin] = max(dated, self._forgotten.get(origin, dated))
            self._db.execute(
                "INSERT OR REPLACE INTO forgotten VALUES (?, ?)", (origin, self._forgotten[origin])
            )
        self._db.execute("DELETE FROM handled WHERE id <= ?", (up_to,))

    def _snapshot(self) -> bytes:
        adapter, claw = self._adapter, self._adapter.claw
        state = {
            "slots": claw.equipped,
            "position": claw.position,
            "fault": claw.fault,
            "spent": adapter.budget.spent,
            "updated": adapter.updated,
            "gravity": adapter.gravity,
            "alerted": adapter.alerted,
        }
        packed: bytes = msgpack.packb(state, unicode_errors="replace")
        return packed

    def _restore(self, _id: int, packed: bytes) -> None:
        adapter, claw, state = self._adapter, self._adapter.claw, msgpack.unpackb(packed, use_list=False)
        # All is checked first, so that a state which is set aside leaves no part of itself.
        require(
            NUMBER,
            state["spent"],
            state["updated"],
            state["gravity"],
            state["alerted"],
            *state["position"] or (),
        )
        require(str, state["fault"] or "")
        claw.slots = set(map(EquipmentSlot, state["slots"]))
        claw.position, claw.fault = state["position"], state["fault"]
        adapter.budget.spent = min(state["spent"], adapter.budget.total)
        adapter.updated, adapter.gravity, adapter.alerted = (
            state["updated"],
            state["gravity"],
            state["alerted"],
        )


def _load_forgotten(origin: str, dated: float) -> tuple[str, float]:
    return origin, float(dated)


def _load_order(_key: str, command: str) -> Order:
    return with_declared_types(Order.from_dict(json.loads(command)))


def _load_open(key: str, command: str, reply: str) -> tuple[Order, Letter | None]:
    if letter := json.loads(reply):
        Status(letter["data"]["fulfillment_status"])
    return _load_order(key, command), letter


def _dated(order: Order) -> float:
    now = time.time()
    return min(seconds_or(order.timestamp, now), now + _CLOCK_SKEW)
