"""Sends what an action publishes or tells under the action's own name, and reads the mail that comes back for it.

nmi, being a service, may publish anywhere. `action.NAME` has only the rights that the settings give it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from math import inf

from cns_bridge.bus.home import Home
from cns_bridge.client.connection import connect
from cns_bridge.nmi.orders import Letter
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet

_LOOK_EVERY, _LOOK_FOR = 1.0, 30.0  # seconds; what comes later is read after the action's next run


def alert_of_bounce(speaker: str, bounce: Packet) -> Letter:
    return {
        "packet_id": derived_id("nmi", "bounced", bounce.sender, bounce.id),
        "destination_id": HUMAN,
        "intent": Intent.ALERT,
        "message": f"{speaker} sent a packet that was refused: {bounce.text}",
        "data": {"reason": bounce.text, "caused_by": [bounce.id]},
    }


def _is_refusal(packet: Packet) -> bool:
    """pincher refuses a stimulus in a reply."""
    return packet.is_bounce or (packet.sender == "pincher" and packet.data.get("outcome") == "refused")


class Speakers:
    """`on_bounce` is given the speaker's name and the bounce. Other mail, such as an agent's reply, is dropped."""

    def __init__(self, home: Home, on_bounce: Callable[[str, Packet], None]) -> None:
        self._home, self._on_bounce = home, on_bounce
        self._spoke_at: dict[str, float] = {}
        self._look_at = inf

    def send(self, speaker: str, letter: Letter) -> None:
        with connect(speaker, self._home) as agent:
            agent.send(**letter)
        self._spoke_at[speaker] = now = time.monotonic()
        self._look_at = min(self._look_at, now + _LOOK_EVERY)

    def read_mail(self) -> float:
        """Returns the seconds until it is due again."""
        now = time.monotonic()
        if now >= self._look_at:
            for speaker in self._spoke_at:
                self._read(speaker)
            self._spoke_at = {name: at for name, at in self._spoke_at.items() if now < at + _LOOK_FOR}
            self._look_at = now + _LOOK_EVERY if self._spoke_at else inf
        return self._look_at - now

    def _read(self, speaker: str) -> None:
        if not self._has_mail(speaker):  # a reader would show it as online
            return
        with connect(speaker, self._home) as agent:
            while claim := agent.reader.claim(0):
                if _is_refusal(claim.packet):
                    self._on_bounce(speaker, claim.packet)
                claim.finish()

    def _has_mail(self, speaker: str) -> bool:
        with suppress(LookupError, OSError):
            return self._home.registry.has(speaker) and any(
                self._home.registry.get(speaker).inbox.glob("[!.]*.json")
            )
        return False
