"""Which agents exist: one file each in registry/, outside every mailbox, so no agent can edit its own."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cns_bridge.bus.fs.folder import Place, remove_file
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.fs.records import AGENT_FORMAT
from cns_bridge.bus.home.keys import KeyFile, new_secret
from cns_bridge.bus.home.reservations import SUFFIX, Reservation, Reservations
from cns_bridge.bus.mailbox.filenames import DEAD_LETTERS
from cns_bridge.bus.mailbox.resign import resign_folders
from cns_bridge.bus.pools import membership
from cns_bridge.errors import AgentNameError, HomeError
from cns_bridge.protocol.names import HUMAN, SERVICES, did_you_mean, is_legal, legal_name


@dataclass(frozen=True)
class AgentRecord:
    name: str
    inbox: Path
    outbox: Path
    loose: bool = False
    adopted: bool = False
    remote: bool = False  # its readers run on another host

    @property
    def dead_letters(self) -> Path:
        return self.outbox.parent / DEAD_LETTERS

    @property
    def is_service(self) -> bool:
        return self.name in SERVICES


class Registry:
    def __init__(self, home: Path) -> None:
        self.folder = home / "registry"
        self.keys = home / "keys"
        self._home = home
        self._mailboxes = home / "bus" / "agents"

    def key(self, name: str) -> KeyFile:
        return KeyFile(self.keys / f"{name}.key")

    def names(self) -> list[str]:
        stems = (name.removesuffix(".json") for name in os.listdir(self.folder) if name.endswith(".json"))
        return sorted(filter(is_legal, stems))

    def has(self, name: str) -> bool:
        return is_legal(name) and self.file_of(name).exists()

    def file_of(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def get(self, name: str) -> AgentRecord:
        """Raises AgentNameError, offering the nearest name, if there is no such agent."""
        name = name.lower()
        if not self.has(name):
            raise AgentNameError(
                f"there is no agent named {name!r:.80}{did_you_mean(name, self.names())}; "
                "see 'cns agent list', or add it with 'cns agent add'"
            )
        try:
            stored = AGENT_FORMAT.read(self.file_of(name))
            return self._record(
                name, stored["inbox"], stored["outbox"], stored["loose"], stored.get("remote", False)
            )
        except (ValueError, KeyError, TypeError) as error:
            raise HomeError(f"{self.file_of(name)} cannot be read: {error}") from None

    def all(self) -> list[AgentRecord]:
        """Every agent whose record can be read. `cns doctor` names the others."""
        records = []
        for name in self.names():
            with suppress(AgentNameError, HomeError, FileNotFoundError):
                records.append(self.get(name))
        return records

    def is_local(self, agent: str) -> bool:
        """As `Reservations.is_local`, at a cost that does not grow with the registry."""
        file = agent.partition(".")[0] + SUFFIX
        return not os.path.exists(self.folder / file) or Reservations.read(self.folder, [file]).is_local(
            agent
        )

    def reaches(self, name: str) -> bool:
        """Whether there is such an agent, or a peer that may have it."""
        return self.has(name) or bool(self.reservations().peer_of(name))

    def mailbox_of(self, name: str) -> AgentRecord:
        """Where mail for `name` is put: a far agent's goes to its peer. Raises AgentNameError."""
        peer = None if self.is_local(name) else self.reservations().peer_of(name)
        if peer and not (name != peer and is_legal(name)):
            raise AgentNameError(f"{peer!r} is another bus; name one of its agents, as {peer}.AGENT")
        return self.get(peer or name)

    def reservations(self) -> Reservations:
        return Reservations.read(self.folder)

    @contextmanager
    def locked(self, patience: float = 30.0) -> Iterator[None]:
        with lock_file(self._home / "state" / "registry.lock", patience):
            yield

    def ensure(self, name: str, holder: Reservation | None = None) -> AgentRecord:
        """The agent's record, adding it if it is new and remaking any missing folder inside the home.

        A new name that is reserved can be added only for its `holder`.
        """
        name = legal_name(name)
        if not self.has(name):
            with self.locked():
                if not self.has(name):
                    self._check_not_reserved(name, holder)
                    return self._add(self._record(name, None, None, False), None)
        record = self.get(name)
        if not record.adopted:
            self._make_folders(record)
        return record

    def add(
        self,
        name: str,
        *,
        inbox: Path | None = None,
        outbox: Path | None = None,
        secret: str | None = None,
        loose: bool = False,
        remote: bool = False,
    ) -> AgentRecord:
        """Adds an agent. Repeating the same call changes nothing; a different one is refused."""
        name = legal_name(name)
        folders = [str(folder.expanduser().resolve()) if folder else None for folder in (inbox, outbox)]
        record = self._record(name, folders[0], folders[1], loose, remote)
        with self.locked():
            if not self.has(name):
                self._check_not_reserved(name, None)
                self._check_folders(record)
                self._check_nothing_is_left_behind(record)
                return self._add(record, secret)
            if self.get(name) != record or secret not in (None, self.key(name).secret()):
                if record.is_service or name == HUMAN:
                    raise HomeError(f"{name!r} is part of the bus and cannot be changed; choose another name")
                raise HomeError(f"{name!r} exists with other settings; run 'cns agent remove {name}' first")
        return self.ensure(name)

    def replace_remote(self, name: str, mailbox: Path, secret: str) -> AgentRecord:
        """On a host that joins: takes the place and the key from an invitation, whatever was there."""
        with self.locked():
            return self._add(self._record(name, f"{mailbox}/inbox", f"{mailbox}/outbox", False, True), secret)

    def remove(self, name: str, *, reserved: bool = False) -> AgentRecord:
        """Ends the agent. No mail is deleted: what waits is readable again if the name is added back."""
        with self.locked():
            record = self.get(name)
            if record.is_service or record.name == HUMAN:
                raise HomeError(f"{record.name!r} is part of the bus and cannot be removed")
            if not reserved and self.reservations().peer_of(record.name):
                raise HomeError(f"{record.name!r} is a peer; use 'cns link remove'")
            if not reserved and self.reservations().is_pool(record.name):
                raise HomeError(f"{record.name!r} is a pool; use 'cns pool remove'")
            (self.folder / f"{record.name}{membership.SUFFIX}").unlink(missing_ok=True)
            key = self.key(record.name)
            with suppress(
                HomeError, OSError
            ):  # only one key is kept, so a rotation must not be left half done
                self._resign(record, key.old.secret(), key.secret())
            remove_file(self.file_of(record.name))
            with suppress(FileNotFoundError):
                key.path.replace(key.removed.path)
            key.old.path.unlink(missing_ok=True)
            out_of_reach = record.adopted and not os.path.isdir(record.inbox)
            if not (out_of_reach or any(map(_holds_files, self.mail_folders(record)))):
                key.removed.path.unlink(missing_ok=True)
            if not record.adopted:
                for folder in (record.inbox, record.outbox, record.dead_letters, record.inbox.parent):
                    with suppress(OSError):  # not empty
                        folder.rmdir()
        return record

    def begin_rotation(self, name: str, secret: str | None = None) -> None:
        """Puts a new key in place. The transport finishes the rotation by removing the old one."""
        with self.locked():
            key = self.key(self.get(name).name)
            if key.path.exists() and self.reservations().peer_of(name.lower()):
                raise HomeError(f"{name!r} is a peer; use 'cns link rotate'")
            if key.old.path.exists() and key.old.secret() != key.secret():
                raise HomeError(f"the last rotation of {name!r} has not finished; see 'cns doctor'")
            with suppress(HomeError):  # a lost or damaged key is simply replaced
                key.old.write(key.secret())
            key.write(secret or new_secret())

    def mail_folders(self, record: AgentRecord) -> tuple[Path, ...]:
        """Where packets signed with the agent's key wait."""
        bus = self._home / "bus"
        return bus / "deferred" / record.name, record.inbox, record.dead_letters, bus / "later" / record.name

    def _record(
        self, name: str, inbox: str | None, outbox: str | None, loose: bool, remote: bool = False
    ) -> AgentRecord:
        own = self._mailboxes / name
        return AgentRecord(
            name,
            Path(inbox or own / "inbox"),
            Path(outbox or own / "outbox"),
            loose,
            bool(inbox or outbox),
            remote,
        )

    def _check_not_reserved(self, name: str, holder: Reservation | None) -> None:
        if (found := self.reservations().of_agent(name)) not in (None, holder):
            raise AgentNameError(f"the name {name!r} is reserved for {found}; choose another")

    def _check_folders(self, new: AgentRecord) -> None:
        """The transport empties an outbox, so one must never be, or hold, anything else."""
        for folder in (new.inbox, new.outbox) if new.adopted else ():
            if folder.is_relative_to(self._home) and not folder.is_relative_to(self._mailboxes / new.name):
                raise HomeError(f"{folder} is inside the home; adopt folders that lie outside it")
        if self._home.is_relative_to(new.outbox):
            raise HomeError(f"{new.outbox} holds the home, so it cannot be an outbox")
        for other in (new, *self.all()) if new.adopted else ():
            for owner, guest in ((new, other), (other, new)):
                inside = [guest.inbox, guest.dead_letters, *([guest.outbox] * (guest.outbox != owner.outbox))]
                if any(folder.is_relative_to(owner.outbox) for folder in inside):
                    raise HomeError(
                        f"{owner.outbox} cannot be the outbox of {owner.name!r}: "
                        f"it is, or holds, another folder of {guest.name!r}"
                    )

    def _check_nothing_is_left_behind(self, new: AgentRecord) -> None:
        """A removed agent's mail stays in the home, where nothing would look once it is added elsewhere."""
        before = self._record(new.name, None, None, False)
        for old, folder in ((before.inbox, new.inbox), (before.outbox, new.outbox)):
            if old != folder and _holds_files(old):
                raise HomeError(
                    f"{old} still holds mail of {new.name!r}; run 'cns agent add {new.name}', let it take "
                    "that mail, and remove it again"
                )

    def _add(self, record: AgentRecord, secret: str | None) -> AgentRecord:
        self._make_folders(record)
        key = self.key(record.name)
        if secret or not key.path.exists():
            key.write(secret or new_secret())
        if key.removed.path.exists():
            self._resign(record, key.removed.secret(), key.secret())
            key.removed.path.unlink()
        stored = {
            "inbox": str(record.inbox) if record.adopted else None,
            "outbox": str(record.outbox) if record.adopted else None,
            "loose": record.loose,
            "remote": record.remote,
            "added": time.time(),
        }
        AGENT_FORMAT.write(self.file_of(record.name), stored, indent=2)
        return record

    def _resign(self, record: AgentRecord, old: str, new: str) -> None:
        is_peer = bool(self.reservations().peer_of(record.name))
        for _ in resign_folders(self.mail_folders(record), record.name, old, new, is_peer):
            pass

    def _make_folders(self, record: AgentRecord) -> None:
        for folder in (record.inbox, record.outbox, *([] if record.adopted else [record.dead_letters])):
            for step in (*reversed(folder.parents), folder):
                if not os.path.lexists(step):
                    Place(step).open_or_make().close()
            if record.adopted and not folder.is_dir():
                raise HomeError(f"{folder} is not a directory")


def _holds_files(folder: Path) -> bool:
    try:
        return bool(os.listdir(folder))
    except OSError:
        return False
