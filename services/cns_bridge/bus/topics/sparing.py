"""Tells a sender which of its publications need not be flushed: those on a topic with `flush`."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from cns_bridge.bus.fs.folder import Fingerprint, fingerprint_of
from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.bus.topics.rules import Rules


def seconds_unflushed(home: Home, packet: Packet) -> float:
    """For which it may stay unflushed: 0 while no transport is there to take it.

    It follows cns.toml, so a sensor that runs for months need not be restarted.
    """
    topic = envelope.of(packet.body.data).get("publish")
    if not isinstance(topic, str):
        return 0.0
    try:
        seconds = _rules(home.path, fingerprint_of(str(home.settings_file))).flush_for(topic)
    except (OSError, CnsError):
        return 0.0
    return seconds if seconds and is_locked(home.run / "transport.lock") else 0.0


@lru_cache(maxsize=8)
def _rules(home: Path, settings: Fingerprint) -> "Rules":
    """Shared by a process's agents, since nmi connects anew for each action and cns.toml may be long."""
    from cns_bridge.bus.topics.rules import Rules  # a program that only sends mail never loads it

    return Rules.of(Home(home))
