"""Whose mail a reader takes, which keys it trusts, and where the bad goes."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.mailbox.filenames import EXTENSION
from cns_bridge.bus.timing.clock import Clock
from cns_bridge.errors import HomeError
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Header, Packet, PacketFile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    """`wants` picks the reader's own mail, by its header. With a `thread`, it takes only that one's.

    `secrets` gives the keys that may have signed a packet, or None if it need not be signed. Without
    `dead`, a bad file is passed over and a failed packet is dropped. `on_dead` hears of each verified
    packet that becomes a dead letter, and `on_online` is given the reader when it begins to read. `shared`
    says that other hosts may reach the inbox.
    """

    wants: Callable[[Header], bool]
    secrets: Callable[[Header], Iterable[str] | None] = lambda header: None
    agent: str | None = None
    dead: DeadLetters | None = None
    on_dead: Callable[[Packet, DeadLetter], None] | None = None
    on_online: Callable[[Any], None] | None = None
    clock: Clock = field(default_factory=Clock)
    shared: bool = True
    thread: str | None = None

    def admits(self, file: PacketFile) -> bool:
        """Whether the packet is this reader's. Raises SignatureError if it is, but does not verify."""
        header = file.packet.header
        if not self.wants(header) or (self.thread and file.packet.thread != self.thread):
            return False
        if (secrets := self.secrets(header)) is not None:
            file.verify(secrets)
        return True

    def bury(self, folder: Folder, name: str, packet: Packet, reason: str) -> None:
        """Disposes of an admitted packet that could not be handled."""
        if self.dead is None:
            folder.remove(name)
            return
        letter = DeadLetter.new(packet.header, self.agent or "", reason, "inbox", name)
        if self.on_dead is None:
            self.dead.bury(letter, folder, name)
            return
        # The claim goes last: if this process dies before the sender is told, the packet is offered again.
        letter = replace(letter, file=derived_id("dead", name) + EXTENSION)  # the same file on a retry
        self.dead.add(letter, packet.to_bytes(CEILINGS))
        try:
            self.on_dead(packet, letter)
        except HomeError as error:
            log.warning("nobody could be told of the dead letter %r: %s", letter.id, error)
        folder.remove(name)
