"""cns agent invite, and cns join."""

from pathlib import Path

import click

from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.home import invitation
from cns_bridge.cli.files import FOLDER, LocalPath
from cns_bridge.cli.greeting import greet
from cns_bridge.cli.session import Session, agent_names, command
from cns_bridge.client.agent import Agent
from cns_bridge.client.connection import BusMailbox
from cns_bridge.errors import CnsError

_GREETING_WITHIN = 3.0


@command()
@click.argument("name", shell_complete=agent_names)
@click.option("--dir", "shared", type=FOLDER, required=True, help="A folder that both hosts have mounted.")
@click.option(
    "--output",
    "-o",
    type=LocalPath(dir_okay=False, path_type=Path),
    help="Where to write the invitation. [default: in the home]",
)
@click.option("--owner", metavar="USER", help="Give the mailbox to this Unix user.")
def invite(session: Session, name: str, shared: Path, output: Path | None, owner: str | None) -> None:
    """Give an agent on another host a mailbox on a shared filesystem.

    The invitation holds the agent's key. Carry it to that host privately, not through the shared
    folder, and run 'cns join' there.

    \b
    Example:
      cns agent invite rover --dir /mnt/fleet
    """
    if output and not output.absolute().parent.is_dir():
        raise CnsError(f"there is no folder {output.absolute().parent} to write the invitation in")
    record, content = invitation.invite(session.main_home, name, shared, owner)
    path = (output or session.home.state_of("invitations") / f"{record.name}.json").absolute()
    write_file(path, content)
    mailbox = record.inbox.parent
    session.report(
        {
            "name": record.name,
            "file": str(path),
            "mailbox": str(mailbox),
            "inbox": str(record.inbox),
            "outbox": str(record.outbox),
        },
        f"Invited {record.name}, with its mailbox in {mailbox} ({filesystems.kind_of(str(mailbox))})\n"
        f"The invitation holds its key: {path}\n"
        f"Copy that file to the other host, and there run: cns join {path.name}",
    )


@command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--dir", "shared", type=FOLDER, help="The shared folder, if this host has it at another path.")
def join(session: Session, file: Path, shared: Path | None) -> None:
    """Set this host up as an invited agent.

    From then on, commands and connect() here act as that agent. No service runs on this host.

    \b
    Example:
      cns join rover.json --dir /media/fleet
    """
    home = session.location
    invited = invitation.read_invitation(file)
    invitation.check_joinable(home)
    mailbox = invitation.find_mailbox(invited, shared)
    # Before the key is stored, so that an old invitation cannot replace one that works.
    folders = BusMailbox(mailbox / "inbox", mailbox / "outbox", create_dirs=False)
    answered = greet(Agent(invited.name, folders, secret=invited.secret), "joined", _GREETING_WITHIN)
    record = invitation.join(home, invited, mailbox)
    kind = filesystems.kind_of(str(record.inbox))
    verdict = (
        "The bus answered." if answered else "The bus has not answered yet; try 'cns doctor' once it runs."
    )
    session.report(
        {
            "name": record.name,
            "home": str(home.path),
            "mailbox": str(record.inbox.parent),
            "answered": answered,
        },
        f"Joined as {record.name}, through {record.inbox.parent} ({kind}). {verdict}\nYou can delete {file} now.",
    )
