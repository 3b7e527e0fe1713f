"""Verbs."""

from cns_bridge.client.verbs import Verbs


class ReflexVerbs(Verbs):
    pass
