"""The transport and the readers are killed again and again while 2,000 packets flow."""

import os
import random
import time
from collections import Counter

import pytest

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.journal import Follower
from cns_bridge.transport.service import BATCH_PACKETS
from tests.support import CNS, Bus, until

PACKETS, ROUNDS = 2000, 8

READER = """
import os, sys, time, cns_bridge
log = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)
reader = cns_bridge.connect("bob").reader
while True:
    with reader.claim(None) as packet:
        time.sleep(0.001)
        os.write(log, f"{packet.header.packet_id}\\n".encode())
"""


@pytest.mark.parametrize("durability", ["process", "disk"])
def test_none_is_lost_and_none_is_routed_twice(tmp_path, durability):
    chance, log = random.Random(2), tmp_path / "handled"
    log.touch()
    with Bus(tmp_path / "home", durability) as bus:
        ann, bob, witness = bus.connect("ann"), bus.record("bob"), bus.record("witness")
        outbox, sent = bus.record("ann").outbox, set()

        def waiting():
            return sum(name[0] != "." for name in os.listdir(outbox))

        def handled():
            return log.read_text().split()

        for _ in range(ROUNDS):
            before = len(handled())
            packets = ann.send_many(["x"] * (PACKETS // ROUNDS), destination_id="*")
            sent.update(packet.header.packet_id for packet in packets)
            readers, backlog = [bus.python(READER, log) for _ in range(2)], waiting()
            transport = bus.spawn(CNS, "run", "transport")
            # Past the first batch, which may hold only what the last kill left behind.
            until(lambda backlog=backlog: waiting() < backlog - 2 * BATCH_PACKETS, every=0.001)
            time.sleep(chance.uniform(0, 0.02))
            transport.kill()
            transport.wait()
            until(lambda before=before: len(handled()) > before + 10)
            for reader in readers:
                reader.kill()
                reader.wait()

        bus.start("transport")
        for _ in range(2):
            bus.python(READER, log)
        until(lambda: not waiting() and set(handled()) >= sent)
        until(lambda: not any(name.endswith((".json", ".claim", ".stage")) for name in os.listdir(bob.inbox)))

        records = (record for batch in Follower(bus.home).read() for record in batch.records)
        assert Counter(record["id"] for record in records if record["event"] == "routed") == Counter(sent)
        assert len(sent) == PACKETS
        # Nobody reads this inbox, so a second copy of anything would still be there.
        assert len(os.listdir(witness.inbox)) == PACKETS
        # A killed reader may have logged the one packet that it held.
        assert len(handled()) <= PACKETS + 2 * ROUNDS
        assert not dead_letters(bus.home)
