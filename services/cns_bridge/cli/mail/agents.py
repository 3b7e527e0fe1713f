"""cns agent add, list, remove and rotate."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from cns_bridge.bus import naming
from cns_bridge.bus.home.keys import read_secret
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.cli.files import FOLDER
from cns_bridge.cli.mail.hosts import invite
from cns_bridge.cli.running.status import agents_table, mailboxes, usable_settings
from cns_bridge.cli.session import Session, agent_names, command, shared_options, timeout_option
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import names
from cns_bridge.operating import wording
from cns_bridge.operating.services import wait_for_transport
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import settings_of

_SECRET_FILE = click.Path(exists=True, dir_okay=False)


@click.group(params=shared_options())
def agent() -> None:
    """Add, list and remove agents, and rotate their keys.

    \b
    Example:
      cns agent add scout
    """


agent.add_command(invite)


def _describe(session: Session, record: AgentRecord) -> dict[str, Any]:
    return {
        "name": record.name,
        "inbox": str(record.inbox),
        "outbox": str(record.outbox),
        "key_file": str(session.home.registry.key(record.name).path),
        "loose": record.loose,
        "remote": record.remote,
        "service": record.is_service,
    }


def _given_secret(session: Session, path: str | None) -> str | None:
    """An adopted agent's secret may really end in a space, so one is pointed out and not dropped."""
    secret = read_secret(path) if path else None
    if secret and secret != secret.strip():
        session.note(
            f"Warning: the secret in {path} starts or ends with white space, which counts as part of it. "
            "If that is a slip, mend the file and give it to 'cns agent rotate NAME --secret-file'."
        )
    return secret


@command(group=agent)
@click.argument("name", shell_complete=agent_names)
@click.option("--inbox", type=FOLDER, help="Adopt this folder as its inbox.")
@click.option("--outbox", type=FOLDER, help="Adopt this folder as its outbox. The bus empties it.")
@click.option("--secret-file", type=_SECRET_FILE, help="Use the secret in this file, not a new one.")
@click.option("--loose", is_flag=True, help="Also accept unsigned JSON, Markdown and text from its outbox.")
@click.option("--does", metavar="TEXT", help="What it is for. Others see this, and so does its A2A card.")
def add(
    session: Session,
    name: str,
    inbox: Path | None,
    outbox: Path | None,
    secret_file: str | None,
    loose: bool,
    does: str | None,
) -> None:
    """Add an agent, or adopt one that has folders of its own.

    \b
    Example:
      cns agent add lucineer --inbox ~/.hermes/cns_inbox \\
          --outbox ~/.hermes/cns_outbox --secret-file secret.txt
    """
    if bool(inbox) != bool(outbox):
        raise click.UsageError("give both --inbox and --outbox, or neither")
    secret = _given_secret(session, secret_file)
    existed = session.main_home.registry.has(name.lower())
    record = session.home.registry.add(name, inbox=inbox, outbox=outbox, secret=secret, loose=loose)
    if does is not None:
        names.give_role(session.home, record.name, does)
    facts = _describe(session, record)
    lines = [f"{record.name} exists already." if existed else f"Added {record.name}."]
    lines += [
        f"  {label:7}{facts[key]}"
        for label, key in (("inbox", "inbox"), ("outbox", "outbox"), ("key", "key_file"))
    ]
    session.report(facts, "\n".join(lines))


@command("list", group=agent)
def list_agents(session: Session) -> None:
    """List the agents, services included.

    \b
    Example:
      cns agent list --json
    """
    states = mailboxes(session, usable_settings(session))
    described = (_describe(session, session.home.registry.get(one.name)) | asdict(one) for one in states)
    session.report_each(described, agents_table(states))


@command(group=agent)
@click.argument("name", shell_complete=agent_names)
def remove(session: Session, name: str) -> None:
    """Remove an agent and its key. No mail is deleted.

    \b
    Example:
      cns agent remove scout
    """
    home = session.home
    record = home.registry.get(name)
    settings = usable_settings(session)
    if record.name in settings.reserved_names:
        raise CnsError(f"{record.name} is declared in {home.settings_file}; take its table out first")
    if record.name in map(str.lower, settings.agents):
        raise CnsError(
            f"{record.name} is declared in {home.settings_file}; take [agents.{record.name}] out first"
        )
    wait_for_transport(home, lambda: mailbox_state(home, record, time.time(), 0).unsent, 3)
    state = mailbox_state(home, record, time.time(), 0)
    home.registry.remove(record.name)
    held = home.registry.reservations().of_agent(record.name)
    if held and held.name == record.name and held.kind in ("bridge", "proxy"):
        naming.release(home, record.name)
    left = state.waiting + state.claimed + state.unsent
    text = f"Removed {record.name}."
    if left:
        text += f" Its mailbox, {record.inbox.parent}, still holds {wording.counted(left, 'packet')}."
        text += " Add the agent again to read them."
    session.report({"name": record.name, "left": left}, text)


@command(group=agent)
@click.argument("name", shell_complete=agent_names)
@click.option("--secret-file", type=_SECRET_FILE, help="Use the secret in this file, not a new one.")
@timeout_option(60.0, "How long to wait for it to finish.")
def rotate(session: Session, name: str, secret_file: str | None, timeout: float) -> None:
    """Give an agent a new key, losing no mail.

    Its outbox is routed, its waiting mail is re-signed, and from then on the old key is refused. Programs
    that use connect() or the cns command follow by themselves.

    \b
    Example:
      cns agent rotate scout
    """
    registry = session.main_home.registry
    record = registry.get(name)
    key = registry.key(record.name)
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        step: Callable[[], None] = (
            (lambda: time.sleep(0.02)) if session.is_running() else borrow_transport(session, stack)
        )
        registry.begin_rotation(record.name, _given_secret(session, secret_file))
        while key.old.path.exists():
            if time.monotonic() >= deadline:
                raise TimeoutError(
                    f"the rotation of {record.name} has not finished, so its old key still works; "
                    "the transport will finish it when it can; see 'cns logs transport'"
                )
            step()
    text = f"Rotated the key of {record.name}. The new one is in {key.path}."
    if record.remote:
        text += " Its host needs it: run 'cns agent invite' again here, and 'cns join' there."
    session.report(_describe(session, record), text)


def borrow_transport(session: Session, stack: ExitStack) -> Callable[[], None]:
    """With the bus down, this process routes until the rotation is done."""
    from cns_bridge.runtime.service import Context
    from cns_bridge.transport.service import Transport

    stack.enter_context(roster.sole_copy(session.home, "transport"))
    return stack.enter_context(
        closing(Transport(Context("transport", session.home, settings_of(session.home))))
    ).step
