"""A mailbox that goes away loses nothing and holds up no other."""

import os

import pytest


@pytest.mark.parametrize("restart", [False, True])
def test_an_inbox_that_comes_back_gets_its_mail_in_order(post, tmp_path, restart):
    inbox, ann = post.bus.record("bob").inbox, post.bus.connect("ann")
    texts = list(map(str, range(200)))
    post.step()
    inbox.rename(tmp_path / "away")
    ann.send_many(texts[:150], destination_id="*")
    post.drain()
    assert post.messages("cat") == texts[:150]
    assert not inbox.exists()
    if restart:
        post.stop()
    (tmp_path / "away").rename(inbox)
    ann.send_many(texts[150:], destination_id="bob")
    bob, received = post.bus.connect("bob"), []
    post.until(lambda: received.extend(packet.body.message for packet in bob.poll()) or len(received) >= 200)
    assert received == texts
    assert not post.letters()


@pytest.mark.parametrize("swapped", ["inbox", "mailbox"])
def test_a_link_in_place_of_an_inbox_is_not_followed(post, tmp_path, swapped):
    inbox = post.bus.record("bob").inbox
    path = inbox if swapped == "inbox" else inbox.parent
    (tmp_path / "elsewhere/inbox").mkdir(parents=True)
    post.step()
    path.rename(tmp_path / "away")
    path.symlink_to(tmp_path / "elsewhere")
    post.drop("ann", post.packet("ann", "bob"))
    post.until(post.records)
    assert list((tmp_path / "elsewhere").rglob("*")) == [tmp_path / "elsewhere/inbox"]
    path.unlink()
    (tmp_path / "away").rename(path)
    assert post.until(lambda: post.messages("bob")) == ["hello"]


def test_an_outbox_that_is_remade_is_read_again(post):
    outbox = post.bus.record("ann").outbox
    post.step()
    outbox.rmdir()
    outbox.mkdir()
    post.step()
    post.drop("ann", post.packet("ann", "bob"))
    post.drain()
    assert post.messages("bob") == ["hello"]


def test_deferred_mail_counts_towards_the_limit(post):
    post.bus.configure("[limits]\nmax_inbox_packets = 2")
    post.bus.record("bob").inbox.rmdir()
    for message in "abc":
        post.drop("ann", post.packet("ann", "bob", message))
        post.drain()
    assert "max_inbox_packets" in post.refusal("ann")
    assert len(os.listdir(post.bus.home.deferred / "bob")) == 2
