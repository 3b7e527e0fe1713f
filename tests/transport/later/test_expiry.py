import time

import pytest

from cns_bridge import Agent, FileSystemTransport
from cns_bridge.contracts.schemas import SUBSCRIBE_SCHEMA
from cns_bridge.contracts.turns import turn_id
from tests.support import until
from tests.transport.later.passing import let_pass


def send(post, message, **keywords):
    return post.bus.connect("ann").send(message=message, destination_id="bob", **keywords)


def test_no_reader_takes_it_and_the_next_transport_tells_its_sender(post):
    stale = send(post, "stale", ttl=600)
    send(post, "fresh", ttl=86400 * 30), send(post, "plain")
    post.drain()
    post.stop()
    let_pass(post.bus.home, 601)
    assert [packet.text for _, packet in post.bus.connect("bob").reader.waiting()] == ["fresh", "plain"]
    (notice,) = post.until(lambda: post.mail("ann"))
    (letter,) = post.letters()
    assert notice["header"]["correlation_id"] == letter.id == stale.id
    assert "expired" in letter.reason and "expired" in notice["body"]["message"]
    assert post.messages("bob") == ["fresh", "plain"]
    post.replay()
    assert [packet.text for packet in post.bus.connect("bob").poll()] == ["fresh", "plain", "stale"]


def test_it_leaves_the_inbox_with_no_reader_at_all(post):
    send(post, "brief", ttl=0.3)
    post.until(post.letters)
    assert post.messages("bob") == []


def test_time_in_the_outbox_counts_while_the_bus_is_down(post):
    send(post, "old", ttl=0.01)
    time.sleep(0.05)
    assert "expired before it could be routed" in post.refusal("ann")
    assert post.messages("bob") == []


def test_a_handler_that_has_begun_may_finish_but_a_retry_expires(post):
    send(post, "begun", ttl=600), send(post, "retried", ttl=600)
    post.drain()
    post.stop()
    reader = post.bus.connect("bob").reader
    begun = reader.claim()
    reader.claim().retry(86400)
    let_pass(post.bus.home, 601)
    post.until(lambda: post.mail("ann"))
    assert len(post.letters()) == 1
    begun.release()
    assert reader.claim() is None
    post.until(lambda: len(post.mail("ann")) == 2)


def test_a_reader_that_cannot_see_the_bus_clock_goes_by_the_filesystems(post, monkeypatch):
    send(post, "lasting", ttl=600)
    post.drain()
    record, now = post.registry.get("bob"), time.time
    agent = Agent("bob", FileSystemTransport(record.inbox, record.outbox), secret=post.bus.secret("bob"))
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + 7200)
        assert agent.receive().text == "lasting"
    send(post, "brief", ttl=1)
    post.drain()
    until(lambda: not agent.reader.waiting())


def test_a_publication_is_only_counted_whether_it_was_delayed_scheduled_or_retained(post):
    post.bus.configure('[schedules.bell]\nevery = "1000s"\ntopic = "boat.bell"\nmessage = "ding"\nttl = 600')
    ann, bob = post.bus.connect("ann"), post.bus.connect("bob")
    bob.subscribe("boat.**")
    ann.publish("boat.depth", "now", ttl=600)
    ann.publish("boat.depth", "later", delay=900, ttl=600, retain=True)
    post.drain()
    assert post.messages("bob") == ["now"]
    post.stop()
    let_pass(post.bus.home, 1001)
    post.until(lambda: sorted(post.messages("bob")) == ["ding", "later"])
    post.drop(
        "cat", post.packet("cat", "transport", body={"schema": SUBSCRIBE_SCHEMA, "data": {"pattern": "**"}})
    )
    post.until(lambda: "later" in post.messages("cat"))
    post.stop()
    let_pass(post.bus.home, 601)
    post.until(lambda: post.messages("bob") == [] and "later" not in post.messages("cat"))
    count = post.transport.metrics.registry.get_sample_value
    post.until(lambda: count("cns_packets_expired_total", {"kind": "publication"}) == 3)
    assert (post.letters(), post.mail("ann")) == ([], [])


@pytest.mark.parametrize("sender", ["transport", "ann"])
def test_a_schedules_turn_is_only_counted_but_the_same_words_by_hand_are_kept(post, sender):
    post.bus.configure(
        f'[schedules.watch]\nevery = "1h"\nto = "bob"\nmessage = "report"\nttl = "10m"\nsender = "{sender}"'
    )
    post.step()
    post.stop()
    let_pass(post.bus.home, 3601)
    by_hand = send(post, "report", ttl=600, intent="command")
    post.until(lambda: len(post.mail("bob")) == 2)
    (turn,) = {packet["header"]["packet_id"] for packet in post.mail("bob")} - {by_hand.id}
    post.stop()
    let_pass(post.bus.home, 601)
    post.until(lambda: post.mail("ann") and not list(post.registry.get("bob").inbox.iterdir()))
    post.drain()
    assert (
        post.transport.metrics.registry.get_sample_value("cns_packets_expired_total", {"kind": "turn"}) == 1
    )
    assert [letter.id for letter in post.letters()] == [by_hand.id]
    assert len(post.mail("ann")) == 1
    assert "expired" in post.bus.cns("trace", turn).stdout


def test_a_turn_that_expires_before_it_is_routed_is_only_counted(post):
    post.step()
    post.stop()
    send(post, "report", ttl=0.001, packet_id=turn_id("watch", 1))
    time.sleep(0.05)
    post.drain()
    assert (
        post.transport.metrics.registry.get_sample_value("cns_packets_expired_total", {"kind": "turn"}) == 1
    )
    assert (post.letters(), post.mail("ann"), post.mail("bob")) == ([], [], [])
