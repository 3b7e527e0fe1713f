import pytest

from cns_bridge import BounceError
from tests.support import until


def test_decisions_join_the_story_and_refusals_come_back(bus, tmp_path):
    bus.start("transport", "ledger")
    ann, bob = bus.connect("ann"), bus.connect("bob")
    order = bob.send(message="steer north", destination_id="ann")
    assert ann.receive(60)
    plan = ann.record("plan", "go round the rocks", caused_by=order, confidence=0.8, wait=60)
    for _ in range(2):
        ann.record("turn", "ten degrees", parent_id=plan, node_id="turn-1", wait=60)
    with pytest.raises(BounceError, match="already used"):
        bob.record("turn", "twenty degrees", node_id="turn-1", wait=60)
    with pytest.raises(BounceError, match="confidence"):
        bob.record("turn", confidence=7, wait=60)
    ann.record_edge("turn-1", order)
    assert "cycle" in ann.receive(60).body.message
    story = ann.trace("turn-1")
    assert [node["summary"] for node in story["nodes"]] == [
        "steer north",
        "go round the rocks",
        "ten degrees",
    ]
    with pytest.raises(BounceError, match="no id"):
        ann.trace("nothing")

    assert "└─ caused" in ann.ask("ledger", "turn-1").body.message
    assert len(bus.lines("ledger", "search", "go round the rocks")) == 1

    bus.cns("ledger", "rebuild")
    assert ann.trace("turn-1") == story

    (note := tmp_path / "watch.md").write_text("From: lookout\n\nAll quiet on the night watch.\n")
    bus.cns("import", note)
    assert "(unverified)" in bus.cns("ledger", "search", "night watch").stdout
    until(lambda: bus.metric("ledger", "cns_ledger_lag_batches") == 0)
    assert bus.metric("ledger", "cns_ledger_index_bytes") > 0
    assert ann.ask("ledger", schema="cns/state/v1").body.data["journal_bytes"] > 0


def test_it_resumes_after_a_kill_and_a_prune_with_no_gap_and_no_repeat(bus):
    bus.start("transport", "ledger")
    ann = bus.connect("ann")
    old = ann.ask("transport")
    assert bus.json("ledger", "prune", "--before", "now")["packets"] == 2
    sent = ann.send_many(["one"] * 300, destination_id="human")
    bus.kill("ledger")
    sent += ann.send_many(["two"] * 300, destination_id="human")
    bus.start("ledger")
    until(lambda: not list(bus.record("ann").outbox.glob("*.json")))
    assert ann.trace(sent[-1])["nodes"][0]["state"] == "waiting"
    exported = [node["id"] for node in bus.lines("ledger", "export") if node["to"] == "human"]
    assert exported == [packet.header.packet_id for packet in sent]
    with pytest.raises(BounceError, match="no id"):
        ann.trace(old)


def test_an_agent_cannot_trace_its_way_to_the_mail_or_the_memory_of_another(bus):
    bus.start("transport", "ledger", "guardian")
    ann, eve = bus.connect("ann"), bus.connect("eve")
    ann.remember("The safe opens with left, left, right.")
    assert "left, left" in ann.recall()
    sent = ann.send(message="between us", destination_id="human").header.packet_id
    assert ann.trace(sent[:8])["nodes"][0]["summary"] == "between us"
    with pytest.raises(BounceError, match="whole id"):
        eve.trace(sent[:8])
    assert bus.lines("dead", "list") == []
    assert eve.trace(sent)["nodes"][0]["id"] == sent
    exported = bus.cns("ledger", "export").stdout
    assert "(memory)" in exported and "left, left" not in exported
