"""What the readers of this package have in common: whose mail they take, and where the bad goes."""

from collections.abc import Callable
from pathlib import Path

from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.mailbox.filenames import DEAD_LETTERS
from cns_bridge.client.filesystem import FileSystemTransport
from cns_bridge.contracts.bounce import bounce
from cns_bridge.protocol.names import EVERYONE
from cns_bridge.protocol.packet import Header, Packet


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
