"""The commands that free space, on a disk that has none."""

import os
import signal
import time

import pytest

from cns_bridge.bus.journal import Cursor, Follower, frames
from cns_bridge.bus.journal.audit import audit
from cns_bridge.bus.journal.positions import published
from cns_bridge.bus.journal.reserve import Reserve
from cns_bridge.bus.journal.rewriting import rewriting
from cns_bridge.ledger.upkeep.segments import Segments
from cns_bridge.runtime import roster
from tests.soak.test_pressure import fill, small_disk  # noqa: F401
from tests.support import CNS, PATIENCE, Bus, until
from tests.transport.post import Post

pytestmark = pytest.mark.mounts


@pytest.fixture
def disk(small_disk):  # noqa: F811
    return small_disk


def free(disk):
    return os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize


def exchange(ann, bob, words):
    for word in words:
        ann.send(message=word * 20_000, destination_id="bob", packet_id=word)
        assert bob.receive(PATIENCE).id == word


def history(bus):
    records = (record for batch in Follower(bus.home).read() for record in batch.records)
    return [record["id"] for record in records if record["event"] == "routed"]


@pytest.mark.parametrize("bus_is", ["failing", "down"])
def test_part_of_a_segment_is_pruned_with_no_room_for_a_copy_of_the_rest(disk, bus_is):
    with Bus(disk / "home", "disk") as bus:
        bus.configure(
            "[ledger]\nmax_readings_bytes = 0"
        )  # or segments are small, and close and are compressed
        ann, bob = bus.start("transport", "ledger").connect("ann"), bus.connect("bob")
        exchange(ann, bob, old := [f"o{number}" for number in range(10, 40)])
        between = time.time()
        exchange(ann, bob, new := [f"n{number}" for number in range(10, 40)])
        until(lambda: published(bus.home).get("ledger", Cursor()).number >= len(old + new))
        bus.kill("transport")
        ann.send(message="waiting " * 50_000, destination_id="bob", packet_id="waiting")
        if bus_is == "down":
            bus.kill("ledger")
        fill(disk / "ballast")
        if bus_is == "failing":
            bus.spawn(CNS, "run", "transport")
            until(lambda: roster.state_of(bus.home, "transport").state != "stopped")
            fill(disk / "ballast")
        assert bus.json("ledger", "prune", "--before", between)["packets"] == len(old)
        if bus_is == "down":
            assert free(disk) > 1 << 20
            bus.start("transport")
        assert bob.receive(PATIENCE).id == "waiting"
        assert history(bus) == [*new, "waiting"] and audit(bus.home).fault is None
        ann.send(message=old[0] * 20_000, destination_id="bob", packet_id=old[0])
        exchange(ann, bob, ["last"])


@pytest.mark.parametrize("bus_is", ["failing", "down"])
@pytest.mark.parametrize("trouble", ["a torn append", "no reserve"])
def test_a_prune_ends_whatever_the_full_disk_has_left(disk, bus_is, trouble):
    with Bus(disk / "home", "disk") as bus:
        ann, bob = bus.start("transport").connect("ann"), bus.connect("bob")
        exchange(ann, bob, old := [f"o{number}" for number in range(10, 30)])
        bus.stop("transport")
        if trouble == "no reserve":
            Reserve(bus.home).release()
        else:
            with max(bus.home.journal.glob("*.journal")).open("ab") as segment:
                segment.write(b"half a frame")
        fill(disk / "ballast")
        if bus_is == "failing":
            bus.spawn(CNS, "run", "transport")
            until(lambda: roster.state_of(bus.home, "transport").state != "stopped")
            fill(disk / "ballast")
        done = bus.cns("ledger", "prune", "--before", "now", "--timeout", PATIENCE / 2, code=None)
        if trouble == "no reserve":
            assert done.returncode == 1 and "make room" in done.stderr, done.stderr
            assert history(bus) == old
        else:
            assert done.returncode == 0, done.stderr
            assert history(bus) == []


def test_a_prune_has_room_after_the_ledger_has_let_go_of_its_own(disk):
    with Bus(disk / "home", "disk") as bus:
        ann, bob = bus.start("transport").connect("ann"), bus.connect("bob")
        exchange(ann, bob, old := [f"o{number}" for number in range(10, 30)])
        bus.kill("transport")
        fill(disk / "ballast")
        with pytest.raises(OSError, match="No space"):
            Segments(bus.home).write(1, os.urandom(4 << 20))
        fill(disk / "ballast")
        assert bus.json("ledger", "prune", "--before", time.time())["packets"] == len(old)


@pytest.mark.parametrize(("budget", "ledger_is"), [(0, "running"), (300_000, "running"), (300_000, "down")])
def test_readings_are_compressed_and_dropped_with_no_room(disk, budget, ledger_is):
    with Bus(disk / "home", "disk") as bus:
        bus.configure(f"[ledger]\nmax_readings_bytes = {budget}")
        ann, bob = bus.start("transport", "ledger").connect("ann"), bus.connect("bob")
        with rewriting(bus.home, PATIENCE):
            bus.running["transport"].send_signal(signal.SIGSTOP)  # so that one burst fills the segment
            for number in range(1800):
                ann.publish("depth", os.urandom(100).hex() + " fathoms" * 250, packet_id=f"r{number}")
            ann.send(data={"caused_by": ["r1"]}, destination_id="bob", packet_id="alarm")
            bus.running["transport"].send_signal(signal.SIGCONT)
            assert bob.receive(PATIENCE).id == "alarm"
            if ledger_is == "down":
                bus.kill("ledger")
            ann.publish("depth", "not yet in the index")
            fill(disk / "ballast")
        if ledger_is == "down":
            bus.spawn(CNS, "run", "ledger")
        until(lambda: frames.is_compressed(frames.segment_path(bus.home.journal, 1)))
        until(lambda: ("r0" in history(bus)) == (not budget) and free(disk) > 2 << 20, every=0.2)
        exchange(ann, bob, ["last"])
        assert {"r1", "alarm", "r1799", "last"} <= set(history(bus)) and audit(bus.home).fault is None


def test_dead_letters_are_purged(disk):
    with Bus(disk / "home", "disk") as bus:
        ann = bus.start("transport").connect("ann")
        ann.send(message="x" * 500_000, destination_id="nobody")
        assert ann.receive(PATIENCE).is_bounce
        until(lambda: not any(bus.record("ann").outbox.iterdir()))
        fill(disk / "ballast")
        assert bus.json("dead", "purge", "--all") == {"purged": 1}
        assert free(disk) > 400_000


@pytest.mark.parametrize("bus_is", ["running", "down"])
def test_the_inbox_that_filled_the_disk_is_emptied(disk, bus_is):
    with Bus(disk / "home", "disk") as bus:
        inbox = bus.record("away").inbox
        bus.start("transport").connect("ann").send_many(["x" * 20_000] * 50, destination_id="away")
        until(lambda: len(list(inbox.glob("*.json"))) == 50 and not any(bus.record("ann").outbox.iterdir()))
        if bus_is == "down":
            bus.stop("transport")
        fill(disk / "ballast")
        assert "is free, so the disk is full.\n" in bus.cns("status", code=None).stdout
        assert "Errno" not in bus.cns("doctor", code=1).stdout
        assert len(bus.lines("recv", "--all", "--as", "away")) == 50
        assert free(disk) > 800_000


def test_a_disk_that_fills_straight_after_the_first_mail_is_pruned(disk):
    with Bus(disk / "home", "disk") as bus:
        bus.start("transport").stop("transport")
        ann, bob, post = bus.connect("ann"), bus.connect("bob"), Post(bus)
        post.step()
        ann.tell("bob", "x" * 50_000)
        post.until(bob.receive)
        post.stop()
        fill(disk / "ballast")
        assert bus.json("ledger", "prune", "--before", "now")["packets"] == 1
