"""Reads a job's packets from the journal."""

import json
import time
from collections.abc import Iterable, Iterator

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Cursor, Follower, Record, packet_of
from cns_bridge.contracts.jobs import ASK, JobKey, State
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import EVERYONE, SERVICES
from cns_bridge.protocol.packet import Header
from cns_bridge.transport.jobs.index import ASKED, ENDED, Event, JobIndex, Place

_NEAR = 12  # batches, which take about as long to read as it does to begin anew
_NOT_ANSWERS = (Intent.ESCALATION, Intent.HEARTBEAT)


def settles(header: Header, key: JobKey) -> bool:
    """Whether a packet that names the job is its reply or its bounce, and not a remark about it."""
    return header.intent not in _NOT_ANSWERS and (
        header.origin_id == key.worker or header.origin_id in SERVICES
    )


class JobHistory:
    def __init__(self, home: Home) -> None:
        self._follower = Follower(home)

    def payload(self, place: Place | None, uncommitted: list[Record] | None = None) -> bytes | None:
        """None if it has been pruned or erased."""
        if place is None:
            return None
        return _payload_in(uncommitted or [], place) or next(self.payloads([place]))

    def payloads(self, places: Iterable[Place]) -> Iterator[bytes | None]:
        """Each place that comes soon after the last is reached by reading on."""
        batches: Iterator[Batch] = iter(())
        batch: Batch | None = None
        for place in places:
            segment, offset, before, _, _ = place
            if batch is None or not 0 <= before + 1 - batch.number <= _NEAR:
                self._follower.cursor = Cursor(segment, offset, before)
                batch = next(batches := self._follower.read(), None)
            # The brief journal may have put an empty batch before it.
            while batch and (batch.number <= before or (batch.number == before + 1 and not batch.records)):
                batch = next(batches, None)
            yield _payload_in(batch.records, place) if batch else None


def _payload_in(records: list[Record], place: Place) -> bytes | None:
    for record in records:
        if (record["origin"], record["id"]) == place[3:] and record["event"] == "routed":
            return None if "erased" in record else bytes(record["packet"])
    return None


class Search:
    """Reads the whole journal for an ask that was not sent as a job, and adds what it finds to the index."""

    def __init__(
        self,
        home: Home,
        index: JobIndex,
        asker: str,
        job_id: str,
        worker: str | None,
        only_to: str | None = None,
    ) -> None:
        self._only_to = only_to
        self._follower, self._index = Follower(home), index
        self._name = asker, job_id
        self._key = JobKey(asker, job_id, worker) if worker else None
        self._quoted = b'"correlation_id":' + json.dumps(job_id).encode()
        self._found: list[tuple[Record, Cursor, float]] = []

    def advance(self, until: float, uncommitted: list[Record]) -> bool:
        """Reads up to that time on the monotonic clock, and says whether it has finished."""
        before = self._follower.cursor
        for batch in self._follower.read():
            self._look_through(batch.records, before._replace(number=batch.number - 1), batch.time)
            before = batch.end
            if time.monotonic() >= until:
                return False
        self._look_through(uncommitted, before, time.time())
        for record, before, when in self._found:
            entry = self._key and self._index.get(self._key)
            if not (entry and entry.has_reply):
                self._index.apply(record, before, when)
        return True

    def _look_through(self, records: list[Record], before: Cursor, when: float) -> None:
        for record in records:
            if record["event"] == "routed" and (event := self._event_in(record)):
                self._found.append(
                    ({"origin": record["origin"], "id": record["id"], "jobs": [event]}, before, when)
                )

    def _event_in(self, record: Record) -> Event | None:
        if (record["origin"], record["id"]) == self._name:
            ask = packet_of(record)
            to = ask.header.destination_id
            if ask.topic or to == EVERYONE or self._only_to not in (None, to):
                return None
            self._key = JobKey(*self._name, to)
            return ASKED, self._key, {"kind": ASK, "thread": ask.thread}
        if self._key and self._quoted in record["packet"] and (outcome := _outcome_in(record, self._key)):
            return ENDED, self._key, {"state": outcome, "has_reply": outcome == State.DONE}
        return None


def _outcome_in(record: Record, key: JobKey) -> State | None:
    packet = packet_of(record)
    header = packet.header
    if (header.destination_id, header.correlation_id) != key[:2] or not settles(header, key):
        return None
    if "update" in envelope.of(packet.body.data):
        return None
    return State.FAILED if packet.is_bounce else State.DONE
