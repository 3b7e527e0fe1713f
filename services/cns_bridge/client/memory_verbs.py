"""Verbs."""

from cns_bridge.client.verbs import Verbs


class MemoryVerbs(Verbs):
    pass
