from cns_bridge.ledger.graph import LedgerGraph
from cns_bridge.ledger.nodes import ConsequenceEdge, DecisionNode

__all__ = ["ConsequenceEdge", "DecisionNode", "LedgerGraph"]
