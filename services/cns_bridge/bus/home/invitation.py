"""Agents on other hosts. An invitation carries one agent's key and the place of its mailbox, and nothing else.

The host that joins gets a home of its own with that agent in it. No service ever runs there.
"""

import os
import stat
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from cns_bridge.bus.fs.folder import Place, write_file
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.config import Durability
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.home.tables import load_table
from cns_bridge.errors import HomeError
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.names import legal_name
from cns_bridge.protocol.text import decode_text

_FORMAT = RecordFormat()
_MAX_BYTES = 1 << 16

Document = TypeVar("Document")


@dataclass(frozen=True)
class Invitation:
    name: str
    secret: str
    mailbox: str
    durability: Durability
    hermes: str
    limits: Limits

    def __post_init__(self) -> None:
        legal_name(self.name), legal_name(self.hermes)


def invite(home: Home, name: str, shared: Path, owner: str | None = None) -> tuple[AgentRecord, bytes]:
    """Adds the agent with its mailbox in `shared`/NAME, and returns the invitation. Safe to repeat."""
    shared = shared.expanduser().resolve()
    mailbox = shared / legal_name(name)
    if mailbox.is_symlink():
        raise HomeError(f"{mailbox} is a link, and the bus follows none")
    shared.mkdir(parents=True, exist_ok=True)
    is_new = not mailbox.exists()
    record = home.registry.add(name, inbox=mailbox / "inbox", outbox=mailbox / "outbox", remote=True)
    # Whoever may write to the shared folder may use the mailbox. Not sticky: each side removes the other's files.
    mode = stat.S_IMODE(shared.stat().st_mode) & ~stat.S_ISVTX
    for path in (mailbox, record.inbox, record.outbox, record.dead_letters):
        with Place(path).open_or_make() as folder:
            if is_new and stat.S_IMODE(os.fstat(folder.fd).st_mode) != mode:
                os.fchmod(folder.fd, mode)
            if owner:
                os.fchown(folder.fd, _user_id(owner), -1)
    settings, secret = home.settings, home.registry.key(record.name).secret()
    invitation = Invitation(
        record.name,
        secret,
        str(mailbox),
        settings.durability,
        home.resolve("hermes"),
        settings.limits,
    )
    return record, _FORMAT.dumps(asdict(invitation), indent=2)


def read_invitation(path: Path) -> Invitation:
    return read_document(path, Invitation, _FORMAT, "cns agent invite")


def read_document(path: Path, kind: type[Document], form: RecordFormat, command: str) -> Document:
    """An invitation of any kind, however it was saved on its way."""
    try:
        with path.open("rb") as stream:
            document = form.loads(decode_text(stream.read(_MAX_BYTES)), path)
        return load_table(kind, document, "invitation")
    except ValueError as error:
        raise HomeError(f"{path} is not an invitation from '{command}': {error}") from None


def check_joinable(home: Home) -> None:
    if home.exists and not home.is_joined:
        raise HomeError(f"{home.path} is the home of a bus; join with another, such as --home ~/.cns-remote")


def find_mailbox(invitation: Invitation, shared: Path | None) -> Path:
    """`shared` is where this host has the shared folder, if elsewhere."""
    mailbox = Path(invitation.mailbox) if shared is None else shared.expanduser().resolve()
    if shared and not (mailbox.name == invitation.name and (mailbox / "inbox").is_dir()):
        mailbox /= invitation.name
    if not ((mailbox / "inbox").is_dir() and (mailbox / "outbox").is_dir()):
        raise HomeError(
            f"the mailbox of {invitation.name} is not at {mailbox}; mount the shared folder, "
            "and give its path on this host with --dir"
        )
    return mailbox.resolve()


def join(home: Home, invitation: Invitation, mailbox: Path) -> AgentRecord:
    """Sets `home` up for the invited agent. Joining again takes up a new key or a new place."""
    check_joinable(home)
    home.make_folders()
    limits = "".join(f"{key} = {value}\n" for key, value in asdict(invitation.limits).items())
    settings = (
        "# Written by 'cns join', from the settings of the bus.\n"
        f'version = 1\ndurability = "{invitation.durability}"\nhermes = "{invitation.hermes}"\n\n[limits]\n{limits}'
    )
    write_file(home.joined_file, f"{invitation.name}\n".encode())
    write_file(home.settings_file, settings.encode())
    return home.registry.replace_remote(invitation.name, mailbox, invitation.secret)


def _user_id(owner: str) -> int:
    import pwd

    try:
        return int(owner) if owner.isdecimal() else pwd.getpwnam(owner).pw_uid
    except KeyError:
        raise HomeError(f"there is no user named {owner!r}") from None
