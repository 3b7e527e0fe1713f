"""Mail between two hosts on a real shared filesystem, with a wrong clock and mounts that come and go."""

import sys
import time
from collections import Counter
from datetime import datetime

import pytest

from cns_bridge.bus.journal import Follower
from tests.support import need, until
from tests.system.hosts import mounts
from tests.system.hosts.remote import Remote, is_online

pytestmark = pytest.mark.mounts

COUNT = 2000

# Sends COUNT packets, retrying each under its id while the mount is away, and logs each that it handles.
FAR_AGENT = """
import sys, threading
import cns_bridge

agent = cns_bridge.connect()

def send_all():
    for number in range(int(sys.argv[2])):
        while True:
            try:
                agent.send(message=str(number), destination_id="base", packet_id=f"up-{number}")
                break
            except OSError:
                threading.Event().wait(0.1)  # time.sleep fails under libfaketime

threading.Thread(target=send_all, daemon=True).start()
with open(sys.argv[1], "a", buffering=1) as log:
    while True:
        with agent.claim(None) as packet:
            if not packet.is_notice:
                print(packet.body.message, file=log)
"""


@pytest.fixture(params=["bindfs", "seaweedfs"])
def shared(request, tmp_path):
    need("fusermount3", "faketime", {"bindfs": "bindfs", "seaweedfs": "weed"}[request.param])
    with getattr(mounts, request.param)(tmp_path) as pair:
        yield pair


def test_no_packet_is_lost_or_routed_twice(shared, routing, tmp_path):
    near, far = shared
    base, log = routing.start("poller").connect("base"), tmp_path / "handled.txt"
    log.touch()
    routing.json("agent", "invite", "rover", "--dir", near.path)
    until((far.path / "rover" / "outbox").exists)
    rover = Remote(routing, "rover", shared=near.path, mounted=far.path)
    assert "polled" in routing.cns("doctor", code=None).stdout
    # Only the wall clock is wrong. The "fix" for condition variables makes the GIL spin.
    clock = {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1"}
    routing.spawn(
        *("timeout", "-s", "KILL", mounts.LIFETIME, "faketime", "-f", "+13h"),
        *(sys.executable, "-c", FAR_AGENT, log, COUNT),
        env=rover.env | clock,
        group=True,
    )
    until(lambda: is_online(routing, "rover"))
    came = []

    def exchange(first, last):
        base.send_many(map(str, range(first, last)), destination_id="rover")

    def reached(count):
        came.extend(base.poll())
        return len(came) >= count and len(set(log.read_text().split())) >= count

    exchange(0, 800)
    until(lambda: reached(200), 120, 0.05)
    near.unmount()
    exchange(800, 1200)
    until(lambda: routing.metric("transport", "cns_deferred_packets") >= 400)
    near.mount()
    until(lambda: reached(900), 120, 0.05)
    far.unmount()
    exchange(1200, COUNT)
    until(lambda: not any(routing.record("base").outbox.iterdir()))
    far.mount()
    until(lambda: reached(COUNT), 150, 0.05)

    everything = [str(number) for number in range(COUNT)]
    assert sorted((packet.body.message for packet in came), key=int) == everything
    handled = Counter(log.read_text().split())
    assert sorted(handled, key=int) == everything
    assert handled.total() <= COUNT + 1  # the one in hand when its mount went may be handled again
    records = [record for batch in Follower(routing.home).read() for record in batch.records]
    routed = Counter((record["origin"], record["id"]) for record in records if record["event"] == "routed")
    assert set(routed.values()) == {1}
    assert datetime.fromisoformat(came[-1].header.timestamp).timestamp() - time.time() > 12 * 3600
    assert routing.json("status")["dead_letters"] == 0
