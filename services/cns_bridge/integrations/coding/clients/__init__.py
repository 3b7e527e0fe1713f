"""A file for each client: its events, how it is woken, and what `cns setup` writes for it.

Hooks import these at every tool call, so what only set-up or a wake needs is imported where it is used.
"""

from importlib import import_module

from cns_bridge.integrations.coding.clients.base import Client

NAMES = ("claude", "codex", "gemini", "opencode")


def named(name: str) -> Client:
    if name not in NAMES:
        raise ValueError(f"the clients are {', '.join(NAMES)}, not {name!r}")
    client: Client = import_module(f"{__name__}.{name}").CLIENT
    return client
