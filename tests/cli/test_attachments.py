"""Files and threads, from the command line and from Python."""

import os

import pytest

from cns_bridge import Attachment, BusSpace, LimitError, save_attachments
from cns_bridge.cli import render
from cns_bridge.integrations import presenting
from cns_bridge.operating import wording
from tests.support import PATIENCE, until


@pytest.fixture
def desk(shared_bus):
    return shared_bus.newcomer("desk")


def test_files_arrive_whole_and_replace_nothing(shared_bus, desk, tmp_path):
    name, content = desk.agent_id, bytes(range(256)) * 9
    (tmp_path / "chart.png").write_bytes(content)
    (tmp_path / "empty").touch()
    files = ("--attach", tmp_path / "chart.png", "--attach", tmp_path / "empty")
    shared_bus.cns("send", name, "see these", *files, "--as", name)
    until(desk.reader.waiting)
    assert (
        "attachment: chart.png (image/png, 2,304 bytes)"
        in shared_bus.cns("inbox", "--full", "--as", name).stdout
    )
    shared_bus.cns("recv", "--as", name, "--save", tmp_path / "empty" / "below", code=1)
    got = shared_bus.json("recv", "--as", name, "--save", tmp_path)
    assert got["saved"] == [str(tmp_path / "chart-2.png"), str(tmp_path / "empty-2")]
    assert (tmp_path / "chart-2.png").read_bytes() == content


def test_a_name_is_never_a_path(desk, tmp_path):
    expected = {
        "../../up.txt": "up.txt",
        str(tmp_path / "absolute"): "absolute",
        r"C:\Users\x\w.doc": "w.doc",
        "..": "attachment",
        "/": "attachment-2",
        "a\0\n\x1b\ud800\u202e:b": "a______b",
        "海" * 250 + ".txt": "海" * 73 + ".txt",
        "link": "link-2",
    }
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    (folder / "link").symlink_to(tmp_path / "target")
    saved = save_attachments(desk.compose(attachments=[Attachment(name, b"x") for name in expected]), folder)
    assert saved == [folder / name for name in expected.values()]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(saved)


def test_what_no_packet_could_hold_is_refused_unread(shared_bus, desk, tmp_path):
    (huge := tmp_path / "huge").touch()
    os.truncate(huge, 1 << 40)
    for path in (huge, "/dev/zero"):
        assert (
            "max_packet_bytes" in shared_bus.cns("send", desk.agent_id, "x", "--attach", path, code=1).stderr
        )
    with pytest.raises(LimitError, match="no room for 'b'"):
        desk.tell(desk.agent_id, attachments=[Attachment(name, bytes(4 << 20)) for name in "abc"])


def test_attachments_stay_out_of_previews_and_the_mood(desk):
    file = Attachment("mayday we are sinking, send help now", b"secret")
    packet = desk.compose(attachments=[file], thread="fire and flood, all hands, help")
    assert (wording.gist(packet), presenting.text_of(packet)) == ("(1 attachment)", "")
    assert file.to_dict()["base64"] not in render.in_full(packet) + str(presenting.envelope(packet))
    assert BusSpace("deck").packet(packet).prose == ""


def test_a_thread_is_read_apart_and_answered_in(shared_bus, desk):
    name, asker = desk.agent_id, shared_bus.newcomer("asker")
    asker.tell(name, "plain")
    asker.tell(name, "other", thread="other")
    shared_bus.cns("send", name, "mine", "--thread", name, "--as", asker.agent_id)
    until(lambda: len(desk.reader.waiting()) == 3)
    for command in ("inbox", "tail --once", "recv --all"):
        (found,) = shared_bus.lines(*command.split(), "--thread", name, "--as", name)
        assert found["body"]["message"] == "mine"
    shared_bus.cns("reply", found["header"]["packet_id"], "aye", "--as", name)
    assert asker.receive(PATIENCE).thread == name
    assert [packet.text for packet in desk.poll()] == ["plain", "other"]
