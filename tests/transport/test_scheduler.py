"""What the scheduler chooses, given the time: which mail waits to share a flush, and which goes first."""

import os
from pathlib import Path

import pytest

from cns_bridge.bus.journal import Follower
from cns_bridge.bus.mailbox.filenames import Stem, next_stamp
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.transport.routing.outboxes import Outbox
from cns_bridge.transport.routing.scheduler import LONGEST_GATHERING, REFLEX_BUDGET, STEADY_AFTER, Scheduler
from tests.support import Bus
from tests.transport.post import Post

BATCH = 0.004  # seconds


class World:
    """Outboxes that exist only in memory, and a clock that moves only when told."""

    def __init__(self):
        self.scheduler, self.now, self.outboxes = Scheduler({"reflex"}), 1.0, {}

    def send(self, sender, count=1, priority="normal"):
        if sender not in self.outboxes:
            self.outboxes[sender] = Outbox(Path(sender), CEILINGS, watched_so_far=True)
            self.outboxes[sender].owners = {sender: None}
        for _ in range(count):
            stem = Stem.new(priority, next_stamp(), sender, None)
            self.outboxes[sender].backlog.add(stem, stem.file, True, None)

    def batch(self, to="reader"):
        """Its entries, each with its outbox."""
        busy = [outbox for outbox in self.outboxes.values() if outbox.backlog.queue.size]
        chosen = self.scheduler.choose(busy, 32, self.now, may_gather=True)
        if taken := list(self.scheduler.entries(chosen, self.now)):
            self.scheduler.note_batch(chosen, {to}, self.now, self.now + BATCH)
            self.now += BATCH
        return taken

    def senders(self, to="reader"):
        return "".join(outbox.place.path[0] for outbox, _ in self.batch(to))

    def waits(self, senders, gap=0.0):
        """Routes a packet from each sender in turn, `gap` seconds apart. Returns each one's wait."""
        waits = []
        for sender in senders:
            self.send(sender)
            waits.append(0 if self.batch() else self.scheduler.put_off_until - self.now)
            if waits[-1]:
                self.now = self.scheduler.put_off_until
                assert self.batch()
            self.now += gap
        return waits


def test_a_steady_stream_gathers_for_a_bounded_time():
    wanted = [0] * STEADY_AFTER + [LONGEST_GATHERING] * (20 - STEADY_AFTER)
    assert World().waits("a" * 20) == pytest.approx(wanted)


@pytest.mark.parametrize(("senders", "gap"), [("ab" * 20, 0), ("aaaab" * 8, 0), ("a" * 40, BATCH)])
def test_a_conversation_never_waits(senders, gap):
    assert not any(World().waits(senders, gap))


@pytest.mark.parametrize(("sender", "priority"), [("a", "critical"), ("a", "high"), ("b", "normal")])
def test_urgent_mail_or_another_sender_ends_the_wait(sender, priority):
    world = World()
    world.waits("a" * 20)
    world.send("a")
    assert not world.batch()
    world.send(sender, 1, priority)
    assert len(world.batch()) == 2


def test_urgent_mail_goes_alone_and_the_rest_gets_a_short_batch_between():
    world = World()
    world.send("a", 100, "low")
    world.send("b", 100, "high")
    assert [world.senders() for _ in range(3)] == ["b" * 32, "aaaabbbb", "b" * 32]


def test_a_backlog_waits_for_a_reflex_no_longer_than_the_budget():
    world = World()
    world.send("sensor")
    assert world.senders(to="reflex") == "s"
    world.send("a", 100)
    assert (world.senders(), world.scheduler.put_off_until) == ("", world.now + REFLEX_BUDGET)
    world.now += REFLEX_BUDGET
    assert world.senders() == "aaaa"


def test_only_its_own_lane_waits_behind_a_held_packet():
    world = World()
    world.send("a")
    ((outbox, held),) = world.batch()
    world.scheduler.hold(outbox, held, 5.0)
    world.send("a")
    world.send("a", 1, "low")
    assert [entry.stem.urgency for _, entry in world.batch()] == [3]
    assert (list(world.scheduler.release(4.9)), list(world.scheduler.release(5.0))) == ([], [outbox])
    (_, first), _ = world.batch()
    assert first is held


def test_the_transport_holds_a_stream_until_another_agent_sends(tmp_path, monkeypatch):
    monkeypatch.setattr(Scheduler, "_gathers", lambda *_: True)
    with Bus(tmp_path / "home", "disk") as bus:
        scout, pilot, post = bus.connect("scout"), bus.connect("pilot"), Post(bus)
        for number in range(3):
            scout.send(message=str(number), destination_id="human")
            post.step()
        assert len(os.listdir(scout.transport.outbox_path)) == 3
        pilot.send(message="3", destination_id="human")
        post.drain()
        post.stop()
        assert sorted(post.messages("human")) == ["0", "1", "2", "3"]
        assert len({batch.number for batch in Follower(bus.home).read()}) == 1
