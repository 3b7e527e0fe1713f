"""The causal graph: in memory (graph.py, personal_log.py), and as an index of the journal (index.py)."""
