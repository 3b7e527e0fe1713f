"""The parts of a reader's policy: whose mail it takes, where the bad goes, and how it shows that it is online."""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.mailbox.filenames import DEAD_LETTERS
from cns_bridge.client.filesystem import FileSystemTransport
from cns_bridge.contracts.bounce import bounce
from cns_bridge.errors import CnsError
from cns_bridge.protocol.names import EVERYONE
from cns_bridge.protocol.packet import Header, Packet

if TYPE_CHECKING:
    from cns_bridge.bus.mailbox.reader import Reader

BEAT_EVERY = 4.0


def addressed_to(agent_id: str) -> Callable[[Header], bool]:
    name = agent_id.lower()

    def wants(header: Header) -> bool:
        destination = header.destination_id.lower()
        return destination == name or (destination == EVERYONE and header.origin_id.lower() != name)

    return wants


def default_dead_letter_path(transport: FileSystemTransport) -> Path:
    return transport.outbox_path.parent / DEAD_LETTERS


def dead_letters(transport: FileSystemTransport, path: Path) -> DeadLetters:
    place: Place = transport.place(path)
    return DeadLetters(place, flush=transport.settings.flushes)


def failure_notice(origin: str, packet: Packet, letter: DeadLetter) -> Packet:
    """The bounce for a packet that was delivered but could not be handled."""
    reason = f"{letter.agent} could not handle the packet: {letter.reason}"
    return bounce(origin, packet.header.origin_id, packet.header, reason, letter.id, packet.thread)


def start_heartbeats(reader: "Reader", beat: Callable[[], None]) -> None:
    """For an agent on another host, whose lock the services cannot see: calls `beat` while it is online."""
    alive, closes = weakref.ref(reader), reader.closings

    def is_online() -> bool:
        still = alive()
        return still is not None and still.closings == closes

    def try_to_beat() -> None:
        with suppress(OSError, CnsError):  # the mount is away; the reader says so
            beat()

    def run() -> None:
        pause = threading.Event()
        while not pause.wait(BEAT_EVERY) and is_online():
            try_to_beat()

    try_to_beat()
    threading.Thread(target=run, name="cns-heartbeats", daemon=True).start()
