"""One agent's or one person's decisions, in words, on top of a LedgerGraph. It needs no bus."""

import datetime as dt
import json
import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import fmean
from typing import Any

from cns_bridge.ledger.nodes import ConsequenceEdge, DecisionNode, text_hash
from cns_bridge.log_graph import LedgerGraph
from cns_bridge.personal_log.logfile import LogFile
from cns_bridge.timing.moments import to_datetime


class PersonalLog:
    """With `path`, each entry is on disk when its call returns, and other writers' entries are seen."""

    def __init__(self, graph: LedgerGraph | None = None, path: str | os.PathLike[str] | None = None) -> None:
        self._graph = LedgerGraph() if graph is None else graph
        self.path = None if path is None else Path(path).expanduser().absolute()
        self._file = self.path and LogFile(self.path, self._graph)
        self._lock = threading.RLock()
        if self._file:
            self._file.refresh()

    @property
    def graph(self) -> LedgerGraph:
        """What is added to the graph directly is not written to the file."""
        with self._current() as graph:
            return graph

    def append(self, text: str) -> DecisionNode:
        """Records a note."""
        return self.record("personal", "note", output=text)

    def record(
        self,
        agent_id: str,
        decision_type: str,
        *,
        input: str = "",
        output: str = "",
        confidence: float = 1.0,
        parent_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> DecisionNode:
        if not (isinstance(input, str) and isinstance(output, str)):
            raise ValueError("input and output must be text")
        node = DecisionNode(
            agent_id,
            decision_type,
            text_hash(input),
            text_hash(output),
            parent_id=parent_id,
            confidence=confidence,
            metadata={**(metadata or {}), "input": input, "output": output},
        )
        with self._lock, self._file.appending(node) if self._file else nullcontext():
            return self._graph.add_decision(node)

    def link(
        self, source_id: str, target_id: str, edge_type: str = "caused", weight: float = 1.0
    ) -> ConsequenceEdge:
        edge = ConsequenceEdge(source_id, target_id, edge_type, weight=weight)
        with self._lock, self._file.appending(edge) if self._file else nullcontext():
            return self._graph.add_consequence(edge)

    def decision_trail(self, node_id: str) -> list[str]:
        """The ids from this outcome back to its root."""
        with self._current() as graph:
            return graph.trace(node_id)

    def decision_trail_readable(self, node_id: str) -> list[dict[str, Any]]:
        with self._current() as graph:
            return [
                {
                    "node_id": node.node_id,
                    **_in_brief(node),
                    "input": node.metadata.get("input", ""),
                    "confidence": node.confidence,
                    "timestamp": node.timestamp,
                }
                for node in map(graph.nodes.__getitem__, graph.trace(node_id))
            ]

    def daily_summary(self, date: dt.date | str | None = None) -> dict[str, Any]:
        """Of one day in UTC, by default today. `top_chain` is its longest chain, from cause to outcome."""
        date = date or dt.datetime.now(dt.UTC)
        if isinstance(date, str | dt.datetime):
            date = to_datetime(date).astimezone(dt.UTC).date()
        day = date.isoformat()
        with self._current() as graph:
            nodes = {node.node_id: node for node in graph.nodes.values() if node.day == day}
            chain = graph.longest_chain(nodes)
        by_type = Counter(node.decision_type for node in nodes.values())
        return {
            "date": day,
            "total_decisions": len(nodes),
            "by_agent": dict(Counter(node.agent_id for node in nodes.values())),
            "by_type": dict(by_type),
            "avg_confidence": round(fmean(node.confidence for node in nodes.values()), 6) if nodes else 0.0,
            "escalations": sum(count for kind, count in by_type.items() if "escalat" in kind.lower()),
            "top_chain": [_in_brief(nodes[node_id]) for node_id in chain],
        }

    def filter_by_agent(self, agent_id: str) -> list[DecisionNode]:
        with self._current() as graph:
            return [node for node in graph.nodes.values() if node.agent_id == agent_id]

    def filter_by_type(self, decision_type: str) -> list[DecisionNode]:
        with self._current() as graph:
            return [node for node in graph.nodes.values() if node.decision_type == decision_type]

    def get_node(self, node_id: str) -> DecisionNode | None:
        return self.graph.nodes.get(node_id)

    def to_dict(self) -> dict[str, Any]:
        with self._current() as graph:
            summary, whole = self.daily_summary(), graph.to_dict()
            return {
                "summary": summary,
                "stats": graph.stats(),
                "nodes": whole["nodes"],
                "edges": whole["edges"],
            }

    def export_json(self, indent: int | None = 2) -> str:
        return json.dumps(self.to_dict(), indent=indent)

    def __len__(self) -> int:
        return len(self.graph)

    def __contains__(self, node_id: object) -> bool:
        return node_id in self.graph

    @contextmanager
    def _current(self) -> Iterator[LedgerGraph]:
        with self._lock:
            if self._file:
                self._file.refresh()
            yield self._graph


def _in_brief(node: DecisionNode) -> dict[str, Any]:
    output = node.metadata.get("output", node.summary)
    return {"agent": node.agent_id, "type": node.decision_type, "output": output}
