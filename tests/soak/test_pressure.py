"""Lost inotify events, a full disk, and agents that would talk for ever."""

import errno
import os
import signal
import subprocess
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.journal import Follower
from cns_bridge.bus.journal.audit import audit
from cns_bridge.runtime import roster
from tests.support import PATIENCE, Bus, until

PASSES_IT_ON = """
import sys, cns_bridge
agent = cns_bridge.connect(sys.argv[1])
while True:
    with agent.claim(None) as packet:
        if not packet.is_notice:
            agent.send("response", destination_id=sys.argv[2], correlation_id=packet.header.packet_id)
"""


def routed(bus, origins):
    records = (record for batch in Follower(bus.home).read() for record in batch.records)
    return Counter(one["id"] for one in records if one["event"] == "routed" and one["origin"] in origins)


def ids(packets):
    return [packet.header.packet_id for packet in packets]


def overflow(folder):
    """Fills the queue of whoever watches the folder and is not reading. Equal events in a row would merge."""
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if room > 1 << 20:
        pytest.skip("the inotify queue of this machine is too long to fill")
    with closing(Watcher()) as witness:
        witness.add(str(folder), "folder")
        (folder / ".noise0").touch()
        for number in range(room + 1):
            os.rename(folder / f".noise{number % 2}", folder / f".noise{1 - number % 2}")
        assert ("folder", "") in witness.drain()


def test_mail_whose_events_were_lost_arrives_once_and_in_order(routing):
    ann, bob = routing.connect("ann"), routing.connect("bob")
    ann.send(destination_id="bob")
    assert bob.receive(PATIENCE)
    assert bob.receive(0.05) is None  # by now it watches its inbox
    transport = psutil.Process(routing.running["transport"].pid)
    transport.send_signal(signal.SIGSTOP)
    until(lambda: transport.status() == psutil.STATUS_STOPPED)
    overflow(routing.record("ann").outbox)
    overflow(routing.record("bob").inbox)
    sent = ids(ann.send_many(["unannounced"] * 300, destination_id="bob"))
    transport.send_signal(signal.SIGCONT)
    until(lambda: len(list(routing.record("bob").inbox.glob("*.json"))) == len(sent))
    assert ids(bob.receive(PATIENCE) for _ in sent) == sent
    assert bob.receive() is None
    assert set(routed(routing, ["ann"]).values()) == {1}


def test_three_agents_replying_in_a_circle_are_stopped(routing):
    circle = {"ann": "bob", "bob": "cleo", "cleo": "ann"}
    inboxes = [routing.record(name).inbox for name in circle]
    for name, following in circle.items():
        routing.python(PASSES_IT_ON, name, following)
    routing.connect("human").send(destination_id="ann")
    (found,) = until(lambda: dead_letters(routing.home))
    assert "max_reply_depth" in found.letter.reason
    until(lambda: routed(routing, ["transport"]) and not any(map(os.listdir, inboxes)))
    assert routed(routing, circle).total() == routing.home.settings.limits.max_reply_depth
    assert len(dead_letters(routing.home)) == 1


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True, timeout=PATIENCE).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True, timeout=PATIENCE)


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 16))


@pytest.mark.mounts
@pytest.mark.parametrize("durability", ["process", "disk"])
def test_a_full_disk_refuses_new_mail_and_loses_none(small_disk, durability):
    with Bus(small_disk / "home", durability) as bus:
        ann, bob = bus.connect("ann"), bus.connect("bob")
        bus.start(*roster.SERVICE_CLASSES)
        transport = psutil.Process(bus.running["transport"].pid)
        transport.suspend()
        sent = ids(ann.send_many(["accepted " * 1000] * 200, destination_id="bob"))
        note = ann.send(message="the tide turns at six", destination_id="guardian", schema="cns/remember/v1")
        fill(small_disk / "ballast")
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            ann.send(message="refused " * 100_000, destination_id="bob")
        fill(small_disk / "ballast")
        transport.resume()
        assert bob.receive(3) is None

        (small_disk / "ballast").unlink()
        sent += ids([ann.send(destination_id="bob")])
        assert ids(bob.receive(PATIENCE) for _ in sent) == sent
        assert bob.receive() is None
        assert routed(bus, ["ann"]) == Counter([*sent, *ids([note])])
        assert "the tide turns at six" in ann.recall(timeout=PATIENCE)
        until(lambda: sent[-1] in bus.cns("ledger", "export").stdout)
        until(lambda: {state.state for state in roster.states(bus.home)} == {"running"})
        assert not os.listdir(bus.record("ann").outbox)
        assert not dead_letters(bus.home)
        assert audit(bus.home).fault is None
