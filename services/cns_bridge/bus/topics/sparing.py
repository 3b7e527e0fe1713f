"""Tells a sender which of its publications need not be flushed: those on a topic with `flush`."""

from typing import TYPE_CHECKING

from cns_bridge.bus.fs.folder import Fingerprint, fingerprint_of
from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.bus.topics.rules import Rules


class Sparing:
    """Follows cns.toml, so a sensor that runs for months need not be restarted."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._read: tuple[Fingerprint, Rules] | None = None

    def seconds_for(self, packet: Packet) -> float:
        """For which it may stay unflushed: 0 while no transport is there to take it."""
        topic = envelope.of(packet.body.data).get("publish")
        try:
            seconds = isinstance(topic, str) and self._rules().flush_for(topic)
        except (OSError, CnsError):
            return 0.0
        return seconds if seconds and is_locked(self._home.run / "transport.lock") else 0.0

    def _rules(self) -> "Rules":
        from cns_bridge.bus.topics.rules import Rules  # a program that only sends mail never loads it

        found = fingerprint_of(str(self._home.settings_file))
        if not self._read or self._read[0] != found:
            self._read = found, Rules.of(self._home)
        return self._read[1]
