"""The packets that lie in a home as files: waiting, claimed, staged, delayed, deferred or dead."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.erasing.quotes import Quotes, with_texts
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

_MOST_LISTINGS = 20


class MailFile(NamedTuple):
    """`packet` is not verified, and is None if the file holds none.

    A dead letter that is `bundled` shares its `path` with others.
    """

    path: Path
    data: bytes
    packet: Packet | None
    bundled: tuple[DeadLetters, DeadLetter] | None = None

    @property
    def reason(self) -> Path:
        """Where a dead letter's reason is."""
        return self.path.with_name(f".{self.path.name[:200]}.reason")


def mail_files(home: Home, may_matter: Callable[[bytes], bool]) -> Iterator[MailFile]:
    """Readers rename files as they claim them, so a folder from which one vanishes is listed again."""
    for path in _folders(home):
        with suppress(FileNotFoundError), Place(path).open() as folder:
            done: set[str] = set()
            for _ in range(_MOST_LISTINGS):
                names, is_settled = set(folder.names()) - done, True
                done |= names
                for name in sorted(names):
                    try:
                        data, _ = folder.read(name, CEILINGS)
                    except PacketError:  # no regular file
                        continue
                    except FileNotFoundError:
                        is_settled = False
                        continue
                    if may_matter(data):
                        yield MailFile(path / name, data, _parsed(data))
                        is_settled = False
                if is_settled:
                    break
    for store in _dead_letter_stores(home):
        store.bundles.tidy()
        for letter, data in store.bundled():
            if may_matter(data):
                yield MailFile(Path(store.path_of(letter)), data, _parsed(data), (store, letter))


def unreadable_bundles(home: Home) -> list[str]:
    """Nothing can be erased from those."""
    stores = _dead_letter_stores(home)
    return [
        store.path_of(letter) for store in stores for letter, _ in store.bundled() if letter.is_unreadable
    ]


def remove(file: MailFile) -> None:
    if file.bundled:
        store, letter = file.bundled
        store.purge(letter)
        return
    with Place(file.path.parent).open() as folder:
        for path in (file.path, file.reason):
            with suppress(FileNotFoundError):
                os.unlink(path.name, dir_fd=folder.fd)
        folder.flush()


def take_out(home: Home, file: MailFile, quotes: Quotes) -> None:
    """The rest of the packet stays, under the key that signed it."""
    if file.packet and (secret := _signer(home, file.packet, file.data)):
        packet = Packet.from_bytes(file.data, limits=CEILINGS)
        packet.body.message = quotes.without(packet.body.message)
        packet.body.data = with_texts(packet.body.data, quotes.without)
        if packet.body == file.packet.body:
            return
        data = packet.sign(secret, packet.signature.key_id).to_bytes(CEILINGS)
    else:
        data = quotes.struck_out(file.data)
    if file.bundled:
        store, letter = file.bundled
        if data != file.data:
            store.rewrite(letter.bundle, [(replace(letter, reason=quotes.without(letter.reason)), data)])
        return
    with Place(file.path.parent).open() as folder:
        if data != file.data and folder.status(file.path.name):
            folder.replace(file.path.name, data)


def _folders(home: Home) -> list[Path]:
    """In the order in which mail moves."""
    records = home.registry.all()
    held = [folder for parent in (home.later, home.deferred) for folder in sorted(parent.glob("*/"))]
    boxes = [*(one.outbox for one in records), *held, *(one.inbox for one in records)]
    kept = sorted(home.state.glob("attachments/*/*/"))  # what the MCP tools have taken
    return list(dict.fromkeys([*boxes, *(one.dead_letters for one in records), *kept]))


def _dead_letter_stores(home: Home) -> list[DeadLetters]:
    folders = sorted({record.dead_letters for record in home.registry.all()})
    return [DeadLetters(Place(folder), flush=True) for folder in folders]


def _parsed(data: bytes) -> Packet | None:
    with suppress(PacketError):
        return Packet.from_bytes(data, limits=CEILINGS)
    return None


def _signer(home: Home, packet: Packet, data: bytes) -> str | None:
    likely = packet.header.destination_id.lower(), packet.sender.lower()
    for name in sorted(home.registry.names(), key=lambda name: name not in likely):
        with suppress(CnsError):
            for secret in home.registry.key(name).accepted():
                with suppress(PacketError):
                    Packet.from_bytes(data, secret, limits=CEILINGS)
                    return secret
    return None
