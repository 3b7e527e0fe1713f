"""Decides what is left of a segment's batches when its readings' turn has come."""

from contextlib import ExitStack, closing
from dataclasses import replace

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Batch, Record
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.ledger.index import read_only
from cns_bridge.ledger.upkeep.copies import Copies
from cns_bridge.ledger.upkeep.stories import Stories
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

Name = tuple[str, str]  # a packet's sender and id


class Sieve:
    """It sees the stories and the topics' values as they were when it was made. Close it soon."""

    def __init__(self, home: Home, copies: Copies) -> None:
        self._copies, self._now = copies, home.clock.now()
        with ExitStack() as stack:
            self._topics = stack.enter_context(closing(TopicStore.snapshot(home)))
            db = stack.enter_context(closing(read_only(home)))
            db.execute("BEGIN")
            self._stories = Stories(home, db)
            self._resources = stack.pop_all()

    def left_of(self, batches: list[Batch]) -> list[Batch]:
        readings = [one for batch in batches for one in batch.records if "reading" in one and "packet" in one]
        kept = {_name_of(record) for record in self._stories.kept_among(readings)}
        kept |= self._values({record["topic"] for record in readings})
        staged = self._copies.maybe_staged(batches)
        return [batch if batch.number in staged else _thinned(batch, kept) for batch in batches]

    def close(self) -> None:
        self._resources.close()

    def _values(self, topics: set[str]) -> set[Name]:
        """Each one's last and retained value, which can then be traced and erased."""
        readers = self._topics.last, self._topics.retained_value
        values = (read(topic, self._now) for topic in topics for read in readers)
        packets = (Packet.from_bytes(value.payload, limits=CEILINGS) for value in values if value)
        return {(packet.sender, packet.id) for packet in packets}


def _name_of(record: Record) -> Name:
    """Of the packet that it is about."""
    origin, packet_id = record.get("of") or (record["origin"], record["id"])
    return origin, packet_id


def _thinned(batch: Batch, kept: set[Name]) -> Batch:
    left = [record for record in batch.records if "reading" not in record or _name_of(record) in kept]
    dropped = batch.dropped + _count_packets(batch.records) - _count_packets(left)
    return replace(batch, records=left, deferred=batch.deferred if left else [], dropped=dropped)


def _count_packets(records: list[Record]) -> int:
    return sum(record["event"] == "routed" for record in records)
