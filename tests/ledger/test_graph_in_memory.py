import dataclasses
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.log_graph import ConsequenceEdge, DecisionNode, LedgerGraph
from cns_bridge.personal_log import PersonalLog
from cns_bridge.protocol.packet import Body, Header, Packet


def graph_of(*ids):
    graph = LedgerGraph()
    for node_id in ids:
        graph.add_node(DecisionNode(id=node_id, summary=node_id))
    return graph


@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.sampled_from("abcdefg")), max_size=40))
def test_an_edge_is_refused_exactly_when_it_would_close_a_cycle(pairs):
    graph, kept = graph_of(*"abcdefg"), []
    for source, target in pairs:
        oracle = TopologicalSorter()
        for cause, effect in (*kept, (source, target)):
            oracle.add(effect, cause)
        try:
            oracle.prepare()
        except CycleError:
            with pytest.raises(ValueError, match="cycle"):
                graph.add_consequence(ConsequenceEdge(source, target))
        else:
            graph.add_consequence(ConsequenceEdge(source, target))
            kept.append((source, target))

    def depth(node):
        return max((depth(cause) + 1 for cause, effect in set(kept) if effect == node), default=0)

    assert graph.stats()["avg_depth"] == sum(map(depth, "abcdefg")) / 7
    assert LedgerGraph.from_json(graph.to_json()).to_dict() == graph.to_dict()


def test_a_node_never_changes():
    graph = graph_of("a")
    graph.add_decision(graph.nodes["a"])
    with pytest.raises(ValueError, match="already used"):
        graph.add_decision(DecisionNode(id="a", summary="other"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        graph.nodes["a"].summary = "other"
    assert (len(graph), graph.nodes["a"].summary) == (1, "a")


def test_a_child_may_come_before_its_parent_but_cannot_become_its_ancestor():
    graph = LedgerGraph()
    graph.add_decision(DecisionNode(id="child", parent_id="parent"))
    assert graph.trace("child") == ["child"]
    with pytest.raises(ValueError, match="cycle"):
        graph.add_decision(DecisionNode(id="parent", parent_id="child"))
    graph.add_decision(DecisionNode(id="parent"))
    assert graph.trace("child") == ["child", "parent"]
    assert (graph.ancestors("child"), graph.descendants("parent")) == (["parent"], ["child"])


def test_unknown_ids_and_bad_fields_are_named():
    graph = graph_of("a")
    for walk in (graph.trace, graph.ancestors, graph.descendants):
        with pytest.raises(KeyError, match="Unknown node"):
            walk("b")
    with pytest.raises(ValueError, match="Unknown target_node"):
        graph.add_consequence(ConsequenceEdge("a", "b"))
    with pytest.raises(ValueError, match="confidence"):
        DecisionNode(confidence=float("nan"))


def test_packets_bring_typed_edges():
    graph = graph_of("x")
    graph.record(Packet(Header("bob", "r", correlation_id="q"), Body({"caused_by": ["x"]})))
    graph.record(Packet(Header("ann", "q")))
    assert {(edge.source_node, edge.edge_type) for edge in graph.edges.values()} == {
        ("q", "answered"),
        ("x", "caused"),
    }
    assert graph.trace("r") == ["r", "q"]


def test_long_chains_and_ladders_of_diamonds_are_walked():
    log = PersonalLog()
    top = log.append("start").id
    for _ in range(1500):
        left, right = (log.record("ann", "step", parent_id=top).id for _ in "lr")
        top = log.record("ann", "join", parent_id=left).id
        log.link(right, top)
    assert len(log.decision_trail(top)) == len(log.daily_summary()["top_chain"]) == 3001
    assert len(log.graph.ancestors(top)) == 4500
    assert log.graph.stats()["orphan_rate"] == 1 / 4501


def test_a_log_in_words():
    log = PersonalLog()
    first = log.record("ann", "query", input="abc", confidence=0.5)
    second = log.record("bob", "escalation", output="ask the captain", parent_id=first.node_id)
    assert (first.input_hash, first.output_hash) == ("ba7816bf8f01", "")
    assert [step["agent"] for step in log.decision_trail_readable(second.node_id)] == ["bob", "ann"]
    summary = log.daily_summary(first.day)
    assert (summary["avg_confidence"], summary["escalations"], summary["by_agent"]) == (
        0.75,
        1,
        {"ann": 1, "bob": 1},
    )
    assert summary["top_chain"][-1] == {"agent": "bob", "type": "escalation", "output": "ask the captain"}
    assert log.daily_summary("2001-01-01")["total_decisions"] == 0
    assert log.filter_by_agent("ann") == log.filter_by_type("query") == [first]


def test_a_log_survives_a_torn_line_and_keeps_no_refused_one(tmp_path):
    path = tmp_path / "log.jsonl"
    first = PersonalLog(path=path).append("one")
    path.write_bytes(path.read_bytes() + b'{"version": 1, "node": {"agent_')
    log = PersonalLog(path=path)
    second = log.record("ann", "step", parent_id=first.id)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="cycle"):
        log.link(second.id, first.id)
    assert path.read_bytes() == before
    assert PersonalLog(path=path).decision_trail(second.id) == [second.id, first.id]


def test_two_processes_write_one_log(tmp_path):
    path = tmp_path / "log.jsonl"
    watcher = PersonalLog(path=path)
    code = """
import sys
from cns_bridge.personal_log import PersonalLog
log = PersonalLog(path=sys.argv[1])
for _ in range(40):
    log.append("x" * 20_000)
"""
    writers = [subprocess.Popen([sys.executable, "-c", code, path]) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(watcher) == len(path.read_bytes().splitlines()) == 80
