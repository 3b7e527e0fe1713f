"""cns import."""

import os

import pytest

from tests.support import PATIENCE


@pytest.fixture
def archive(tmp_path):
    folder = tmp_path / "archive"
    (folder / "deeper").mkdir(parents=True)
    (folder / "a.json").write_text(
        '{"source": "lookout", "to": "pilot", "ts": 1700000000, "text": "land ho"}'
    )
    (folder / "deeper" / "b.md").write_text("From: cook\n\nSoup is ready.\n", encoding="utf-16")
    (folder / ".hidden").write_text("skipped")
    (folder / "half.tmp").write_text("skipped")
    return folder


def test_each_file_becomes_one_unverified_packet(routing, archive):
    sent = routing.lines("import", archive, "--to", "human")
    assert [line["sender"] for line in sent] == ["lookout", "cook"]
    packets = routing.lines("inbox")
    assert [packet["header"]["packet_id"] for packet in packets] == [line["id"] for line in sent]
    body = packets[0]["body"]
    assert (body["schema"], body["message"]) == ("cns/loose/v1", "land ho")
    assert (body["data"]["recipient"], body["data"]["time"]) == ("pilot", "2023-11-14T22:13:20+00:00")
    assert body["data"]["original"]["source"] == "lookout"
    assert routing.cns("inbox").stdout.count("(unverified, via human)") == 2
    assert (archive / "a.json").exists()


def test_what_cannot_be_read_is_named_and_the_rest_goes_on(routing, archive):
    (archive / "0-broken.json").write_text('{\n  "from": "cook",\n  "text" "oops"\n}')
    (archive / "empty\x1b[2J").touch()
    os.mkfifo(archive / "pipe")
    (archive / "link").symlink_to(archive / "deeper")
    done = routing.cns("import", archive, archive / "absent", "--to", "human", code=1)
    for expected in (
        "0-broken.json: not valid JSON at line 3, column 10",
        "empty\\x1b[2J: the file is empty",
        "pipe: it is not a regular file",
        "link: it is not a regular file",
        "absent: No such file",
        "5 files could not be read",
    ):
        assert expected in done.stderr
    assert "Sent 2 files" in done.stdout
    assert len(routing.lines("inbox")) == 2


def test_importing_again_delivers_only_what_changed(routing, archive):
    routing.cns("import", archive)
    (archive / "deeper" / "b.md").write_text("Soup is cold.")
    routing.cns("import", archive)
    ledger = routing.connect("ledger")
    assert [ledger.receive(PATIENCE).body.message[-5:] for _ in range(3)] == ["nd ho", "eady.", "cold."]
    assert ledger.receive() is None


def test_more_files_than_one_batch_all_arrive(routing, tmp_path):
    (tmp_path / "many").mkdir()
    for number in range(450):
        (tmp_path / "many" / f"{number:03}.txt").write_text(f"note {number}")
    assert len(routing.lines("import", tmp_path / "many", "--to", "human")) == 450
    human = routing.connect("human")
    assert [human.receive(PATIENCE).body.message for _ in range(450)] == [f"note {n}" for n in range(450)]
