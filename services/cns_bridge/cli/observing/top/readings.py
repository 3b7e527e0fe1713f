"""What `cns top` shows. It reads files and metrics pages, and adds nothing to the journal."""

import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict
from math import inf
from typing import Any

from cns_bridge.bus.dead.replay import count_dead_letters
from cns_bridge.bus.journal import Record, packet_of
from cns_bridge.bus.journal.brief import AllTraffic
from cns_bridge.cli.running.status import agents_report, mailboxes, usable_settings
from cns_bridge.cli.session import Session
from cns_bridge.client.jobs.talk import request
from cns_bridge.contracts.jobs import State
from cns_bridge.errors import CnsError, HomeError
from cns_bridge.guardian.mood.listener import Listener
from cns_bridge.operating import wording
from cns_bridge.operating.attention import needs_you
from cns_bridge.operating.figures import known_topics, latency, samples
from cns_bridge.protocol.text import error_line
from cns_bridge.runtime import roster

_RATE_OVER = 10.0
_FEED = 60
_DUE = "cns_delayed_packets", "cns_schedules", "cns_next_due_seconds"
_JOBS = {str(state): f"cns_jobs_{state}" for state in State if state.is_open}
_JOBS_LISTED, _JOBS_WITHIN = 20, 1.0


class Readings:
    def __init__(self, session: Session) -> None:
        self._session, self._settings = session, usable_settings(session)
        self._follower = AllTraffic(session.main_home)
        self._follower.seek_recent(1)
        self._listener = Listener(self._settings.mood, time.time())
        self._feed: deque[tuple[float, Record]] = deque(maxlen=_FEED)
        self._counts: deque[tuple[float, int]] = deque()

    def take(self) -> dict[str, Any]:
        """A figure that its service cannot give just now is None."""
        home, now = self._session.home, time.time()
        for batch in self._follower.read():
            self._listener.observe(batch)
            records = [record for record in batch.records if record["event"] in ("routed", "refused")]
            self._feed.extend((batch.time, record) for record in records)
            self._counts.append((batch.time, len(records)))
        while self._counts and self._counts[0][0] < now - _RATE_OVER:
            self._counts.popleft()
        self._listener.advance(now)
        space = self._listener.space()
        services = {state.name: state for state in roster.states(home)}
        questions = samples(services["escalator"], "cns_open_questions")
        agents = mailboxes(self._session, self._settings)
        of_transport = {one.name: one.value for one in samples(services["transport"], *_DUE, *_JOBS.values())}
        return {
            "time": now,
            "services": [asdict(state) for state in services.values()],
            "agents": agents_report(self._session, agents, self._settings),
            "rate": sum(count for _, count in self._counts) / _RATE_OVER,
            "reflexes": latency(samples(services["nmi"], "cns_reflex_latency_seconds_bucket")),
            "open_questions": {one.labels["tier"]: int(one.value) for one in questions} or None,
            "needs_you": needs_you(home),
            "dead_letters": count_dead_letters(home.registry.all()),
            "due": _due(of_transport),
            "jobs": self._jobs(of_transport),
            "mood": {"warmth": space.read_field().warmth(), "handshake": space.handshake_kind()},
            "topics": self._topics(),
            "feed": [_entry(moment, record) for moment, record in self._feed],
        }

    def _jobs(self, found: dict[str, float]) -> dict[str, Any] | None:
        """The transport is asked for the newest only while some are open."""
        if not found.keys() >= set(_JOBS.values()):
            return None
        counts, newest = {state: int(found[name]) for state, name in _JOBS.items()}, []
        if any(counts.values()):
            with suppress(OSError, CnsError):
                agent = self._session.agent
                newest = agent.carry_out(request(agent, {"do": "list", "limit": _JOBS_LISTED}, _JOBS_WITHIN))[
                    "jobs"
                ]
        return {**counts, "newest": newest}

    def _topics(self) -> list[dict[str, Any]] | None:
        with suppress(OSError, HomeError):
            return known_topics(self._session.home, self._settings)
        return None


def _due(found: dict[str, float]) -> dict[str, Any] | None:
    """`next_seconds` is None if nothing waits, and below 0 if something is overdue."""
    if not found.keys() >= set(_DUE):
        return None
    delayed, schedules, wait = map(found.__getitem__, _DUE)
    return {
        "delayed": int(delayed),
        "schedules": int(schedules),
        "next_seconds": None if wait == inf else wait,
    }


def _entry(moment: float, record: Record) -> dict[str, Any]:
    if record["event"] == "refused":
        return {
            "time": moment,
            "priority": "refused",
            "route": record["agent"],
            "text": error_line(record["reason"]),
        }
    packet = packet_of(record)
    route = f"{wording.sender(packet)} > {packet.topic or packet.header.destination_id}"
    return {
        "time": moment,
        "priority": str(packet.header.priority),
        "route": route,
        "text": wording.gist(packet, 120),
    }
