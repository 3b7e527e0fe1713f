"""Turns what the search saw into a confidence."""

import math

from cns_bridge.pincher.embedders import Kind
from cns_bridge.pincher.index import Evidence


def confidence(kind: Kind, seen: Evidence) -> float:
    odds = 10 * (seen.score - (0.6 if kind == "minilm" else 0.5)) + 10 * min(seen.score - seen.rival, 0.15)
    return 1 / (1 + math.exp(-odds))
