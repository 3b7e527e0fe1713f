"""A job's packet in its worker's inbox: whether it waits or is held, and taking it back."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.mailbox import claims, filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.timing import later
from cns_bridge.contracts.jobs import JobKey
from cns_bridge.errors import HomeError, PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.transport.jobs.index import Entry
from cns_bridge.transport.jobs.questions import is_a_person
from cns_bridge.transport.routing.inboxes import Inbox

_STATES = (filenames.EXTENSION, ".later", claims.SUFFIX)  # of a packet that is still to be handled


class JobFiles:
    """One look at the inboxes: each is listed at most once."""

    def __init__(self, home: Home, directory: Directory, inboxes: Mapping[str, Inbox]) -> None:
        self._home, self._directory, self._inboxes = home, directory, inboxes
        self.reserved = directory.reserved
        self._listing = cache(self._list)

    def inbox_of(self, agent: str) -> Inbox | None:
        return self._inboxes.get(self.reserved.peer_of(agent) or agent)

    def name_of(self, entry: Entry) -> str | None:
        """Of the job's file. None once its worker has taken it for good. Raises OSError."""
        if not (inbox := self.inbox_of(entry.key.worker)):
            return None
        stem = Stem(entry.stem) if entry.stem else None
        if stem and stem in inbox.deferred:
            return stem.file
        with inbox.place.open() as folder:
            if stem and folder.status(stem.file):
                return stem.file
            listed = self._listing(inbox)
            if stem and stem.key in listed:
                return listed[stem.key][1]
            sender = filenames.tag(entry.key.asker)
            for other, name in listed.values():
                # A replayed dead letter has a new stem.
                if other.sender == sender and (stem is None or other.first_seen is None):
                    packet = _read(folder, name)
                    if packet and (packet.sender, packet.id) == entry.key[:2]:
                        return name
        return None

    def is_waiting(self, entry: Entry) -> bool:
        """As against held by its worker, or taken."""
        if self.reserved.peer_of(entry.key.worker):
            if entry.updates:
                return False  # though the link keeps its file until the far bus has settled it
            if is_a_person(entry.key.worker, self.reserved):
                return True
        try:
            name = self.name_of(entry)
        except OSError:
            return True
        if name is None and entry.stem is None:
            return bool(later.find(self._home, entry.key.id, entry.key.asker))
        return name is not None and not name.endswith(claims.SUFFIX)

    def packet_of(self, entry: Entry) -> Packet | None:
        """None unless its file can be read in its worker's inbox."""
        with suppress(OSError):
            if (inbox := self.inbox_of(entry.key.worker)) and (name := self.name_of(entry)):
                with inbox.place.open() as folder:
                    return _read(folder, name)
        return None

    def remove_if_untaken(self, entry: Entry) -> None:
        """Leaves a file that any reader has had in hand, since that may have more to do."""
        if entry.stem and (inbox := self.inbox_of(entry.key.worker)):
            with suppress(OSError), inbox.place.open() as folder:
                os.unlink(Stem(entry.stem).file, dir_fd=folder.fd)

    def withdraw(self, entry: Entry) -> bool:
        """Removes the job's file, or marks its claim. False if there is none to be seen. Raises OSError."""
        inbox, name = self.inbox_of(entry.key.worker), self.name_of(entry)
        if not (inbox and name):
            delayed = [] if entry.stem else later.find(self._home, entry.key.id, entry.key.asker)
            return bool(delayed) and later.cancel(self._home, [one for one, _ in delayed])
        if (stem := Stem.of_file(name)) and stem in inbox.deferred:
            inbox.withdraw(stem)
            return True
        with inbox.place.open() as folder:
            try:
                if name.endswith(claims.SUFFIX):
                    folder.rename(name, claims.as_cancelled(name))
                else:
                    os.unlink(name, dir_fd=folder.fd)
            except FileNotFoundError:  # a reader has just moved it
                return False
            if self._home.settings.flushes:
                folder.flush()
        return True

    def packets_from(
        self, asker: str, most: int | None = None
    ) -> Iterator[tuple[JobKey, Packet, str | None]]:
        """What `asker` sent that is still to be handled, with its file's name if it is in an inbox.

        `human` gets everyone's. `most` bounds the files that are read in one inbox.
        """
        sender = None if asker == HUMAN else asker
        for one, delayed in later.find(self._home, None, sender):
            worker = self._home.resolve(delayed.header.destination_id)
            yield JobKey(one.folder.name, delayed.id, worker), delayed, None
        for inbox in self._inboxes.values():
            with suppress(OSError, HomeError), inbox.place.open() as folder:
                secrets = list(self._directory.keys[inbox.record.name].accepted())
                tag = sender and filenames.tag(sender)
                listed = self._listing(inbox).values()
                names = [name for stem, name in listed if not stem.answers and tag in (None, stem.sender)]
                for name in names[:most]:
                    packet = _read(folder, name)
                    if packet and sender in (None, packet.sender) and any(map(packet.verify, secrets)):
                        yield JobKey(packet.sender, packet.id, packet.header.destination_id), packet, name

    def _list(self, inbox: Inbox) -> dict[str, tuple[Stem, str]]:
        """By the key of each stem, with the hidden files first."""
        with inbox.place.open() as folder:
            names = sorted(name for name in folder.names() if name.endswith(_STATES))
        return {stem.key: (stem, name) for name in names if (stem := filenames.stem_within(name))}


def _read(folder: Folder, name: str) -> Packet | None:
    with suppress(FileNotFoundError, PacketError):
        return Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS)
    return None
