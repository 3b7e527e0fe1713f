"""The journal: append-only batches, chained by MAC. The transport writes it, and anyone may follow it."""

from cns_bridge.bus.journal.follower import Follower
from cns_bridge.bus.journal.frames import Batch, Cursor, Damage, Record, packet_of
from cns_bridge.bus.journal.writer import Writer

__all__ = ["Batch", "Cursor", "Damage", "Follower", "Record", "Writer", "packet_of"]
