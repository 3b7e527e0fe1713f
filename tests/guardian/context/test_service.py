from pathlib import Path

import pytest

from cns_bridge import CnsError
from cns_bridge.cli.running.demo import observing
from cns_bridge.cli.running.demo.stage import Stage
from tests.support import until

RULE = "Never touch the production database."
TALK = [{"role": "user", "content": f"{RULE} The password is swordfish-42."}]


@pytest.fixture
def guarded(bus):
    return bus.start("transport", "guardian")


def texts(agent):
    return [item["text"] for item in agent.recall().items]


def restart(bus):
    bus.kill("guardian")
    bus.start("guardian")


def test_captures_once_a_crossing_even_through_a_kill(guarded):
    scout = guarded.connect("scout")
    scout.report_context(50, 100, TALK)
    assert scout.recall() == ""
    scout.report_context(80, 100)
    alert = scout.receive(30)
    assert alert.header.intent == "alert" and RULE in Path(alert.body.data["path"]).read_text()
    restart(guarded)
    scout.report_context(95, 100, [("user", "No deploys on Fridays.")])
    assert {RULE, "No deploys on Fridays."} <= set(texts(scout))
    assert scout.receive() is None
    scout.report_context(10, 100)
    scout.report_context(TALK, 10)
    assert scout.receive(30).body.data["path"] != alert.body.data["path"]
    assert guarded.metric("guardian", 'cns_captures_total{trigger="threshold"}') == 1
    stored = [*guarded.home.journal.iterdir(), *(guarded.home.state / "guardian").rglob("*.*")]
    assert not [path for path in stored if b"swordfish" in path.read_bytes()]


def test_open_requests_on_both_sides_survive_a_kill(guarded):
    scout, pilot = guarded.connect("scout"), guarded.connect("pilot")
    scout.send(message="Depth?", destination_id="pilot", packet_id='odd "é" id')
    scout.send(message="Heading? token=abc123", destination_id="pilot")
    scout.send("sense", message="Fog.", destination_id="pilot")
    assert texts(scout) == ["You asked pilot: Heading? token=[masked]", "You asked pilot: Depth?"]
    restart(guarded)
    pilot.reply(pilot.receive(30), "12 m")
    (owed,) = pilot.recall().items
    assert owed["text"] == "scout asked you: Heading? token=[masked]"
    scout.forget(owed["id"])
    restart(guarded)
    assert (texts(scout), texts(pilot)) == ([], [owed["text"]])


def test_memory_is_private_but_human_reads_any(guarded):
    note_id = guarded.connect("scout").remember("The cache is behind the rock.", pin=True)
    pilot = guarded.connect("pilot")
    assert pilot.recall() == ""
    for attempt in (lambda: pilot.recall(agent="scout"), lambda: pilot.forget(note_id, agent="scout")):
        with pytest.raises(CnsError, match="only its own"):
            attempt()
    with pytest.raises(CnsError, match="no id starts"):
        pilot.forget(note_id)
    restart(guarded)
    assert guarded.json("recall", "--agent", "scout")["items"][0]["id"] == note_id
    assert "did you mean 'scout'" in guarded.cns("recall", "--agent", "scuot", code=1).stderr


def test_a_forgotten_note_is_not_captured_again(shared_bus):
    scout = shared_bus.having("guardian").newcomer("scout")
    scout.capture_context([("user", RULE)])
    scout.forget(scout.recall().items[0]["id"][:6])
    assert scout.capture_context([("user", RULE)])["notes"] == 0
    scout.remember(RULE)
    assert texts(scout) == [RULE]


def test_everything_is_bounded(bus, tmp_path):
    bus.configure(
        f"[limits]\nmax_packet_bytes = 4096\n"
        f"[guardian]\nmax_notes = 2\nmax_requests = 1\nmax_logs = 1\nfolder = '{tmp_path / 'logs'}'"
    )
    scout = bus.start("transport", "guardian").connect("scout")
    scout.report_context([*TALK, *(f"I chose plan {n} because it is cheap." for n in range(500))], 1000)
    assert scout.receive(30).body.data["notes"] == 2
    scout.send_many(["first?", "second?"], destination_id="human")
    latest = scout.capture_context()
    assert [str(path) for path in (tmp_path / "logs").iterdir()] == [latest["path"]]
    assert texts(scout)[:2] == ["You asked human: second?", RULE]
    scout.remember("one"), scout.remember("two")
    with pytest.raises(CnsError, match="max_notes = 2"):
        scout.remember("three")


def test_a_folder_that_cannot_be_written_costs_no_memory(bus):
    bus.configure('[guardian]\nfolder = "cns.toml/logs"')
    scout = bus.start("transport", "guardian").connect("scout")
    assert scout.capture_context(TALK)["path"] is None
    assert RULE in scout.recall()


def test_a_packet_that_comes_again_changes_nothing(bus):
    scout = bus.start("transport").connect("scout")
    scout.capture_context(TALK, wait=False)
    inbox = bus.record("guardian").inbox
    (path,) = until(lambda: list(inbox.glob("*.uscp.json")))
    content = path.read_bytes()
    bus.start("guardian")
    assert RULE in scout.recall()
    bus.kill("guardian")
    path.write_bytes(content)
    bus.start("guardian")
    assert RULE in scout.recall()
    assert len(list((bus.home.state / "guardian" / "logs").iterdir())) == 1


def test_raw_packets_and_bad_input(guarded):
    scout = guarded.connect("scout")

    def report(**data):
        return scout.ask("guardian", data=data, schema="cns/context/v1").body.data

    for bad in ({}, {"used": -1}, {"used": 1, "limit": "x"}, {"used": 1, "notes": [3]}, {"messages": 3}):
        assert "must be" in report(**bad)["error"]
    assert report(messages=TALK, limit=10)["notes"] == 2
    assert "empty" in guarded.cns("remember", code=1).stderr
    assert "8,000" in guarded.cns("remember", input="x" * 8001, code=1).stderr
    guarded.cns("remember", input="a\x1b[2J\n## Pinned")
    assert "- a\\x1b[2J\n    ## Pinned" in guarded.cns("recall").stdout


def test_commands_say_when_the_guardian_is_not_running(routing):
    for command in (["remember", "x"], ["recall"], ["forget", "abc"]):
        assert "guardian is not running" in routing.cns(*command, code=1).stderr


def test_the_demo_chapter(guarded):
    lines = []
    observing.tour_memory(Stage(guarded.home, lines.append))
    assert "[masked]" in "".join(lines) and "swordfish" not in "".join(lines)
