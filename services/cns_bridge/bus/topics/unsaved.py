"""Reads from the journal the publications that the store has not saved.

The transport saves the store only now and then, with a bookmark. Whoever opens the store applies what came
after that, so neither a kill nor a power cut loses a value that the journal holds.
"""

from collections.abc import Iterator
from typing import NamedTuple

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import packet_of
from cns_bridge.bus.journal.brief import AllTraffic, Bookmark
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet


class Effect(NamedTuple):
    """What a publication did to its topic's value. A record has it as `effect`, unless it is the usual one.

    `began` is when it reached the bus, and one that was overtaken is not the `newest`.
    """

    began: float
    retain: bool
    newest: bool


class Published(NamedTuple):
    """`payload` is None if it leaves the topic with no value."""

    topic: str
    sender: str
    time: float
    effect: Effect
    payload: bytes | None
    ttl: float | None


def is_empty(packet: Packet) -> bool:
    """With `retain`, such a publication ends the retained value."""
    return not (packet.text or packet.data or envelope.of(packet.body.data).get("attachments"))


def published_since(home: Home, bookmark: Bookmark) -> Iterator[Published]:
    clock = home.clock.setting()
    for batch in AllTraffic(home, bookmark).read():
        time = batch.time + clock.ahead_in(batch.number)
        for record in batch.records:
            if record["event"] != "routed" or "topic" not in record:
                continue
            packet = packet_of(record)
            asked = envelope.of(packet.body.data)
            effect = Effect(*record.get("effect", (time, bool(asked.get("retaining")), True)))
            is_gone = "erased" in record or (effect.retain and is_empty(packet))
            payload = None if is_gone else record["packet"]
            yield Published(record["topic"], record["origin"], time, effect, payload, asked.get("ttl"))
