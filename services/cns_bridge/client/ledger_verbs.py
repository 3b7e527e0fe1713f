"""Verbs."""

from cns_bridge.client.verbs import Verbs


class LedgerVerbs(Verbs):
    pass
