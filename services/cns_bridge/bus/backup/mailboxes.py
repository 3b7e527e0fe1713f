"""Copies the mail that waits, while it moves. Each packet is taken once, under whichever name it is met first.

A mailbox outside the home is filed where it would lie inside.
"""

import os
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cns_bridge.bus.backup.archive import Archive
from cns_bridge.bus.backup.cut import Cut
from cns_bridge.bus.dead import bundles
from cns_bridge.bus.fs.folder import Folder, Place, writing_of
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Record, packet_of
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import DEAD_LETTERS, Stem
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.protocol import loose
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

_WATCHED_ORIGINALS = 20_000  # a repeat of any other is dropped by the restored transport
_LARGEST_LOOSE = 16 << 20
_PASSING = (".tmp", ".sign")
_FOR_READERS = ("deferred", "inbox")


class Mailboxes:
    """Its generators yield after each file. `gone` lists the archive's originals that have been routed since."""

    def __init__(self, home: Home, archive: Archive, left_out: dict[str, str]) -> None:
        self._home, self._archive, self._left_out = home, archive, left_out
        self._taken: set[int] = set()  # hashes, which are a third the size of the names
        self._originals: deque[tuple[Path, str, str]] = deque(maxlen=_WATCHED_ORIGINALS)
        self._loose: dict[str, str] = {}  # by the id that each would get here, and not in a copy
        self._cut: Cut | None = None
        self.gone: list[str] = []

    def add_inboxes(self) -> Iterator[None]:
        """Deferred mail first, since it moves to the inbox."""
        for path in _folders_in(self._home.deferred):
            yield from self._add(path, [path.name], "deferred", "bus/deferred/{}")
        yield from self._add_each("inbox")

    def add_outboxes(self) -> Iterator[None]:
        """Delayed mail first, since it moves to the outbox."""
        for path in _folders_in(self._home.later):
            yield from self._add(path, [path.name], "later", "bus/later/{}")
        yield from self._add_each("outbox")

    def add_dead_letters(self) -> Iterator[None]:
        for path, owners in self._folders(DEAD_LETTERS).items():
            for inner in ("", f"/{bundles.FOLDER}"):
                if (folder := Path(f"{path}{inner}")).exists():
                    yield from self._add(folder, owners[:1], inner, f"bus/agents/{{}}/{DEAD_LETTERS}{inner}")

    def note_what_is_gone(self) -> None:
        for path, name, archived in self._originals:
            if not os.path.lexists(path / name) and path.is_dir():
                self.gone.append(archived)

    def note_routed(self, record: Record) -> None:
        """For each record from the backup's start to its cut."""
        if archived := self._loose.pop(record["id"], None):
            self.gone.append(archived)
        self._add_copy(record)

    def _add_copy(self, record: Record) -> None:
        """Of mail that came and was read during the backup, since what its reader did may have been missed."""
        if record["event"] != "routed" or "topic" in record or len(record["copies"]) != 1:
            return
        ((agent, stem),) = record["copies"]
        name = Stem(stem).file
        if self._taken.isdisjoint(_key(agent, kind, name) for kind in _FOR_READERS):
            with suppress(CnsError):  # the agent has been removed
                packet = packet_of(record)
                if packet.header.destination_id == agent:
                    data = packet.sign(self._home.registry.key(agent).secret(), agent).to_bytes(CEILINGS)
                    self._archive.add_bytes(f"bus/agents/{agent}/inbox/{name}", data, 0o644)
                    self._taken.update(_key(agent, kind, name) for kind in _FOR_READERS)

    def end_at(self, cut: Cut) -> None:
        """From now on, the copies of later batches are left out: the restored transport makes them again."""
        self._cut = cut

    def _pass_over_later_copies(self, cut: Cut) -> None:
        for record in cut.advance():
            was_deferred = record["event"] == "forwarded" and "of" not in record
            for agent, stem in record.get("copies", ()):
                name = Stem(stem).file
                if not was_deferred or _key(agent, "deferred", name) in self._taken:
                    self._taken.update(_key(agent, kind, name) for kind in _FOR_READERS)

    def _folders(self, kind: str) -> dict[Path, list[str]]:
        """Each with its owners. A removed agent's folder may still hold mail."""
        folders = defaultdict(list)
        for record in self._home.registry.all():
            folders[record.dead_letters if kind == DEAD_LETTERS else getattr(record, kind)].append(
                record.name
            )
        for own in _folders_in(self._home.path / "bus" / "agents"):
            if own / kind not in folders and (own / kind).is_dir():
                folders[own / kind] = [own.name]
        return folders

    def _add_each(self, kind: str) -> Iterator[None]:
        for path, owners in self._folders(kind).items():
            yield from self._add(path, owners, kind, f"bus/agents/{{}}/{kind}")

    def _add(self, path: Path, owners: list[str], kind: str, where: str) -> Iterator[None]:
        """`where` is the folder's name in the archive, with a gap for the owner."""
        try:
            folder = Place(path).open()
        except OSError as error:
            if not path.is_relative_to(self._home.path):
                self._left_out[str(path)] = f"it is out of reach: {error.strerror}"
            elif not isinstance(error, FileNotFoundError):
                raise
            return
        with folder:
            self._archive.add_folder(where.format(owners[0]), os.fstat(folder.fd).st_mode)
            wanted: set[int] | None = None  # after the first listing: those that were renamed meanwhile
            while wanted is None or wanted:
                names, missed = folder.names(), set()
                if self._cut:
                    self._pass_over_later_copies(self._cut)
                else:  # a staged copy may be half written
                    names = [name for name in names if not name.endswith(".stage")]
                for name in names:
                    key = _key(owners[0], kind, name)
                    if key in self._taken or (wanted and key not in wanted) or name.endswith(_PASSING):
                        continue
                    try:
                        archived = self._add_file(folder, name, owners, kind, where)
                    except FileNotFoundError:
                        missed.add(key)
                    except PacketError:  # a folder or a link, which the bus never reads
                        pass
                    else:
                        self._taken.add(key)
                        if kind == "outbox":
                            self._originals.append((path, name, archived))
                    yield
                wanted = missed

    def _add_file(self, folder: Folder, name: str, owners: list[str], kind: str, where: str) -> str:
        fd, status = folder.open(name)
        with open(fd, "rb") as stream:
            owner = owners[0] if len(owners) == 1 else _owner_of(folder, name, owners, kind)
            self._archive.add_file(archived := f"{where.format(owner)}/{name}", stream)
            if kind == "outbox" and not Stem.of_file(name):
                stream.seek(0)
                data, written = stream.read(min(status.st_size, _LARGEST_LOOSE)), writing_of(status)
                self._loose.update((loose.id_of(one, data, written), archived) for one in owners)
        return archived


def _key(agent: str, kind: str, name: str) -> int:
    """A copy keeps its stem when it is published, claimed or retried."""
    stem = filenames.stem_within(name) if kind in _FOR_READERS else None
    return hash((kind, stem.key) if stem else (agent, kind, name))


def _owner_of(folder: Folder, name: str, owners: list[str], kind: str) -> str:
    """Of a file in a folder that several agents share."""
    with suppress(PacketError):
        header = Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS).header
        if (named := (header.destination_id if kind == "inbox" else header.origin_id).lower()) in owners:
            return named
    return owners[0]


def _folders_in(path: Path) -> list[Path]:
    return sorted(one for one in path.glob("*") if one.is_dir())
