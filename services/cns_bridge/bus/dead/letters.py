"""Dead letters: the packet's own file, moved aside, with a dot file beside it that says why.

The reason is written first and the rename commits, so a dead letter never lacks its reason. Where there are
many already, the transport keeps further small ones in bundles instead (bundles.py).
"""

import errno
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from cns_bridge.bus.dead.bundles import UNREADABLE, Bundles, Entry
from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.mailbox import filenames
from cns_bridge.contracts.bounce import MAX_REASON, salvage_header
from cns_bridge.errors import PacketError, VersionError
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS, Limits
from cns_bridge.protocol.packet import Header
from cns_bridge.protocol.text import both_ends

log = logging.getLogger(__name__)

_NOTE = RecordFormat()
Stage = Literal["outbox", "inbox"]
ID_REUSED = "another packet was already routed under this id"
_NOTE_LIMITS = Limits(max_packet_bytes=1 << 17)
OWN_FILES = 10  # so many letters make a folder crowded
_LARGEST_BUNDLED = 16 << 10
_PATIENCE = 10.0
_DAMAGED = ""  # the file of the letter that stands for a bundle which cannot be read


@dataclass(frozen=True)
class DeadLetter:
    """`stage` is where it failed, and so where a replay puts it back. `id` is the packet's if it had one.

    In a `bundle` it has no file of its own, and `file` only tells it from the others.
    """

    id: str
    agent: str
    reason: str
    stage: Stage
    file: str
    original_name: str
    time: float
    bundle: str = ""

    @classmethod
    def new(
        cls, header: Header | None, agent: str, reason: str, stage: Stage, original_name: str
    ) -> "DeadLetter":
        file = filenames.make_stem(header, filenames.next_stamp()).file
        letter_id = header.packet_id[:1000] if header else derived_id(file)
        return cls(letter_id, agent, both_ends(reason, MAX_REASON), stage, file, original_name, time.time())

    @property
    def is_unreadable(self) -> bool:
        """Whether it stands for a whole bundle, which is damaged."""
        return self.file == _DAMAGED


class DeadLetters:
    """`patience` is how long to wait while another process changes a bundle."""

    def __init__(self, place: Place, *, flush: bool, patience: float = _PATIENCE) -> None:
        self.place, self._flush = place, flush
        self.bundles = Bundles(place, flush=flush, patience=patience)

    def bury(self, letter: DeadLetter, source: Folder, name: str) -> None:
        with self.place.open_or_make() as folder:
            self._write_note(folder, letter)
            try:
                move(source, name, folder, letter.file)
            except OSError:
                folder.discard(_note(letter.file))
                raise
            if self._flush:
                folder.flush()

    def add(self, letter: DeadLetter, data: bytes) -> None:
        """Writes the dead letter as a new file, and moves none."""
        with self.place.open_or_make() as folder:
            self._write_note(folder, letter)
            folder.replace(letter.file, data, flush=self._flush)

    def should_bundle(self, size: int) -> bool:
        """Whether a new letter of that size belongs in a bundle. It reads only the start of the folder."""
        if size > _LARGEST_BUNDLED:
            return False
        with suppress(FileNotFoundError), self.place.open() as folder, os.scandir(folder.fd) as found:
            letters = (entry for entry in found if filenames.is_mail(entry.name))
            return len(list(islice(letters, OWN_FILES))) == OWN_FILES
        return False

    def add_bundled(self, letters: Iterable[tuple[DeadLetter, bytes]]) -> None:
        """Adding the same again, as after a crash, changes nothing."""
        entries = []
        for letter, data in letters:
            file = derived_id("bundled", letter.id, letter.original_name, data)
            entries.append(_entry(replace(letter, file=file), data))
        self.bundles.add(entries)

    def add_compactly(self, letter: DeadLetter, data: bytes) -> None:
        """As `add`, for a letter whose `file` is the same each time that it is added."""
        if self.should_bundle(len(data)) and not os.path.lexists(self.path_of(letter)):
            self.add_bundled([(letter, data)])
        else:
            self.add(letter, data)

    def path_of(self, letter: DeadLetter) -> str:
        if letter.bundle:
            return os.path.join(self.bundles.place.path, letter.bundle)
        return os.path.join(self.place.path, letter.file)

    def count(self) -> int:
        return len(self.files()) + self.bundles.count()

    def files(self) -> list[str]:
        try:
            with self.place.open() as folder:
                return sorted(filter(filenames.is_mail, folder.names()))
        except OSError:
            return []

    def letters(self, default_agent: str) -> list[DeadLetter]:
        letters = []
        if files := self.files():
            with self.place.open() as folder:
                letters = [
                    _noted(folder, file) or _unexplained(folder, file, default_agent) for file in files
                ]
        return letters + [letter for letter, _ in self.bundled(default_agent)]

    def bundled(self, default_agent: str = "") -> Iterator[tuple[DeadLetter, bytes]]:
        """Each letter of each bundle, with its content."""
        for name in self.bundles.names():
            try:
                entries = self.bundles.entries(name)
                yield from [(_letter(entry, str(entry["file"]), name), _content(entry)) for entry in entries]
            except (*UNREADABLE, RecursionError) as error:
                reason = f"this bundle of dead letters cannot be read: {error}"
                letter_id = derived_id(self.place.path, name)
                yield DeadLetter(letter_id, default_agent, reason, "outbox", _DAMAGED, name, 0.0, name), b""

    def rewrite(self, bundle: str, letters: Iterable[tuple[DeadLetter, bytes]]) -> None:
        """Gives letters of that bundle another content or reason."""
        self.bundles.change(bundle, {letter.file: _entry(letter, data) for letter, data in letters})

    def read(self, letter: DeadLetter) -> bytes:
        if letter.is_unreadable:
            raise PacketError(letter.reason)
        if letter.bundle:
            return _content(self.bundles.entry(letter.bundle, letter.file))
        with self.place.open() as folder:
            return folder.read(letter.file, CEILINGS)[0]

    def contents(self, letters: Iterable[DeadLetter]) -> Iterator[tuple[DeadLetter, bytes]]:
        """Of those that can be read. A bundle is read once for all its letters."""
        bundled: dict[str, dict[str, DeadLetter]] = defaultdict(dict)
        for letter in letters:
            if letter.bundle:
                bundled[letter.bundle][letter.file] = letter
            else:
                with suppress(OSError, PacketError):
                    yield letter, self.read(letter)
        for name, wanted in bundled.items():
            with suppress(*UNREADABLE, RecursionError):
                entries = self.bundles.entries(name)
                yield from ((wanted[one["file"]], _content(one)) for one in entries if one["file"] in wanted)

    def revive(self, letter: DeadLetter, destination: Place, name: str) -> None:
        if letter.bundle:
            with destination.open() as target:
                target.replace(name, self.read(letter), flush=self._flush)
            self.purge(letter)
            return
        with self.place.open() as folder, destination.open() as target:
            move(folder, letter.file, target, name)
            target.flush()
            self.flush()
            folder.remove(_note(letter.file))

    def flush(self) -> None:
        """Keeps a letter that has gone from coming back after a power cut, to be replayed again."""
        if self._flush:
            with self.place.open() as folder:
                folder.flush()

    def purge(self, *letters: DeadLetter) -> None:
        """Files go first, since on a full disk they make the room that a change of a bundle needs."""
        bundled: dict[str, list[str]] = defaultdict(list)
        for letter in letters:
            if letter.is_unreadable:
                self.bundles.remove(letter.bundle)
            elif letter.bundle:
                bundled[letter.bundle].append(letter.file)
            else:
                self._purge_file(letter)
        for bundle, files in bundled.items():
            self.bundles.change(bundle, dict.fromkeys(files))

    def _purge_file(self, letter: DeadLetter) -> None:
        with self.place.open() as folder:
            try:
                folder.remove(letter.file)
            except (IsADirectoryError, PermissionError):
                import shutil

                shutil.rmtree(letter.file, dir_fd=folder.fd)
            folder.remove(_note(letter.file))

    def _write_note(self, folder: Folder, letter: DeadLetter) -> None:
        folder.replace(_note(letter.file), _NOTE.dumps(_fields(letter), indent=2), flush=self._flush)


def move(source: Folder, name: str, target: Folder, new_name: str) -> None:
    """Renames, or copies and removes where the folders lie on different mounts."""
    try:
        source.rename(name, new_name, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        try:
            target.replace(new_name, source.read(name, CEILINGS)[0])
        except PacketError:
            source.rename(name, f".{new_name}.refused")
            target.replace(
                new_name, f"Too large or not a file, so left in place as .{new_name}.refused\n".encode()
            )
        else:
            source.remove(name)


def _note(file: str) -> str:
    return f".{file[:200]}.reason"


def _fields(letter: DeadLetter) -> dict[str, Any]:
    return {name: value for name, value in vars(letter).items() if name != "bundle"}


def _entry(letter: DeadLetter, data: bytes) -> Entry:
    return {"file": letter.file, **_fields(letter), "content": data.decode(errors="surrogateescape")}


def _content(entry: Entry) -> bytes:
    return str(entry["content"]).encode(errors="surrogateescape")


def _letter(fields: dict[str, Any], file: str, bundle: str = "") -> DeadLetter:
    """The fields lie in the mailbox, where the agent can edit them, so none is taken as a path."""
    stage: Stage = "outbox" if fields["stage"] == "outbox" else "inbox"
    letter_id, agent, reason, name = (str(fields[key]) for key in ("id", "agent", "reason", "original_name"))
    failed_at = max(0.0, min(float(fields["time"]), 1e10))
    return DeadLetter(letter_id, agent, reason, stage, file, name, failed_at, bundle)


def _noted(folder: Folder, file: str) -> DeadLetter | None:
    try:
        return _letter(_NOTE.loads(folder.read(_note(file), _NOTE_LIMITS)[0], _note(file)), file)
    except VersionError as error:  # one agent's note must not hide every other dead letter
        log.error("%s", error)
    except (OSError, ValueError, LookupError, TypeError):
        pass
    return None


def _unexplained(folder: Folder, file: str, default_agent: str) -> DeadLetter:
    """A dead letter with no note beside it to give the reason."""
    header, written = None, 0.0
    with suppress(OSError, PacketError):
        data, status = folder.read(file, CEILINGS)
        header, written = salvage_header(data), status.st_mtime_ns / 1e9
    agent = header.destination_id.lower() if header else default_agent
    letter_id = header.packet_id if header else derived_id(file)
    return DeadLetter(letter_id, agent, "no reason was recorded", "inbox", file, file, written)
