"""Dead letters: the packet's own file, moved aside, with a dot file beside it that says why.

The reason is written first and the rename commits, so a dead letter never lacks its reason.
"""

import errno
import logging
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Literal

from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.mailbox import filenames
from cns_bridge.contracts.bounce import MAX_REASON, salvage_header
from cns_bridge.errors import PacketError, VersionError
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS, Limits
from cns_bridge.protocol.packet import Header

log = logging.getLogger(__name__)

_NOTE = RecordFormat()
Stage = Literal["outbox", "inbox"]
ID_REUSED = "another packet was already routed under this id"
_NOTE_LIMITS = Limits(max_packet_bytes=1 << 17)


@dataclass(frozen=True)
class DeadLetter:
    """`stage` is where it failed, and so where a replay puts it back. `id` is the packet's if it had one."""

    id: str
    agent: str
    reason: str
    stage: Stage
    file: str
    original_name: str
    time: float

    @classmethod
    def new(
        cls, header: Header | None, agent: str, reason: str, stage: Stage, original_name: str
    ) -> "DeadLetter":
        file = filenames.make_stem(header, filenames.next_stamp()).file
        letter_id = header.packet_id[:1000] if header else derived_id(file)
        return cls(letter_id, agent, reason[:MAX_REASON], stage, file, original_name, time.time())


class DeadLetters:
    def __init__(self, place: Place, *, flush: bool) -> None:
        self.place, self._flush = place, flush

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

    def files(self) -> list[str]:
        try:
            with self.place.open() as folder:
                return sorted(filter(filenames.is_mail, folder.names()))
        except OSError:
            return []

    def letters(self, default_agent: str) -> list[DeadLetter]:
        files = self.files()
        if not files:
            return []
        with self.place.open() as folder:
            return [_noted(folder, file) or _unexplained(folder, file, default_agent) for file in files]

    def read(self, letter: DeadLetter) -> bytes:
        with self.place.open() as folder:
            return folder.read(letter.file, CEILINGS)[0]

    def revive(self, letter: DeadLetter, destination: Place, name: str) -> None:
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

    def purge(self, letter: DeadLetter) -> None:
        with self.place.open() as folder:
            try:
                folder.remove(letter.file)
            except (IsADirectoryError, PermissionError):
                import shutil

                shutil.rmtree(letter.file, dir_fd=folder.fd)
            folder.remove(_note(letter.file))

    def _write_note(self, folder: Folder, letter: DeadLetter) -> None:
        folder.replace(_note(letter.file), _NOTE.dumps(asdict(letter), indent=2), flush=self._flush)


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


def _noted(folder: Folder, file: str) -> DeadLetter | None:
    """The note lies in the mailbox, where the agent can edit it, so nothing in it is taken as a path."""
    try:
        note = _NOTE.loads(folder.read(_note(file), _NOTE_LIMITS)[0], _note(file))
        stage: Stage = "outbox" if note["stage"] == "outbox" else "inbox"
        texts = [str(note[key]) for key in ("id", "agent", "reason", "original_name")]
        return DeadLetter(
            texts[0], texts[1], texts[2], stage, file, texts[3], max(0.0, min(float(note["time"]), 1e10))
        )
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
