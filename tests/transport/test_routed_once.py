"""Promise 2: no retry, replay or crash delivers a second copy, and no crash loses the first."""

import os

import pytest

from cns_bridge.bus.journal import Writer
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.inboxes import Stage


class Crash(BaseException):
    pass


def crash_at(post, monkeypatch, owner, method):
    def crash(*_, **__):
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(owner, method, crash)
        with pytest.raises(Crash):
            post.until(lambda: False)
    post.stop()


def test_a_retry_delivers_no_second_copy(post):
    ann = post.bus.connect("ann")
    for tries in (2, 1):
        for _ in range(tries):
            ann.send(message="once", destination_id="bob", packet_id="p1")
        post.drain()
    assert (post.messages("bob"), post.letters()) == (["once"], [])


def test_a_missing_id_is_derived_from_the_text(post):
    for message in ("one", "one", "two"):
        post.drop("ann", post.packet("ann", "bob", message, packet_id=""))
        post.drain()
    assert post.messages("bob") == ["one", "two"]


@pytest.mark.parametrize("fate", ["kept", "deleted", "overwritten", "damaged"])
def test_a_replayed_file_is_known_after_a_restart_whatever_became_of_the_index(post, fate):
    sent = post.bus.connect("ann").send_many(map(str, range(600)), destination_id="bob")
    post.drain()
    post.stop()
    index = post.bus.home.state / "transport" / "routed.sqlite"
    data = index.read_bytes()
    if fate == "deleted":
        index.unlink()
    elif fate != "kept":
        spared = 0 if fate == "overwritten" else 4096
        index.write_bytes(data[:spared].ljust(len(data), b"\xff"))
    post.bus.start("transport")
    ann = post.bus.connect("ann")
    ann.send_many([sent[0], sent[-1]])
    ann.ask("transport", timeout=60)
    assert len(post.mail("bob")) == 600
    assert not post.letters()


def test_another_packet_under_a_used_id_is_refused_and_can_be_replayed(post):
    for origin, message in (("ann", "first"), ("cat", "other origin"), ("ann", "second")):
        post.drop(origin, post.packet(origin, "bob", message, packet_id="p1"))
        post.drain()
    assert "already routed" in post.refusal("ann")
    post.replay()
    post.drain()
    assert post.messages("bob") == ["first", "other origin", "second"]


def test_a_service_that_decides_otherwise_after_a_crash_makes_no_dead_letter(post):
    pincher = post.bus.connect("pincher")
    for intent, to in (("command", "bob"), ("query", "cat")):
        pincher.send(intent, message="halt", destination_id=to, packet_id="derived")
        post.drain()
    assert (post.messages("bob"), post.messages("cat"), post.letters()) == (["halt"], [], [])


STEPS = [(Writer, "append"), (Stage, "publish"), (Batch, "clear_originals")]


@pytest.mark.parametrize(("owner", "method"), STEPS)
@pytest.mark.parametrize("away", [False, True])
def test_a_crash_on_either_side_of_the_commit(post, monkeypatch, tmp_path, owner, method, away):
    inbox = post.bus.record("bob").inbox
    post.bus.connect("ann").send_many("abc", destination_id="*")
    crash_at(post, monkeypatch, owner, method)
    assert len(os.listdir(inbox)) == 3
    if away:
        inbox.rename(tmp_path / "away")
        post.drain()
        (tmp_path / "away").rename(inbox)
    post.drain()
    post.until(lambda: len(post.mail("bob")) >= 3 and not list(post.bus.home.deferred.glob("*/*")))
    assert post.messages("bob") == post.messages("cat") == list("abc")
    assert len(os.listdir(inbox)) == 3


@pytest.mark.parametrize(("owner", "method"), STEPS[:2])
def test_a_crash_while_deferred_mail_is_forwarded(post, monkeypatch, tmp_path, owner, method):
    inbox = post.bus.record("bob").inbox
    inbox.rename(tmp_path / "away")
    post.bus.connect("ann").send_many("abc", destination_id="bob")
    post.drain()
    (tmp_path / "away").rename(inbox)
    crash_at(post, monkeypatch, owner, method)
    post.until(lambda: not os.listdir(post.bus.home.deferred / "bob"))
    assert post.messages("bob") == list("abc")
    assert len(os.listdir(inbox)) == 3


def test_a_torn_commit_is_no_commit(post, monkeypatch):
    post.bus.connect("ann").send_many("abc", destination_id="bob", thread="t")
    crash_at(post, monkeypatch, Stage, "publish")
    (segment,) = post.bus.home.journal.iterdir()
    os.truncate(segment, segment.stat().st_size - 9)
    post.drain()
    assert post.messages("bob") == list("abc")
    assert len(post.records()) == 3
