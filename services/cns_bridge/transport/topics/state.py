"""The topics as the transport holds them: the store, and what is looked up for each publication."""

import time
from itertools import groupby
from typing import NamedTuple

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import pace
from cns_bridge.bus.journal.brief import Bookmark
from cns_bridge.bus.topics import store
from cns_bridge.bus.topics.activity import Activity
from cns_bridge.bus.topics.rules import Rules, TopicSettings, TopicTable
from cns_bridge.protocol.topics import PatternTree
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.transport.routing.fanout import Audience, Tools
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.topics.latest import Latest
from cns_bridge.transport.topics.values import Values
from cns_bridge.transport.upkeep.chores import Chore

MAX_KNOWN_TOPICS = 10_000  # whose figures are kept; the longest silent is forgotten
_KNOWN_PUBLISHERS = 16  # of one topic
_LOOK_EVERY = 1.0
# What may be left for a reader of the store to take from the journal.
_MOST_UNSAVED, _MOST_BATCHES = 1000, 1000


class Route(NamedTuple):
    """`latest` has every subscriber, with whether it keeps only the newest packet.

    `publishers` are some of the agents that have been found to be allowed to publish.
    """

    topic: str
    audience: Audience
    latest: dict[str, bool]
    table: TopicTable
    publishers: set[str]

    def note_publisher(self, name: str) -> None:
        if len(self.publishers) < _KNOWN_PUBLISHERS:
            self.publishers.add(name)


class Figures:
    """The topics' metrics, which exist before any topic does."""

    def __init__(self, metrics: Metrics) -> None:
        self.published = metrics.counter("publications_total", "Packets published on a topic.")
        self.copies = metrics.counters(
            "publication_copies_total",
            "Subscribers' copies: delivered, dropped for want of room, or replayed from a retained value.",
            "outcome",
            ("delivered", "dropped", "replayed"),
        )
        self.topics = metrics.gauge("topics", "Topics that have been published on.")
        self.subscriptions = metrics.gauge("subscriptions", "Subscriptions of all agents.")


class TopicState:
    def __init__(
        self,
        home: Home,
        settings: TopicSettings,
        tools: Tools,
        figures: Figures,
        chore: Chore,
    ) -> None:
        """`chore` calls `tend`."""
        self._chore, self._clock, inboxes = chore, tools.clock, tools.inboxes
        self._home, self._settings, self._inboxes, self.figures = home, settings, inboxes, figures
        self._tree: PatternTree[bool] = PatternTree()
        self._patterns: dict[str, set[str]] = {}
        self._routes: dict[str, Route] = {}
        self._latest: dict[str, Latest] = {}
        self._changed: set[str] = set()
        self._find_bookmark = tools.bookmark
        self._bookmark: Bookmark | None = None  # as the store has it
        self._save_at, self._unsaved = 0.0, 0
        # Of the batch being built: each publication's topic and publisher, and the number of their copies.
        self.published: list[tuple[str, str]] = []
        self.delivered = 0
        with store.lock(home):
            self.store = store.TopicStore.open(home)
        self.values = Values(self.store)
        try:
            self._activity = dict(sorted(self.store.activity().items(), key=lambda item: item[1].time))
            subscriptions = self.store.subscriptions()
            for one in subscriptions:
                self._index(one.agent, one.pattern, one.latest)
            self.follow_registry()
            for agent in {one.agent for one in subscriptions if one.latest} & inboxes.keys():
                self.latest_of(inboxes[agent])
        except BaseException:
            self.store.close()
            raise
        figures.topics.set_function(lambda: len(self._activity))
        figures.subscriptions.set_function(lambda: sum(map(len, list(self._patterns.values()))))

    def follow_registry(self) -> None:
        """An agent's subscriptions end with it."""
        self.rules = Rules(self._settings, self._home.registry.reservations())
        self._routes.clear()
        for agent in self._patterns.keys() - self._inboxes.keys():
            if not self._home.registry.has(agent):
                for pattern in list(self._patterns[agent]):
                    self.store.unsubscribe(agent, pattern)
                    self._index(agent, pattern, None)
                self._latest.pop(agent, None)

    def follow_store(self, agent: str, pattern: str) -> store.Subscription | None:
        found = self.store.subscription(agent, pattern)
        self._index(agent, pattern, bool(found.latest) if found else None)
        return found

    def is_latest(self, agent: str, pattern: str) -> bool:
        found = self.store.subscription(agent, pattern)
        return bool(found and found.latest)

    def route(self, topic: str) -> Route:
        route = self._routes.get(topic)
        if route is None:
            if len(self._routes) >= MAX_KNOWN_TOPICS:
                self._routes.clear()
            matched = self._tree.match(topic).items()
            latest = {name: newest for name, newest in matched if self.rules.may_subscribe(name, topic)}
            table = self.rules.table_for(topic)
            route = self._routes[topic] = Route(topic, Audience(latest), latest, table, set())
        return route

    def latest_of(self, inbox: Inbox) -> Latest:
        latest = self._latest.get(inbox.record.name)
        if latest is None or latest.inbox is not inbox:
            latest = self._latest[inbox.record.name] = Latest(
                inbox, lambda topic: self.route(topic).latest.get(inbox.record.name, False)
            )
        return latest

    def inbox_is_back(self, inbox: Inbox) -> None:
        if self._latest.pop(inbox.record.name, None):
            self.latest_of(inbox)

    def commit(self) -> None:
        """Before a batch: saves what could not be taken from the journal."""
        has_values = bool(self.published or self._unsaved)  # a listing in the batch has counted some already
        if self.store.subscriptions_changed or (has_values and not self._bookmark):
            self.save(goes_on=has_values or bool(self._bookmark))
        self._count_batch()

    def save(self, *, goes_on: bool = True) -> None:
        """`goes_on` leaves a bookmark, so that later publications need no commit."""
        self._note_changed()
        bookmark = self._find_bookmark() if goes_on else None
        if bookmark != self._bookmark:
            self.store.note_bookmark(bookmark)
        self.store.commit()
        self._bookmark, self._save_at, self._unsaved = bookmark, time.monotonic() + pace.LONGEST, 0

    def count_drop(self, topic: str, subscriber: str) -> None:
        dropped = self._touch(topic, self._clock.now()).dropped
        dropped[subscriber] = dropped.get(subscriber, 0) + 1
        self.figures.copies["dropped"].inc()

    def note_figures(self) -> None:
        self._count_batch()
        self._note_changed()

    def _note_changed(self) -> None:
        changed = {topic: self._activity[topic] for topic in self._changed if topic in self._activity}
        self.store.note_activity(changed, self._changed - changed.keys())
        self._changed.clear()

    def tend(self) -> float | None:
        """Between batches. Returns the seconds until it is due again, if it will be."""
        if not (self._bookmark or self._changed):
            return None
        batches = self._find_bookmark().number - (self._bookmark or Bookmark()).number
        is_long = self._unsaved >= _MOST_UNSAVED or batches >= _MOST_BATCHES
        if is_long or time.monotonic() >= self._save_at:
            self.save(goes_on=bool(self._unsaved))
        for latest in self._latest.values():
            latest.forget_what_was_read()
        return _LOOK_EVERY

    def _count_batch(self) -> None:
        if self.published:
            now = self._clock.now()
            for (topic, publisher), run in groupby(self.published):
                self._touch(topic, now).note(publisher, now, len(list(run)))
            self._unsaved += len(self.published)
            self.figures.published.inc(len(self.published))
            self.published.clear()
        if self.delivered:
            self.figures.copies["delivered"].inc(self.delivered)
            self.delivered = 0

    def _touch(self, topic: str, now: float) -> Activity:
        before = self._activity.pop(topic, None)  # so that it moves to the end
        activity = self._activity[topic] = before or Activity(now, now)
        if not self._changed:
            self._chore.hasten(_LOOK_EVERY)
        self._changed.add(topic)
        while len(self._activity) > MAX_KNOWN_TOPICS:
            self._changed.add(oldest := next(iter(self._activity)))
            del self._activity[oldest]
            self.values.forget(oldest)
        return activity

    def _index(self, agent: str, pattern: str, latest: bool | None) -> None:
        """With None, there is no such subscription."""
        self._routes.clear()
        if latest is None:
            self._tree.remove(pattern, agent)
            self._patterns.get(agent, set()).discard(pattern)
        else:
            self._tree.add(pattern, agent, bool(latest))
            self._patterns.setdefault(agent, set()).add(pattern)
