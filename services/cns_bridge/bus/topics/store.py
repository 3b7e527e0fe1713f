"""state/topics/topics.sqlite: subscriptions, retained values, and each topic's figures and last value.

It is no index: pruning may have taken the packets that it came from. The transport writes it, and commits
a subscription just before its batch, so every change must bear being made again. While no transport runs, a client
may write it. Each takes `lock` first, and a transport shows its sign before that.

Values and figures are committed only now and then; unsaved.py has the rest. A value that is not retained waits
in memory, and is saved in the row of its topic's figures.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from cns_bridge.bus.fs.database import (
    SHORT_LOG,
    DamagedError,
    Format,
    connect,
    open_database,
    open_snapshot,
    reporting,
    synchronous,
)
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.fs.set_aside import NUMBER, load_rows, require, with_declared_types
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.brief import Bookmark
from cns_bridge.bus.topics.activity import Activity
from cns_bridge.bus.topics.unsaved import Effect, published_since
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.topics import ONE, REST, check_pattern, check_topic, matches

T = TypeVar("T")

_SCHEMA = """
    CREATE TABLE subscriptions (
        agent TEXT, pattern TEXT, latest INTEGER, request BLOB, since INTEGER, PRIMARY KEY (agent, pattern)
    ) WITHOUT ROWID;
    CREATE TABLE retained (
        serial INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT UNIQUE, time REAL, until REAL, packet BLOB
    );
    CREATE INDEX expiring ON retained (until) WHERE until IS NOT NULL;
    CREATE TABLE activity (topic TEXT PRIMARY KEY, figures TEXT) WITHOUT ROWID;
"""
_LAST_VALUES = """
    ALTER TABLE activity RENAME TO old_activity;
    CREATE TABLE activity (topic TEXT UNIQUE, figures TEXT, time REAL, until REAL, packet BLOB);
    INSERT INTO activity (topic, figures) SELECT topic, figures FROM old_activity;
    DROP TABLE old_activity;
"""
_BOOKMARK = "CREATE TABLE bookmark (segment, offset, number, brief_segment, brief_offset);"
FORMAT = Format(
    [_SCHEMA, _LAST_VALUES, _BOOKMARK],
    "restore it from a backup, or move it away, subscribe again and publish the retained values again",
)
_FRESH = "(until IS NULL OR until > ?)"
_LAST = "(time, until, packet)"

LARGEST_LAST_VALUE = 16 * 1024  # bytes of a packet that is not retained


class Subscription(NamedTuple):
    """`request` is the id of the packet that made it, and `since` the newest retained value's serial then."""

    agent: str
    pattern: str
    latest: bool
    request: bytes
    since: int


class Value(NamedTuple):
    """A topic's value. `serial` is 0 unless it is retained."""

    serial: int
    topic: str
    time: float
    until: float | None
    payload: bytes

    def replay(self, now: float) -> Packet:
        """The publication as a latecomer gets it, unsigned."""
        packet = Packet.from_bytes(self.payload, limits=CEILINGS)
        age = max(0.0, now - self.time) + envelope.of(packet.body.data).get("age", 0)
        packet.body.data = envelope.wrap(
            packet.body.data, retained=bool(self.serial) or None, age=round(age, 3)
        )
        return packet


def _load_subscription(agent: str, pattern: str, latest: bool, request: bytes, since: int) -> Subscription:
    require(str, agent)
    require(int, latest, since)
    return Subscription(agent, check_pattern(pattern), latest, request, since)


def _load_retained(serial: int, topic: str, time: float, until: float | None, payload: bytes) -> Value:
    require(NUMBER, until or 0)
    value = Value(serial, topic, time, until, payload)
    value.replay(time)
    return value


def _load_last(topic: str, figures: str, time: float, until: float | None, payload: bytes) -> Value:
    return _load_retained(0, topic, time, until, payload)


def _load_activity(topic: str, figures: str, *last_value: object) -> tuple[str, Activity]:
    activity = with_declared_types(Activity(**json.loads(figures)))
    require(NUMBER, *activity.pauses)
    return check_topic(topic), activity


def _load_bookmark(*place: int) -> Bookmark:
    require(int, *place)
    return Bookmark(*place)


def path_of(home: Home) -> Path:
    return home.state / "topics" / "topics.sqlite"


def lock(home: Home) -> AbstractContextManager[int]:
    return lock_file(home.state_of("topics") / "lock", 30.0)


def save_what_a_kill_left(home: Home) -> None:
    """While no transport runs, and before the journal loses the publications after the bookmark."""
    if path_of(home).exists():
        with lock(home), suppress(DamagedError):
            TopicStore.open(home).close()


class TopicStore:
    """Changes are kept from `commit` on. A fault raises OSError or DamagedError."""

    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self._path, self._db = path, db
        self._counts: dict[str, int] = {}
        self._unsaved: dict[str, tuple[float, float | None, bytes] | None] = {}
        self.subscriptions_changed = False  # since the last commit

    @classmethod
    def open(cls, home: Home) -> Self:
        """For writing. Hold `lock`."""
        path = path_of(home)
        pragmas = f"PRAGMA journal_mode = WAL; {SHORT_LOG} {synchronous(home.settings.flushes)}"
        store = cls(path, open_database(path, FORMAT, pragmas))
        with ExitStack() as undo:
            undo.callback(store.close)
            store._catch_up(home)
            undo.pop_all()
        return store

    @classmethod
    def snapshot(cls, home: Home) -> Self:
        """For reading, by anyone on the services' host."""
        path = path_of(home)
        saved = cls(path, open_snapshot(path, FORMAT))
        if not saved._bookmark():
            return saved
        current = cls(path, connect(None))
        with closing(saved), reporting(path, FORMAT):
            saved._db.backup(current._db)
        current._catch_up(home)
        return current

    def subscriptions(self, agent: str | None = None) -> list[Subscription]:
        clause = "WHERE agent = ?" if agent else ""
        return self._load("subscriptions", _load_subscription, clause, *filter(None, [agent]))

    def subscription(self, agent: str, pattern: str) -> Subscription | None:
        found = self._load(
            "subscriptions", _load_subscription, "WHERE agent = ? AND pattern = ?", agent, pattern
        )
        return found[0] if found else None

    def count_subscriptions(self, agent: str) -> int:
        if agent not in self._counts:
            ((self._counts[agent],),) = self._run("SELECT count(*) FROM subscriptions WHERE agent = ?", agent)
        return self._counts[agent]

    def subscribe(self, agent: str, pattern: str, latest: bool, request: bytes) -> None:
        """Of a subscription that is there already, only `latest` changes."""
        self.subscriptions_changed = True
        self._counts[agent] = self.count_subscriptions(agent) + (not self.subscription(agent, pattern))
        self._change(
            "INSERT INTO subscriptions VALUES (?, ?, ?, ?, (SELECT coalesce(max(serial), 0) FROM retained)) "
            "ON CONFLICT (agent, pattern) DO UPDATE SET latest = excluded.latest",
            *(agent, pattern, latest, request),
        )

    def unsubscribe(self, agent: str, pattern: str) -> bool:
        """Says whether there was such a subscription."""
        if found := bool(self.subscription(agent, pattern)):
            self.subscriptions_changed = True
            self._counts[agent] = self.count_subscriptions(agent) - 1
            self._change("DELETE FROM subscriptions WHERE agent = ? AND pattern = ?", agent, pattern)
        return found

    def last(self, topic: str, now: float) -> Value | None:
        """The newest value, retained or not."""
        if topic in self._unsaved:
            unsaved = self._unsaved[topic]
            found = [Value(0, topic, *unsaved)] if unsaved else []
        else:
            found = self._load("activity", _load_last, "WHERE topic = ? AND packet IS NOT NULL", topic)
        if found and (found[0].until is None or found[0].until > now):
            return found[0]
        return self.retained_value(topic, now)

    def with_values(self, now: float, pattern: str) -> list[str]:
        """The matching topics that have a saved value, retained or not, newest first."""
        prefix = pattern.partition(ONE)[0]
        query = (
            f"SELECT topic, time FROM activity WHERE topic BETWEEN ? AND ? AND time IS NOT NULL AND {_FRESH}"
        )
        times = self.retained(now, pattern)
        for topic, time in self._run(query, prefix, f"{prefix}~", now):
            if matches(pattern, topic):
                times[topic] = max(time, times.get(topic, time))
        return sorted(times, key=times.__getitem__, reverse=True)

    def note_value(self, topic: str, payload: bytes | None, ttl: float | None, effect: Effect) -> None:
        """Of a publication. With no `payload`, it ends the value."""
        until = None if ttl is None else effect.began + ttl
        if effect.newest and (effect.retain or payload is None):
            self.forget_last(topic)
        elif effect.newest and payload:
            self.note_last(topic, payload, effect.began, until)
        if effect.retain and payload is None:
            self.clear(topic)
        elif effect.retain and payload:
            self.retain(topic, payload, effect.began, until)

    def note_last(self, topic: str, payload: bytes, time: float, until: float | None) -> None:
        """Of a publication that is not retained. It writes nothing. One that is too large still ends the last."""
        self._unsaved[topic] = (time, until, payload) if len(payload) <= LARGEST_LAST_VALUE else None

    def forget_last(self, topic: str) -> None:
        """So that the retained value, if there is one, is the last."""
        self._unsaved.pop(topic, None)
        self._change(
            f"UPDATE activity SET {_LAST} = (NULL, NULL, NULL) WHERE topic = ? AND time IS NOT NULL", topic
        )

    def retained_value(self, topic: str, now: float) -> Value | None:
        found = self._load("retained", _load_retained, f"WHERE topic = ? AND {_FRESH}", topic, now)
        return found[0] if found else None

    def retained(self, now: float, pattern: str = REST) -> dict[str, float]:
        """The matching topics that have a retained value, oldest first, each with when it was published."""
        prefix = pattern.partition(ONE)[0]
        query = f"SELECT topic, time FROM retained WHERE topic BETWEEN ? AND ? AND {_FRESH} ORDER BY serial"
        rows = self._run(query, prefix, f"{prefix}~", now)
        return {topic: time for topic, time in rows if matches(pattern, topic)}

    def has_room_to_retain(self, topic: str, most: int, now: float) -> bool:
        if self._run("SELECT 1 FROM retained WHERE topic = ?", topic):
            return True
        ((count,),) = self._run("SELECT count(*) FROM retained")
        return bool(count < most or self._run("SELECT 1 FROM retained WHERE until <= ? LIMIT 1", now))

    def retain(self, topic: str, payload: bytes, now: float, until: float | None) -> None:
        self._change(
            "INSERT OR REPLACE INTO retained (topic, time, until, packet) VALUES (?, ?, ?, ?)",
            *(topic, now, until, payload),
        )
        self._change("DELETE FROM retained WHERE until <= ?", now)

    def clear(self, topic: str) -> None:
        self._change("DELETE FROM retained WHERE topic = ?", topic)

    def activity(self) -> dict[str, Activity]:
        return dict(self._load("activity", _load_activity))

    def note_activity(self, changed: Mapping[str, Activity], forgotten: Iterable[str]) -> None:
        """With the last values."""
        for topic in forgotten:
            self._unsaved.pop(topic, None)
            self._change("DELETE FROM activity WHERE topic = ?", topic)
        for topic, activity in changed.items():
            self._change(
                "INSERT INTO activity (topic, figures) VALUES (?, ?) "
                "ON CONFLICT (topic) DO UPDATE SET figures = excluded.figures",
                *(topic, json.dumps(vars(activity))),
            )
            if topic in self._unsaved:
                value = self._unsaved.pop(topic) or (None, None, None)
                self._change(f"UPDATE activity SET {_LAST} = (?, ?, ?) WHERE topic = ?", *value, topic)

    def names(self) -> list[str]:
        """The topics that have been published on."""
        return [
            topic for (topic,) in self._run("SELECT topic FROM activity UNION SELECT topic FROM retained")
        ]

    def note_bookmark(self, bookmark: Bookmark | None) -> None:
        """With None, there must be another commit before the next publication is journalled."""
        self._change("DELETE FROM bookmark")
        if bookmark:
            self._change("INSERT INTO bookmark VALUES (?, ?, ?, ?, ?)", *bookmark)

    def commit(self) -> None:
        if self._db.in_transaction:
            self._run("COMMIT")
        self.subscriptions_changed = False

    def close(self) -> None:
        self._db.close()

    def _bookmark(self) -> Bookmark | None:
        return next(iter(self._load("bookmark", _load_bookmark)), None)

    def _catch_up(self, home: Home) -> None:
        if not (bookmark := self._bookmark()):
            return
        known, changed = self.activity(), dict[str, Activity]()
        for topic, sender, time, effect, payload, ttl in published_since(home, bookmark):
            changed[topic] = known.setdefault(topic, Activity(time, time))
            changed[topic].note(sender, time)
            # One that was saved just before its batch keeps its serial, by which a new subscriber is owed it.
            if not self._run("SELECT 1 FROM retained WHERE topic = ? AND packet = ?", topic, payload):
                self.note_value(topic, payload, ttl, effect)
        self.note_activity(changed, ())
        self.note_bookmark(None)
        self.commit()

    def _change(self, query: str, *values: object) -> None:
        if not self._db.in_transaction:
            self._run("BEGIN IMMEDIATE")
        self._run(query, *values)

    def _load(self, table: str, load: Callable[..., T], clause: str = "", *values: object) -> list[T]:
        with reporting(self._path, FORMAT):
            return load_rows(self._db, table, load, clause, values)

    def _run(self, query: str, *values: object) -> list[Any]:
        with reporting(self._path, FORMAT):
            return self._db.execute(query, values).fetchall()
