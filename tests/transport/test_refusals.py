"""What must not be delivered becomes a dead letter with a reason, and its sender is told."""

import json
import os
import time

import pytest

from tests.transport.post import document


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda packet: packet.update(document("guess", "ann", "bob")), "does not match"),
        (lambda packet: packet["body"].update(message="altered"), "does not match"),
        (lambda packet: packet["header"].update(destination_id="cat"), "does not match"),
        (lambda packet: packet.pop("signature"), "not signed"),
        (lambda packet: packet.update(signature={"verified": True}), "not signed"),
        (lambda packet: packet["signature"].update(algorithm="none"), "algorithm"),
        (lambda packet: packet.pop("header"), "header"),
    ],
)
def test_a_packet_that_does_not_verify_is_refused(post, spoil, reason):
    packet = post.packet("ann", "bob")
    spoil(packet)
    post.drop("ann", packet)
    assert reason in post.refusal("ann")
    post.replay()
    post.drain()
    assert len(post.letters()) == 1
    assert not post.mail("bob") + post.mail("cat")


def test_a_good_packet_in_the_wrong_outbox_is_refused_and_its_id_stays_free(post):
    packet = post.packet("ann", "bob")
    post.drop("cat", packet)
    assert "outbox of cat" in post.refusal("cat")
    assert not post.mail("ann") + post.mail("bob")
    post.drop("ann", packet)
    post.drain()
    assert post.messages("bob") == ["hello"]


def test_a_misspelt_priority_stops_nothing_else(post):
    post.drop("ann", post.packet("ann", "bob", priority="hihg", packet_id="p1"))
    post.drop("ann", post.packet("ann", "bob", "next"))
    assert "hihg" in post.refusal("ann")
    assert post.mail("ann")[0]["header"]["correlation_id"] == "p1"
    assert post.messages("bob") == ["next"]


@pytest.mark.parametrize("to", ["../bob", "", "\ud800\x1b[2J", "x" * 5000], ids=range(4))
def test_a_destination_is_only_text(post, to):
    post.drop("ann", post.packet("ann", to, packet_id="../\udfff\0"))
    reason = post.refusal("ann")
    assert "no agent named" in reason
    assert reason.isprintable()


def test_a_replayed_dead_letter_is_delivered(post):
    post.drop("ann", post.packet("ann", "bobb"))
    assert "did you mean 'bob'" in post.refusal("ann")
    post.bus.record("bobb")
    post.replay()
    post.drain()
    assert post.messages("bobb") == ["hello"]
    assert not os.listdir(post.bus.record("ann").dead_letters)


@pytest.mark.parametrize("schema", ["cns/bounce/v1", "cns/receipt/v1"])
def test_a_notice_causes_no_reply(post, schema):
    for to in ("nobody", "transport"):
        post.drop("ann", post.packet("ann", to, body={"schema": schema}))
    post.drain()
    assert len(post.letters()) == 1
    assert not post.mail("ann")


def test_the_sender_is_told_once_while_its_dead_letters_are_out_of_reach(post):
    folder = post.bus.record("ann").dead_letters
    folder.rmdir()
    folder.touch()
    post.drop("ann", b"[]")
    post.until(lambda: post.mail("ann"))
    post.stop()
    folder.unlink()
    assert "JSON object" in post.refusal("ann")


@pytest.mark.parametrize("kind", ["link", "dangling", "fifo", "directory"])
def test_only_regular_files_are_read(post, tmp_path, kind):
    target = tmp_path / "target"
    target.write_text(json.dumps(post.packet("ann", "bob", "linked")))
    path = post.bus.record("ann").outbox / "odd.uscp.json"
    makers = {
        "link": lambda: path.symlink_to(target),
        "dangling": lambda: path.symlink_to(tmp_path / "nothing"),
        "fifo": lambda: os.mkfifo(path),
        "directory": path.mkdir,
    }
    makers[kind]()
    post.drop("ann", post.packet("ann", "bob"))
    assert "regular files" in post.refusal("ann")
    assert post.messages("bob") == ["hello"]
    assert target.exists()


def test_a_half_written_file_is_given_time(post):
    data = json.dumps(post.packet("ann", "bob")).encode()
    path = post.drop("ann", data[:50])
    post.step()
    path.write_bytes(data)
    post.drain()
    assert (post.messages("bob"), post.letters()) == (["hello"], [])


def test_a_stray_file_is_set_aside_after_two_seconds_but_not_a_temporary_one(post):
    began = time.monotonic()
    kept = [post.drop("ann", b"x", name) for name in (".hidden", "draft.tmp")]
    post.drop("ann", b"remember the milk", "notes \udcff.txt")
    post.until(post.letters)
    assert time.monotonic() - began >= 2
    assert all(path.exists() for path in kept)
    assert "notes" in post.messages("ann")[0]
