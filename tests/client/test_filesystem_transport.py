import sys
from subprocess import PIPE

import pytest

from cns_bridge import FileSystemTransport, Packet, PacketError
from tests.client.mailbox import mail, messages


def test_send_writes_one_file_whose_name_has_none_of_the_senders_text(box):
    packet = mail("hello", origin="../../scout", packet_id="../up")
    path = box.transport().send(packet)
    assert list(box.outbox.iterdir()) == box.transport().list_outbox() == [path]
    assert path.name.endswith(".uscp.json")
    assert "scout" not in path.name
    assert Packet.from_json(path.read_text()) == packet


def test_paths_come_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("CNS_INBOX", str(tmp_path / "i"))
    monkeypatch.setenv("CNS_OUTBOX", str(tmp_path / "o"))
    transport = FileSystemTransport()
    assert (transport.inbox_path, transport.outbox_path) == (tmp_path / "i", tmp_path / "o")
    assert transport.inbox_path.is_dir()


def test_the_default_paths_warn_once(bus, tmp_path):
    code = "from cns_bridge import FileSystemTransport as T; T(); T()"
    errors = bus.spawn(sys.executable, "-c", code, env={"HOME": str(tmp_path)}, stderr=PIPE).communicate()[1]
    assert errors.count(b"no mailbox was given") == 1
    assert sorted(path.name for path in (tmp_path / ".hermes").iterdir()) == ["cns_inbox", "cns_outbox"]


def test_a_missing_inbox_is_empty_until_it_appears(tmp_path):
    transport = FileSystemTransport(tmp_path / "i", tmp_path / "o", create_dirs=False)
    assert (transport.receive(), transport.peek(), transport.list_inbox()) == (None, None, [])
    assert not transport.inbox_path.exists()
    FileSystemTransport(tmp_path / "o", tmp_path / "i").send(mail("late"))
    assert transport.receive().body.message == "late"


def test_origin_selects(box):
    box.put(mail("a1", "a"), mail("b1", "b"), mail("b2", "b"))
    transport = box.transport()
    assert transport.peek("B").body.message == transport.receive(origin_id="b").body.message == "b1"
    assert messages(transport.poll("b")) == ["b2"]
    assert transport.receive("c") is None
    assert messages(transport.poll()) == ["a1"]


def test_peek_shows_what_receive_gives(box):
    box.put(*(mail(name, name) for name in "abc"))
    transport = box.transport()
    for name in "abc":
        assert messages([transport.peek(), transport.peek(), transport.receive()]) == [name] * 3
    assert transport.peek() is None


def test_urgent_mail_overtakes_what_was_peeked(box):
    transport = box.transport()
    box.put(mail("normal"))
    assert transport.peek().body.message == "normal"
    box.put(mail("critical", priority="critical"))
    assert transport.peek().body.message == "critical"
    assert messages(transport.poll()) == ["critical", "normal"]


def test_a_file_of_any_name_is_seen_at_once_even_if_the_name_is_reused(box):
    transport = box.transport()
    for number in range(20):
        (box.inbox / "my note.uscp.json").write_text(mail(str(number)).to_json(indent=2))
        assert transport.receive().body.message == str(number)
    assert box.files() == []


def test_corrupt_files_are_passed_over_and_left(box):
    for name, text in {"a": "{", "b": "[]", "c": mail().to_json().replace("normal", "urgnet")}.items():
        (box.inbox / f"{name}.uscp.json").write_text(text)
    box.put(mail("good"))
    assert messages(box.transport().poll()) == ["good"]
    assert len(box.transport().list_inbox()) == 3


def test_leaving_a_poll_early_keeps_the_packet_in_hand_and_the_rest(box):
    box.put(mail("1"), mail("2"))
    for _ in box.transport().poll():
        break
    assert messages(box.transport().poll()) == ["1", "2"]


def test_one_invalid_packet_stops_a_whole_batch(box):
    bad = mail()
    bad.body.data["x"] = float("nan")
    with pytest.raises(PacketError):
        box.transport().send_many([mail(), bad])
    assert list(box.outbox.iterdir()) == []
