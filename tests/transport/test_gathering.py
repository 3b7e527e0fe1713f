"""Which mail waits to share a flush, and which never does."""

import os

import pytest

from cns_bridge.bus.journal import Follower
from cns_bridge.transport.routing.gathering import LONGEST, STEADY_AFTER, Gathering
from tests.support import Bus
from tests.transport.post import Post

NORMAL, BATCH = 2, 0.004


def pauses(gathering, senders, gap=0.0):
    """Routes a batch from each sender in turn, `gap` seconds apart. Returns each one's wait, and the time."""
    now, waits = 0.0, []
    for sender in senders:
        waits.append(gathering.pause(sender, NORMAL, now))
        now += waits[-1]
        gathering.note_batch(sender, now, now + BATCH)
        now += BATCH + gap
    return waits, now


def test_a_steady_stream_gathers_for_a_bounded_time():
    waits, _ = pauses(Gathering(), "a" * 20)
    assert waits == pytest.approx([0] * STEADY_AFTER + [LONGEST] * (20 - STEADY_AFTER))


@pytest.mark.parametrize(("senders", "gap"), [("ab" * 20, 0), ("aaaab" * 8, 0), ("a" * 40, BATCH)])
def test_a_conversation_never_waits(senders, gap):
    assert not any(pauses(Gathering(), senders, gap)[0])


@pytest.mark.parametrize(("sender", "urgency"), [("a", 0), ("a", 1), ("b", NORMAL)])
def test_urgent_mail_or_another_sender_ends_the_wait(sender, urgency):
    gathering = Gathering()
    _, now = pauses(gathering, "a" * 20)
    assert gathering.pause("a", NORMAL, now) > 0
    assert gathering.pause(sender, urgency, now) == 0


def test_the_transport_holds_a_stream_until_another_agent_sends(tmp_path, monkeypatch):
    monkeypatch.setattr(Gathering, "pause", lambda *_: 60.0)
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
