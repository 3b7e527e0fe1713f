"""Promise 5: urgent first, then each sender's order, and a flood starves nobody."""

import pytest

from cns_bridge.bus.journal import packet_of


def routed(post):
    return [packet_of(record).body.message for record in post.records()]


def test_priority_then_the_order_of_sending(post):
    sent = [(priority, f"{priority}{n}") for n in "12" for priority in ("low", "critical", "normal", "high")]
    post.bus.connect("ann").send_many(({"priority": p, "message": m} for p, m in sent), destination_id="bob")
    post.drain()
    assert routed(post) == [f"{p}{n}" for p in ("critical", "high", "normal", "low") for n in "12"]


@pytest.mark.parametrize("sender", ["ann", "cat"])
def test_a_critical_packet_leads_the_next_batch(post, sender):
    post.bus.connect("ann").send_many(["flood"] * 300, destination_id="bob")
    post.step()
    done = len(routed(post))
    post.bus.connect(sender).send(message="stop", priority="critical", destination_id="bob")
    post.wait_for_the_next_poll()
    post.drain()
    assert routed(post).index("stop") == done < 100


@pytest.mark.parametrize(("size", "count"), [(1, 300), (200_000, 40)])
def test_an_urgent_flood_starves_no_other_sender(post, size, count):
    post.bus.connect("ann").send_many(["x" * size] * count, destination_id="bob", priority="critical")
    post.bus.connect("cat").send(message="quiet", priority="low", destination_id="bob")
    post.drain()
    assert routed(post).index("quiet") < count / 2
