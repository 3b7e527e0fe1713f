"""An inbox that one sender has filled keeps room for others, for urgent mail and for awaited replies."""

import pytest

from cns_bridge.protocol.packet import Header
from cns_bridge.transport.routing.shares import Band, Shares

LIMIT = 50


@pytest.fixture
def post(post):
    post.bus.configure(f"[limits]\nmax_inbox_packets = {LIMIT}")
    return post


def send(post, sender, count, priority="normal", **options):
    post.bus.connect(sender).send_many([priority] * count, destination_id="bob", priority=priority, **options)
    post.drain()


@pytest.mark.parametrize("restart", [False, True])
def test_a_flood_shuts_out_only_itself(post, restart):
    send(post, "ann", 80, "low")
    if restart:
        post.stop()
    send(post, "cat", 1, "critical")
    send(post, "human", 1, "low")
    send(post, "ann", 1, "high")
    send(post, "ann", 1, "normal")
    assert post.messages("bob") == ["critical", "high", *["low"] * 51]
    assert {letter.agent for letter in post.letters()} == {"ann"}


def test_an_awaited_reply_gets_in_though_its_sender_filled_the_inbox_with_replies(post):
    bob = post.bus.connect("bob")
    earlier, query = (bob.send(destination_id="ann").id for _ in range(2))
    post.drain()
    send(post, "ann", 80, correlation_id=earlier)
    assert len(post.mail("bob")) == LIMIT
    with bob.reader.expect(query) as replies:
        send(post, "ann", 1, correlation_id=query)
        assert replies.claim(bool, 60).packet.sender == "ann"


def test_only_a_true_reply_has_the_room_of_one(post):
    query = post.bus.connect("bob").send(destination_id="ann").id
    send(post, "ann", LIMIT)
    send(post, "ann", 1, "low", correlation_id="made up")
    send(post, "ann", 1, correlation_id=query)
    assert post.messages("bob") == ["normal"] * (LIMIT + 1)


@pytest.mark.parametrize("limit", [1, LIMIT, 1000])
def test_each_kind_finds_room_after_floods_of_the_others_within_the_bound(limit):
    shares, count = Shares(), limit
    kinds = [("low", None), ("high", None), ("critical", None), ("low", Band.ANSWER), ("low", Band.AWAITED)]
    for priority, answers in kinds:
        before = count
        for sender in range(40):
            header = Header(
                f"{priority}{answers}{sender}", priority=priority, correlation_id=answers and "id"
            )
            while shares.admit(header, answers, count, limit):
                shares.add(header)
                count += 1
        assert count == before + limit // 5 + 16
    assert count <= 2 * limit + 80
