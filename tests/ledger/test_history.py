import json
import time

import pytest

from cns_bridge.ledger import drawing, tracing
from cns_bridge.ledger.index import Index


def test_links_become_typed_edges_and_one_trace_shows_them_all(history):
    sense = history.send("ann", "bob", intent="sense")
    fired = history.send("bob", "cat", data={"caused_by": [sense]}, schema="cns/reflex/v1")
    asked = history.send("bob", "cat", data={"caused_by": [sense, 7, None]}, schema="cns/question/v1")
    answer = history.send("cat", "ann", data={"caused_by": [asked]}, correlation_id=sense)
    assert history.edges(answer) == {
        (sense, fired, "fired"),
        (sense, asked, "escalated_to"),
        (asked, answer, "caused"),
        (sense, answer, "answered"),
    }
    assert [node["id"] for node in history.trace(answer[:8])["nodes"]] == [sense, fired, asked, answer]


@pytest.mark.parametrize("indexed_between", [False, True])
def test_a_child_may_come_first_and_a_cycle_is_noted(history, indexed_between):
    history.send("ann", "bob", packet_id="child", correlation_id="parent")
    if indexed_between:
        assert history.node("parent")["record"] == "absent"
    history.send("bob", "ann", packet_id="parent", data={"caused_by": ["child", "parent"]})
    assert history.edges("child") == {("parent", "child", "answered")}
    assert "cycle" in history.node("parent")["note"]


def test_a_second_packet_under_a_used_id_is_kept_apart_with_its_answer(history):
    history.send("ann", "cat", "first", packet_id="1")
    history.send("bob", "cat", "second", packet_id="1")
    answer = history.send("cat", "bob", correlation_id="1")
    assert history.node("1")["summary"] == "first"
    assert history.trace("1")["same_id"] == history.search("second") == ["1@bob"]
    assert history.edges(answer) == {("1@bob", answer, "answered")}


def test_a_trace_says_where_the_packet_is(history):
    packet = history.send("ann", "bob")
    bob = history.bus.connect("bob")
    assert history.node(packet)["state"] == "waiting"
    with pytest.raises(RuntimeError), bob.claim(10):
        assert history.node(packet)["state"] == "being handled"
        raise RuntimeError("jammed")
    history.drain()
    assert history.node(packet)["state"] == "dead"
    history.bus.cns("dead", "replay", packet)
    history.drain()
    assert history.node(packet)["state"] == "waiting"
    assert bob.receive(10)
    assert history.node(packet)["state"] == "handled"
    assert [node["kind"] for node in history.trace(packet)["nodes"]] == ["query", "bounce", "replay"]


def test_a_refusal_is_on_record(history):
    packet = history.send("ann", "nobody")
    assert history.node(packet)["state"] == "dead"
    (refusal,) = history.search("nobody", intent="refused")
    assert (packet, refusal, "refused") in history.edges(packet)


def test_a_trace_is_bounded_and_ids_must_be_clear(history):
    for number in range(6):
        history.send(
            "ann", "bob", packet_id=f"n{number}", correlation_id=f"n{number - 1}" if number else None
        )
    cut = history.trace("n5", limit=3)
    assert ([node["id"] for node in cut["nodes"]], cut["truncated"]) == (["n3", "n4", "n5"], True)
    assert not history.trace("n5", limit=6)["truncated"]
    for prefix, complaint in (("n", "ambiguous"), ("%", "no id"), ("", "no id")):
        with pytest.raises(tracing.UnknownId, match=complaint):
            history.trace(prefix)


def test_search_text_is_only_text(history):
    plain = history.send("ann", "bob", "Rocks AND shoals near the café", {"port": "Tromsø\nharbour"})
    moment = time.time()
    odd = history.send(
        "bob", "cat", 'say "x*" OR \0 \ud800 前方有礁石 🚢', intent="alert", packet_id="odd\0\ud800"
    )
    (odd,) = history.search(intent="alert")
    for text in ("ROCKS cafe", "and", "NEAR(shoals", "tromsø harbour", "rocks' --"):
        assert history.search(text) == [plain], text
    for text in ('"x*', "OR", "礁石", "🚢", "*"):
        assert history.search(text) == [odd], text
    assert history.search("rocks OR say") == history.search("roc*") == history.search("message:rocks") == []
    assert history.search(agent="cat") == history.search(since=moment) == [odd]
    assert history.search(agent="bob", until=moment) == [plain]


def test_labels_cannot_leave_their_quotes(history):
    story = history.trace(history.send("ann", "bob", 'x"] --> <b>\\"\x1b[2J\n%%', packet_id='"; y'))
    mermaid, dot = (list(drawing.FORMATS[style](story)) for style in ("mermaid", "dot"))
    assert mermaid[1].count('"') == 2 and "<b>" not in mermaid[1] and "%%" not in mermaid[1]
    assert dot[2].replace("\\\\", "").replace('\\"', "").count('"') == 2
    assert "\x1b" not in "".join((*mermaid, *dot, *drawing.tree(story)))


@pytest.mark.parametrize("damage", [b"", b"not a database" * 500, None])
def test_a_lost_or_damaged_index_is_rebuilt_the_same(history, damage):
    first = history.send("ann", "bob")
    history.export()
    history.send("bob", "ann", correlation_id=first)
    before, path = history.export(), Index(history.bus.home).path
    path.unlink() if damage is None else path.write_bytes(damage)
    assert history.export() == before


def test_commands_work_with_the_services_down(history):
    bus = history.bus
    first = history.send("ann", "bob", "rocks ahead")
    reply = history.send("bob", "ann", "turning", correlation_id=first)
    done = bus.cns("trace", reply[:8])
    assert "behind" in done.stderr
    assert "rocks ahead" in done.stdout and "└─ answered +" in done.stdout and "[waiting]" in done.stdout
    path = Index(bus.home).path
    path.write_bytes(path.read_bytes()[:8192].ljust(path.stat().st_size, b"\xff"))
    assert [node["id"] for node in bus.lines("ledger", "search", "rocks", "--since", "1h")] == [first]
    lines = [json.loads(line) for line in bus.cns("ledger", "export").stdout.splitlines()]
    assert [len(line["edges"]) for line in lines] == [0, 1]
    summary = bus.json("ledger", "summary", lines[1]["time"][:10])
    assert [step["output"] for step in summary["top_chain"]] == ["rocks ahead", "turning"]
    assert "not a time" in bus.cns("ledger", "search", "--since", "soon", code=2).stderr
