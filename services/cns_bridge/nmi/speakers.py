"""Sends what an action publishes or tells under the action's own name, and reads the mail that comes back for it.

nmi, being a service, may publish anywhere. `action.NAME` has only the rights that the settings give it. An action's
command speaks under that name too, and the replies that it leaves unread are cleared here once it has ended.
"""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from math import inf

from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.fs.locks import locks_on, reply_lock
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.client.connection import connect
from cns_bridge.errors import CnsError
from cns_bridge.nmi.orders import Letter
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet

_LOOK_EVERY, _LOOK_FOR = 1.0, 30.0  # seconds; what comes later is read after the action's next run
# So that a large pile of replies delays no reflex.
_LISTED_AT_ONCE, _CLEARED_AT_ONCE, _CLEAR_MORE_AFTER = 1000, 30, 0.05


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


def _unawaited_replies(inbox: Folder, before: float) -> list[str]:
    """Some of the files of those that came before that time on the bus's clock."""
    with os.scandir(inbox.fd) as entries:
        stems = [Stem.of_file(entry.name) for entry in islice(entries, _LISTED_AT_ONCE)]
    locks = locks_on(inbox)
    replies = (
        stem.file
        for stem in stems
        if stem and stem.answers and stem.stamp / 1e9 < before and not locks.is_held(reply_lock(stem.answers))
    )
    return list(islice(replies, _CLEARED_AT_ONCE))


class Speakers:
    """`on_bounce` is given the speaker's name and the bounce. Other mail, such as an agent's reply, is dropped."""

    def __init__(self, home: Home, on_bounce: Callable[[str, Packet], None]) -> None:
        self._home, self._on_bounce = home, on_bounce
        self._spoke_at: dict[str, float] = {}
        self._commands: set[str] = set()  # the speakers for whom a command spoke last
        self._look_at = inf

    def send(self, speaker: str, letter: Letter) -> None:
        with connect(speaker, self._home) as agent:
            agent.send(**letter)
        self._commands.discard(speaker)
        self._look_after(speaker)

    def note_command_ended(self, speaker: str) -> None:
        self._commands.add(speaker)
        self._look_after(speaker)

    def read_mail(self, running_since: Callable[[], Mapping[str, float]]) -> float:
        """Returns the seconds until it is due again.

        `running_since` gives the start of each speaker's oldest running command, on the monotonic clock.
        """
        now = time.monotonic()
        if now >= self._look_at:
            running, pause = running_since(), _LOOK_EVERY
            for speaker in self._spoke_at:
                if speaker not in self._commands:
                    self._read(speaker)
                elif self._clear_replies(speaker, older_than=now - running.get(speaker, now)):
                    self._spoke_at[speaker], pause = now, _CLEAR_MORE_AFTER
            self._spoke_at = {name: at for name, at in self._spoke_at.items() if now < at + _LOOK_FOR}
            self._look_at = now + pause if self._spoke_at else inf
        return self._look_at - now

    def _look_after(self, speaker: str) -> None:
        self._spoke_at[speaker] = now = time.monotonic()
        self._look_at = min(self._look_at, now + _LOOK_EVERY)

    def _clear_replies(self, speaker: str, older_than: float) -> bool:
        """Other mail is left for the command's next run. Says whether there may be more to clear."""
        if not self._home.registry.has(speaker):  # most commands never speak
            return False
        cleared, before = 0, self._home.clock.now() - older_than
        with suppress(CnsError, OSError), Place(self._home.registry.get(speaker).inbox).open() as inbox:
            if names := _unawaited_replies(inbox, before):
                with connect(speaker, self._home) as agent:
                    for name in names:
                        if packet := agent.reader.preview(name):
                            if _is_refusal(packet):
                                self._on_bounce(speaker, packet)
                            cleared += inbox.remove(name)
        return cleared == _CLEARED_AT_ONCE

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
