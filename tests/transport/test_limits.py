"""Each limit can be set, and a refusal gives its name and value."""

import os

import pytest


def names(reason, limit, value):
    return limit in reason and str(value) in reason.replace(",", "")


def test_a_huge_file_is_refused_unread(post):
    os.truncate(post.drop("ann", b""), 1 << 36)
    assert names(post.refusal("ann"), "max_packet_bytes", 8 << 20)


@pytest.mark.parametrize("limit", [1024, 4096])
def test_packet_size(post, limit):
    post.bus.configure(f"[limits]\nmax_packet_bytes = {limit}")
    post.drop("ann", post.packet("ann", "bob", "x" * limit))
    assert names(post.refusal("ann"), "max_packet_bytes", limit)


def test_a_packet_whose_copy_would_be_too_large_is_refused(post):
    post.bus.configure("[limits]\nmax_packet_bytes = 4096")
    assert post.drop("ann", post.packet("ann", "bob", "x" * 3850)).stat().st_size < 4096
    assert names(post.refusal("ann"), "max_packet_bytes", 4096)


@pytest.mark.parametrize("depth", [70, 200_000])
def test_nesting(post, depth):
    post.drop(
        "ann", b'{"header":{"origin_id":"ann"},"body":{"data":{"a":%b}}}' % (b"[" * depth + b"]" * depth)
    )
    assert names(post.refusal("ann"), "max_nesting", 64)


def test_inbox_size(post):
    post.bus.configure("[limits]\nmax_inbox_packets = 3")
    post.bus.connect("ann").send_many("abcd", destination_id="bob")
    assert names(post.refusal("ann"), "max_inbox_packets", 3)
    assert post.messages("bob") == list("abc")


def test_reply_depth_is_counted_across_restarts(post):
    post.bus.configure("[limits]\nmax_reply_depth = 3")
    previous = None
    for number in range(5):
        post.drop("ann", post.packet("ann", "bob", packet_id=f"p{number}", correlation_id=previous))
        post.drain()
        post.stop()
        previous = f"p{number}"
    assert names(post.refusal("ann"), "max_reply_depth", 3)
    assert len(post.mail("bob")) == 4
