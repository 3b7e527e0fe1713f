"""The services start on a copy of each home in tests/data/homes, and all that it held is there."""

import json
import tarfile
from collections import Counter

import pytest

from cns_bridge import current_job
from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.journal import Follower
from cns_bridge.bus.journal.budget import Account
from cns_bridge.bus.peers import Peers
from cns_bridge.runtime.roster import SERVICE_CLASSES
from tests.support import PATIENCE, ROOT, Bus, until

HOMES = ROOT / "tests/data/homes"
ARCHIVES = sorted(HOMES.glob("*.tar.gz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.gz"))
def opened(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(request.param) as tar:
        tar.extractall(folder, filter="tar")
    expected = json.loads((folder / "expected.json").read_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CNS_HOST", expected["host"])  # only its own host may return a dead reader's claim
        with Bus(folder / "home") as bus:
            yield bus.start(*SERVICE_CLASSES), expected


def test_the_archives_hold_mail_in_every_state():
    assert ARCHIVES
    for archive in ARCHIVES:
        with tarfile.open(archive) as tar:
            names = [member.name for member in tar if member.isfile()]
        for part in ("/inbox/", "/outbox/", ".claim", "/cns_dead_letter/", "/deferred/"):
            assert any(part in name for name in names), part


@pytest.mark.parametrize("release", ["1.0.0", "1.1.0"])
def test_what_was_stored_before_readings_had_a_budget_outlasts_it(release, tmp_path):
    with tarfile.open(HOMES / f"{release}.tar.gz") as tar:
        tar.extractall(tmp_path, filter="tar")
    with Bus(tmp_path / "home") as bus:
        held, nodes = records_of(bus), bus.lines("ledger", "export")
        bus.configure("[ledger]\nmax_readings_bytes = 1")
        ann = bus.start("transport", "ledger").connect("ann")
        for number in range(10):
            ann.publish("engine.log", "deep " * 8000, packet_id=f"new-{number}")
            ann.ask("transport", timeout=PATIENCE)  # a segment closes only between batches
        until(lambda: Account.read(bus.home).dropped_to and "new-0" not in str(records_of(bus)), every=0.2)
        assert records_of(bus)[: len(held)] == held
        assert bus.lines("ledger", "export")[: len(nodes)] == nodes
        assert bus.json("ledger", "verify")["dropped"]


def records_of(bus):
    return [record for batch in Follower(bus.home).read() for record in batch.records]


def test_keys_and_settings(opened):
    bus, expected = opened
    assert {name: bus.secret(name) for name in expected["secrets"]} == expected["secrets"]
    assert bus.home.settings.limits.max_reply_depth == 77
    ann = bus.connect("ann")
    assert ann.ask("upper", "again", timeout=PATIENCE).body.message == "AGAIN"
    assert ann.ask("hermes", "ping", timeout=PATIENCE).body.message == "pong"


def test_waiting_claimed_deferred_and_dead_mail(opened):
    bus, expected = opened
    for name, ids in expected["mail"].items():
        agent = bus.connect(name)
        packets = [agent.receive(PATIENCE) for _ in ids]
        assert [packet.header.packet_id for packet in packets] == ids
        assert all(packet.signature.verified for packet in packets)
        assert agent.receive() is None
        if name == "bob":
            assert (packets[0].body.message, packets[0].body.data) == ("first ⚓", {"depth": 12.5})
    flood = {line["id"] for line in bus.lines("dead", "list") if line["from"] == "gus"}
    assert flood == set(expected.get("flood", ()))
    (found,) = [one for one in dead_letters(bus.home) if "nobody" not in one.letter.reason]
    assert "the winch jammed" in found.letter.reason
    bus.cns("dead", "replay", "--all")
    assert bus.connect("bob").receive(PATIENCE).header.packet_id == expected["dead"]


def test_the_journal_is_intact_and_still_knows_what_was_routed(opened):
    bus, expected = opened
    macs = [batch.end.mac.hex() for batch in Follower(bus.home).read()]
    assert macs[: len(expected["journal"])] == expected["journal"]
    (old,) = expected["mail"]["cleo"]
    bus.connect("ann").send(message="held by a reader that died", destination_id="cleo", packet_id=old)

    def events():
        records = (record for batch in Follower(bus.home).read() for record in batch.records)
        return Counter(record["event"] for record in records if record["id"] == old)

    until(lambda: events().total() == 2)
    assert events() == {"routed": 1, "repeated": 1}
    assert "intact" in bus.cns("ledger", "verify").stdout


def test_reflexes(opened):
    ann = opened[0].connect("ann")
    assert ann.sense("anyone aboard?", timeout=PATIENCE).body.message == "aye, all hands"
    fired = ann.sense("all stop", timeout=PATIENCE).body.data
    assert (fired["reflex"], fired["fulfillment_status"]) == ("halt", "Success")


def test_the_open_question_can_still_be_answered(opened):
    bus, expected = opened
    human = bus.connect("human")
    question = human.receive(PATIENCE)
    assert question.body.message == "shall we sail at dawn?"
    (listed,) = bus.lines("questions")
    assert (listed["id"], listed["asker"], listed["in_inbox"]) == (question.id, "ann", False)
    assert [one["id"] for one in bus.connect("ann").questions(timeout=PATIENCE)] == [question.id]
    human.reply(question, "at noon")
    answer = bus.connect("ann").receive(PATIENCE)
    assert (answer.header.correlation_id, answer.body.message) == (expected["question"], "at noon")


def test_topics_delayed_mail_slots_pools_and_peers(opened):
    bus, expected = opened
    if "delayed" not in expected:
        assert bus.lines("later", "list") == bus.lines("link", "list") == []
        return
    eli = bus.connect("eli")
    assert eli.subscriptions() == {"boat.*": True}
    assert eli.receive(PATIENCE).data == eli.last("boat.depth").data == {"metres": 4}
    assert expected["delayed"] in bus.cns("later", "list", "--json").stdout
    assert bus.json("reflex", "match", "reef the genoa to 40")["slots"] == {"sail": "jib", "share": 40}
    assert "anyone overboard?" in bus.cns("reflex", "export").stdout
    task = bus.connect("crew").receive(PATIENCE)
    assert (task.id, task.thread, task.attachments[0].content) == (expected["task"], "chores", b"fore")
    assert "fay" in bus.cns("pool", "list").stdout
    (link,) = bus.lines("link", "list")
    assert (link["name"], link["exports"], link["backlog"]) == ("shore", ["ann"], 1)
    assert Peers(bus.home).key("shore").secret() == expected["link_key"]


def test_compressed_readings_triggers_jobs_and_undo(opened):
    bus, expected = opened
    if "job" not in expected:
        assert bus.lines("jobs") == []
        return
    assert "oil oil" in bus.cns("trace", expected["reading"]).stdout
    assert bus.json("triggers", "shallow")["last_fire"]
    navigator = bus.connect("navigator")
    navigator.serve(lambda packet: str(current_job().step("bearing", pytest.fail, "270")), timeout=1)
    assert bus.connect("ann").job(expected["job"]).result(PATIENCE).text == "270"
    bus.cns("reflex", "undo")
    assert bus.json("reflex", "match", "ring the bell")["reflex"] == "bell"


def test_memories(opened):
    bus, expected = opened
    recalled = bus.connect("ann").recall(timeout=PATIENCE)
    assert [text for text in expected["memories"] if text not in recalled] == []


def test_the_ledger(opened):
    bus, expected = opened
    held = [json.loads(line)["id"] for line in bus.cns("ledger", "export").stdout.splitlines()]
    assert held[: len(expected["ledger"])] == expected["ledger"]
    human = bus.connect("human")
    assert expected["question"] in json.dumps(human.trace(expected["decision"], timeout=PATIENCE))
    assert '"fired"' in json.dumps(human.trace(expected["fired"], timeout=PATIENCE))
