"""A new key loses no mail, and then the old one is refused."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.transport.post import document


def finished(post, name):
    return not post.registry.key(name).old.path.exists()


@pytest.mark.parametrize("up", [False, True])
def test_mail_in_every_state_survives_and_the_old_key_is_refused(post, up):
    bus = post.bus
    old, ann, bob = bus.secret("bob"), bus.connect("ann"), bus.connect("bob")
    ann.send_many(["dead", "claimed", "waiting"], destination_id="bob")
    bob.send(message="refused", destination_id="zed", priority="low")
    post.drain()
    post.stop()
    bob.reader.claim(60).fail("no")
    claim = bob.reader.claim(60)
    assert claim.packet.body.message == "claimed"
    bob.send(message="unsent", destination_id="cat")
    if up:
        bus.start("transport")
    bus.cns("agent", "rotate", "bob")
    if up:
        bus.stop("transport")
    assert bus.secret("bob") != old
    claim.release()
    bus.record("zed")
    post.replay()
    post.drain()
    assert {"dead", "claimed", "waiting"} < set(post.messages("bob"))
    assert (post.messages("cat"), post.messages("zed")) == (["unsent"], ["refused"])
    post.drop("bob", document(old, "bob", "cat"))
    post.drain()
    assert ["does not match" in letter.reason for letter in post.letters()] == [True]


def test_deferred_mail_survives(post, tmp_path):
    inbox = post.bus.record("bob").inbox
    post.drop("ann", post.packet("ann", "bob", "waiting"))
    post.drain()
    inbox.rename(tmp_path / "away")
    post.drop("ann", post.packet("ann", "bob", "deferred"))
    post.drain()
    post.registry.begin_rotation("bob")
    post.step()
    (tmp_path / "away").rename(inbox)
    post.until(lambda: finished(post, "bob") and not os.listdir(post.bus.home.deferred / "bob"))
    assert post.messages("bob") == ["waiting", "deferred"]


def test_a_live_sender_and_reader_follow(post):
    bus = post.bus.start("transport")
    ann, bob = bus.connect("ann"), bus.connect("bob")
    with ThreadPoolExecutor() as pool:
        rotations = [pool.submit(bus.cns, "agent", "rotate", name) for name in ("ann", "bob")]
        while not all(rotation.done() for rotation in rotations):
            ann.send_many("abcdefgh", destination_id="bob")
            assert "".join(bob.receive(60).body.message for _ in range(8)) == "abcdefgh"
    assert all(rotation.result() for rotation in rotations)
    assert not post.letters()


def test_a_file_that_never_settles_does_not_keep_the_old_key_alive(post):
    path = post.drop("bob", b"{")
    post.registry.begin_rotation("bob")
    with path.open("ab", buffering=0) as stream:
        post.until(lambda: stream.write(b" ") and finished(post, "bob"))
    assert path.exists()


def test_an_agent_that_is_removed_and_added_back_keeps_its_mail(post):
    old = post.bus.secret("bob")
    post.drop("ann", post.packet("ann", "bob", "before"))
    post.drain()
    post.registry.remove("bob")
    post.drop("ann", post.packet("ann", "bob", "between"))
    assert "no agent named 'bob'" in post.refusal("ann")
    post.registry.add("bob")
    post.replay()
    post.drain()
    assert post.bus.secret("bob") != old
    assert post.messages("bob") == ["before", "between"]
