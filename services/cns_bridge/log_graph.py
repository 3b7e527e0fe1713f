"""A causal graph in memory, under the ledger's rules: no cycles, and a node never changes.

A node may name a parent that has not arrived. Walks leave that link out until it has.
"""

import json
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Self

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.errors import VersionError
from cns_bridge.ledger.causes import causes_of
from cns_bridge.ledger.dag import Dag, Neighbours, reach
from cns_bridge.ledger.nodes import ConsequenceEdge, DecisionNode, text_hash
from cns_bridge.protocol.envelope import without
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet

__all__ = ["ConsequenceEdge", "DecisionNode", "LedgerGraph"]

_FORMAT = RecordFormat()


class LedgerGraph:
    def __init__(self) -> None:
        self._nodes: dict[str, DecisionNode] = {}
        self._edges: dict[str, ConsequenceEdge] = {}
        self._links = Dag()

    @property
    def nodes(self) -> Mapping[str, DecisionNode]:
        return MappingProxyType(self._nodes)

    @property
    def edges(self) -> Mapping[str, ConsequenceEdge]:
        return MappingProxyType(self._edges)

    def add_decision(self, node: DecisionNode) -> DecisionNode:
        """Adding an equal node again does nothing. Raises ValueError for a used id or a cycle."""
        if earlier := self._nodes.get(node.node_id):
            if earlier != node:
                raise ValueError(f"the id {node.node_id!r:.80} is already used by another node")
            return earlier
        if node.parent_id:
            self._links.link(node.parent_id, node.node_id)
        self._links.place(node.node_id)
        self._nodes[node.node_id] = node
        return node

    add_node = add_decision

    def record(self, item: Packet | DecisionNode) -> DecisionNode:
        """A packet becomes a node under its id, with an edge from what it answers and from each cause."""
        if isinstance(item, DecisionNode):
            return self.add_decision(item)
        if not isinstance(item, Packet):
            raise TypeError(f"only a Packet or a DecisionNode can be recorded, not {item!r:.80}")
        header, body = item.header, item.body
        causes = causes_of(header.intent, header.correlation_id, body.schema, body.data)
        for cause in causes:
            self._links.check(cause, header.packet_id)
        node = DecisionNode(
            header.origin_id,
            str(header.intent),
            output_hash=text_hash(body.message),
            node_id=header.packet_id,
            timestamp=header.timestamp,
            parent_id=next(iter(causes), None),
            metadata={
                "destination_id": header.destination_id,
                "schema": body.schema,
                "data": without(body.data),
            },
            summary=body.message,
        )
        node = self.add_decision(node)
        for cause, edge_type in causes.items():
            edge_id = derived_id("edge", cause, node.id)
            self.restore(ConsequenceEdge(cause, node.id, edge_type, edge_id, timestamp=node.timestamp))
        return node

    def add_consequence(self, edge: ConsequenceEdge) -> ConsequenceEdge:
        """Raises ValueError for an unknown end, a used edge id or a cycle."""
        for end, node_id in (("source_node", edge.source_node), ("target_node", edge.target_node)):
            if node_id not in self._nodes:
                raise ValueError(f"Unknown {end}: {node_id!r:.80}")
        return self.restore(edge)

    def restore(self, edge: ConsequenceEdge) -> ConsequenceEdge:
        """As `add_consequence`, for an edge whose ends may be yet to arrive."""
        if earlier := self._edges.get(edge.edge_id):
            if earlier != edge:
                raise ValueError(f"the id {edge.edge_id!r:.80} is already used by another edge")
            return earlier
        self._links.link(edge.source_node, edge.target_node)
        self._edges[edge.edge_id] = edge
        return edge

    def ancestors(self, node_id: str) -> list[str]:
        return self._beyond(node_id, self._links.parents)

    def descendants(self, node_id: str) -> list[str]:
        return self._beyond(node_id, self._links.children)

    def trace(self, node_id: str) -> list[str]:
        """The ids from this outcome back to its root, by the earliest-added parent of each."""
        trail = [self._require(node_id)]
        while parents := self._present(self._links.parents(trail[-1])):
            trail.append(parents[0])
        return trail

    def longest_chain(self, among: Iterable[str]) -> list[str]:
        """The longest path through these nodes, from cause to outcome."""
        return self._links.longest_chain(map(self._require, among))

    def stats(self) -> dict[str, Any]:
        """A node's depth is its longest path from a root. An orphan has no parent, so a root is one."""
        count, depths = len(self._nodes), self._links.depths(self._nodes)
        orphans = sum(not depth for depth in depths.values())
        return {
            "node_count": count,
            "edge_count": len(self._edges),
            "density": len(self._edges) / (count * (count - 1)) if count > 1 else 0.0,
            "avg_depth": sum(depths.values()) / count if count else 0.0,
            "orphan_rate": orphans / count if count else 0.0,
        }

    def to_dict(self) -> dict[str, Any]:
        nodes = [node.to_dict() for node in self._nodes.values()]
        edges = [edge.to_dict() for edge in self._edges.values()]
        return _FORMAT.versioned({"nodes": nodes, "edges": edges})

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps(self.to_dict(), indent=indent)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        if not isinstance(data, Mapping):
            raise ValueError("a graph must be an object with nodes and edges")
        try:
            data = _FORMAT.migrated(dict(data), "the graph")
        except VersionError as error:
            raise ValueError(str(error)) from None
        graph = cls()
        for node in data.get("nodes", ()):
            graph.add_decision(DecisionNode.from_dict(node))
        for edge in data.get("edges", ()):
            graph.restore(ConsequenceEdge.from_dict(edge))
        return graph

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        return cls.from_dict(json.loads(text))

    def __len__(self) -> int:
        return len(self._nodes)

    def __contains__(self, node_id: object) -> bool:
        return node_id in self._nodes

    def _require(self, node_id: str) -> str:
        if node_id not in self._nodes:
            raise KeyError(f"Unknown node: {node_id!r:.80}")
        return node_id

    def _present(self, ids: Iterable[str]) -> list[str]:
        return [node_id for node_id in ids if node_id in self._nodes]

    def _beyond(self, node_id: str, neighbours: Neighbours) -> list[str]:
        _, *others = reach(self._require(node_id), lambda one: self._present(neighbours(one)))
        return sorted(others)
