"""An inbox and an outbox, usable with no home and no services."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home.config import BusSettings
from cns_bridge.bus.mailbox.filenames import is_packet
from cns_bridge.bus.mailbox.outbox import Outbox
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.bus.mailbox.reader import Policy, Reader

StrPath = str | os.PathLike[str]
_MAX_READERS = 16  # one for each origin that was asked for


class FileSystemTransport:
    """Writes packets to `outbox_path` and takes them from `inbox_path`, most urgent first.

    It verifies nothing and passes over corrupt files. An `Agent` verifies, and keeps dead letters.
    """

    def __init__(
        self,
        inbox_path: StrPath | None = None,
        outbox_path: StrPath | None = None,
        *,
        create_dirs: bool = True,
        settings: BusSettings | None = None,
    ) -> None:
        self.inbox_path = Path(
            inbox_path or os.environ.get("CNS_INBOX") or _default("cns_inbox")
        ).expanduser()
        self.outbox_path = Path(
            outbox_path or os.environ.get("CNS_OUTBOX") or _default("cns_outbox")
        ).expanduser()
        self.settings = settings or BusSettings()
        if create_dirs:
            self.inbox_path.mkdir(parents=True, exist_ok=True)
            self.outbox_path.mkdir(parents=True, exist_ok=True)
        self.outbox = Outbox(self.place(self.outbox_path), self.settings)
        self._readers: dict[str, Reader] = {}

    def take_settings(self, settings: BusSettings) -> None:
        self.settings = settings
        may_wait = self.outbox.may_wait
        self.outbox = Outbox(self.place(self.outbox_path), settings)
        self.outbox.may_wait = may_wait

    def send(self, packet: Packet) -> Path:
        """Writes the packet atomically, and returns its path."""
        return self.outbox_path / self.outbox.put(packet)

    def send_many(self, packets: Iterable[Packet]) -> list[Path]:
        """Like `send` for each, with one flush. If any packet is invalid, none is sent."""
        return [self.outbox_path / name for name in self.outbox.put_many(list(packets))]

    def receive(self, origin_id: str | None = None) -> Packet | None:
        """Removes and returns the next packet, from `origin_id` if given."""
        claim = self._reader_from(origin_id).claim()
        if claim is None:
            return None
        claim.finish()
        return claim.packet

    def peek(self, origin_id: str | None = None) -> Packet | None:
        """The packet that `receive` would return, left in place."""
        return self._reader_from(origin_id).peek()

    def poll(self, origin_id: str | None = None) -> Iterator[Packet]:
        """Yields each waiting packet. One is removed only when the loop asks for the next."""
        return self._reader_from(origin_id).drain()

    def list_inbox(self) -> list[Path]:
        return self._list(self.inbox_path)

    def list_outbox(self) -> list[Path]:
        return self._list(self.outbox_path)

    def place(self, path: Path) -> Place:
        """How a path of this transport is opened. These are the caller's own, so their links are followed."""
        return Place.resolved(path)

    def reader(self, policy: "Policy") -> "Reader":
        from cns_bridge.bus.mailbox.reader import Reader  # a program that only sends never loads it

        return Reader(self.place(self.inbox_path), policy, self.settings.limits)

    def _reader_from(self, origin_id: str | None) -> "Reader":
        origin = (origin_id or "").lower()
        if reader := self._readers.get(origin):
            return reader
        from cns_bridge.bus.mailbox.reader import Policy

        if len(self._readers) >= _MAX_READERS:
            self._readers.clear()
        reader = self.reader(Policy(lambda header: not origin or header.origin_id.lower() == origin))
        return self._readers.setdefault(origin, reader)

    def _list(self, folder: Path) -> list[Path]:
        names = os.listdir(folder) if folder.is_dir() else []
        return [folder / name for name in sorted(names) if is_packet(name)]


def _default(name: str) -> Path:
    _warn_of_default()
    return Path("~/.hermes", name)


@cache
def _warn_of_default() -> None:
    import logging

    logging.getLogger("cns_bridge.transport").warning(
        "no mailbox was given, so ~/.hermes/cns_inbox and ~/.hermes/cns_outbox are used, which is not "
        "where 0.2 looked; pass the paths, or set CNS_INBOX and CNS_OUTBOX"
    )
