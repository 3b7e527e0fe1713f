"""Answers a local query for a catch-up, once what the far bus had for this one at that time has arrived."""

import os
from collections.abc import Iterator
from math import inf

from cns_bridge.bus import under_way
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox import filenames
from cns_bridge.contracts import catch_up
from cns_bridge.integrations.link.departures import Departures
from cns_bridge.integrations.link.frames import CaughtUp, Query
from cns_bridge.protocol.names import EVERYONE, is_legal

_ASK_EVERY, _LOOK_EVERY = 3.0, 0.05


class Asking:
    """One Query is out at a time, for the local queries that came before it. It is repeated until answered."""

    def __init__(self, departures: Departures) -> None:
        self._departures = departures
        self._query: Query | None = None
        self._covered: list[str] = []
        self._asked = -inf

    def due(self, now: float) -> Query | None:
        queries = self._departures.queries
        if queries and not self._query:
            senders = {name for packet in queries.values() for name in catch_up.senders_in(packet)}
            self._query, self._covered = Query(os.urandom(16), sorted(senders)), list(queries)
        elif not self._query or now - self._asked < _ASK_EVERY:
            return None
        self._asked = now
        return self._query

    def hear(self, answer: CaughtUp) -> None:
        if self._query and answer.nonce == self._query.nonce:
            self._query = None
            for name in self._covered:
                self._departures.answer(name)


class Answering:
    def __init__(self, home: Home, peer: str, departures: Departures) -> None:
        self._home, self._peer, self._departures = home, peer, departures
        self._nonce = b""
        self._obstacles: Iterator[str] | None = None

    @property
    def pause(self) -> float:
        """Seconds until `due` is wanted again."""
        return _LOOK_EVERY if self._obstacles else inf

    def hear(self, query: Query) -> None:
        if self._obstacles and query.nonce == self._nonce:
            return
        senders = dict.fromkeys(self._home.registry.names() if EVERYONE in query.senders else (), False)
        senders.update(dict.fromkeys(filter(is_legal, query.senders), True))
        local = {name: one for name, one in senders.items() if not self._departures.reserved.peer_of(name)}
        self._nonce = query.nonce
        self._obstacles = under_way.obstacles(self._home, local, self._peer, self._stays)

    def due(self) -> CaughtUp | None:
        if not self._obstacles or next(self._obstacles, None):
            return None
        self._obstacles = None
        return CaughtUp(self._nonce)

    def _stays(self, name: str) -> bool:
        """Two buses that ask at once must not wait for each other's query."""
        return name in self._departures.queries or not filenames.is_packet(name)
