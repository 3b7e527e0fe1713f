"""Re-signs an agent's waiting mail under its new key, while its readers go on reading."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from cns_bridge.bus.fs.folder import Folder, Place, flush_file
from cns_bridge.bus.mailbox.filenames import DEAD_LETTERS
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

_PATIENCE = 0.05  # the transport does this between batches


def resign_folders(
    folders: Iterable[Path], agent: str, old: str, new: str, is_peer: bool = False
) -> Iterator[None]:
    """Yields after each file, so that the caller can do other work in between."""
    for path in folders:
        with suppress(FileNotFoundError), Place(path).open() as folder:
            done: set[str] = set()
            # Readers rename files as they claim and return them, so list until a listing shows nothing new.
            for _ in range(20):
                names = set(folder.names()) - done
                changed = False
                for name in names:
                    try:
                        changed |= _resign(folder, name, None if is_peer else agent, old, new)
                    except (FileNotFoundError, PacketError):  # gone, or no longer a regular file
                        changed = True
                    yield
                done |= names
                if not changed:
                    break
        if path.name == DEAD_LETTERS:
            yield from _resign_bundles(path, None if is_peer else agent, old, new)


def _resign_bundles(path: Path, agent: str | None, old: str, new: str) -> Iterator[None]:
    from cns_bridge.bus.dead.letters import DeadLetters

    store = DeadLetters(Place(path), flush=True, patience=_PATIENCE)
    for bundle, letters in groupby(store.bundled(), key=lambda found: found[0].bundle):
        signed = []
        for letter, data in letters:
            if packet := _needing_the_new_key(data, str(path), agent, old, new):
                signed.append((letter, packet.sign(new, packet.signature.key_id).to_bytes(CEILINGS)))
            yield
        if signed:
            store.rewrite(bundle, signed)


def _needing_the_new_key(data: bytes, folder: str, agent: str | None, old: str, new: str) -> Packet | None:
    """The packet, if it does. With no `agent`, whoever it is for."""
    try:
        packet = Packet.from_bytes(data, limits=CEILINGS)
    except PacketError:
        return None
    if not (_verifies(data, old) or _is_half_signed(data, old, new)):
        return None
    # Agents that share an inbox may share a secret too. A refused or delayed packet is signed by its sender.
    unsent = folder.endswith((DEAD_LETTERS, f"/later/{agent}")) and packet.header.origin_id.lower() == agent
    if old == new or not (unsent or agent in (None, packet.header.destination_id.lower())):
        return None
    return packet


def _resign(folder: Folder, name: str, agent: str | None, old: str, new: str) -> bool:
    try:
        data, _ = folder.read(name, CEILINGS)
    except PacketError:
        return False
    if not (packet := _needing_the_new_key(data, folder.path, agent, old, new)):
        return False
    before = packet.signature.value.encode()
    packet.sign(new, packet.signature.key_id)
    after = packet.signature.value.encode()
    offset = data.rfind(before)
    if offset < 0 or not _verifies(data[:offset] + after + data[offset + len(before) :], new):
        folder.replace(name, packet.to_bytes(CEILINGS))
        return True
    # In place: replacing the file would bring it back if a reader had claimed it in the meantime.
    fd, _ = folder.open(name, os.O_RDWR)
    try:
        if os.pread(fd, len(before), offset) == before:
            os.pwrite(fd, after, offset)
            flush_file(fd)
    finally:
        os.close(fd)
    return True


def _is_half_signed(data: bytes, old: str, new: str) -> bool:
    """A crash tore the write below: the signature begins as the new key's, and ends as the old one's."""
    packet = Packet.from_bytes(data, limits=CEILINGS)
    found = packet.signature.value
    try:
        before, after = (packet.sign(secret).signature.value for secret in (old, new))
    except PacketError:
        return False
    return found != after and any(found == after[:cut] + before[cut:] for cut in range(len(after)))


def _verifies(data: bytes, secret: str) -> bool:
    try:
        Packet.from_bytes(data, secret, limits=CEILINGS)
    except PacketError:
        return False
    return True
