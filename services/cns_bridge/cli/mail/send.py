"""cns send, cns ask."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cns_bridge._native import parser
from cns_bridge.cli.mail.attachments import (
    attach_option,
    hand_over,
    read_attachments,
    save_option,
    thread_option,
)
from cns_bridge.cli.mail.later import delay_options, ttl_option
from cns_bridge.cli.session import Session, agent_names, command, timeout_option
from cns_bridge.errors import BounceError, CnsError, PacketError
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.limits import NESTING_CEILING
from cns_bridge.protocol.names import EVERYONE

# `cns serve NAME &` adds its agent a moment after the shell has moved on to `cns ask NAME`.
_NEW_AGENT_GRACE = 1.5


def parsed_with(convert: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    """An option's callback that turns a PacketError into wrong usage."""

    def callback(ctx: click.Context, param: click.Parameter, value: str | None) -> Any:
        try:
            return None if value is None else convert(value)
        except PacketError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _json_object(text: str) -> dict[str, Any]:
    data = parser.loads(text.encode(errors="surrogatepass"), NESTING_CEILING)
    if not isinstance(data, dict):
        raise PacketError("it must be a JSON object, such as '{\"depth\": 12}'")
    return data


intent_option = click.option(
    "--intent",
    metavar="I",
    callback=parsed_with(Intent),
    shell_complete=click.Choice(list(map(str, Intent))).shell_complete,
    help=f"{', '.join(Intent)}. [default: query]",
)
priority_option = click.option(
    "--priority",
    metavar="P",
    callback=parsed_with(Priority),
    shell_complete=click.Choice(list(map(str, Priority))).shell_complete,
    help=f"{', '.join(Priority)}.",
)
data_option = click.option(
    "--data", metavar="JSON", callback=parsed_with(_json_object), help="A JSON object to carry."
)
schema_option = click.option("--schema", metavar="NAME", help="The kind of payload.")


def check_recipient(session: Session, name: str, patience: float = 0) -> None:
    """Raises AgentNameError, offering the nearest name, unless mail for `name` has somewhere to go."""
    if name != EVERYONE and not session.home.is_joined:  # which knows no other agent, and gets a bounce
        registry, resolved = session.home.registry, session.home.resolve(name)
        deadline = time.monotonic() + patience
        while not registry.has(resolved) and registry.is_local(resolved) and time.monotonic() < deadline:
            time.sleep(0.02)
        registry.mailbox_of(resolved)


def warn_if_stopped(session: Session) -> None:
    if not session.is_running():
        session.note("The bus is not running, so this waits in the outbox. Start it with 'cns up --detach'.")


@command()
@click.argument("to", shell_complete=agent_names)
@click.argument("text", required=False)
@intent_option
@priority_option
@data_option
@schema_option
@ttl_option
@delay_options
@thread_option
@attach_option
def send(session: Session, to: str, text: str | None, **fields: Any) -> None:
    """Send a packet and print its id.

    TO is an agent, or '*' for all but the services. TEXT left out, or -, is read from standard input.

    \b
    Example:
      cns send pilot "turn north" --intent command --priority high
    """
    check_recipient(session, to)
    read_attachments(session, fields)
    packet_id = session.agent.send(message=session.text(text), destination_id=to, **fields).header.packet_id
    session.report({"id": packet_id, "packet_id": packet_id, "to": to.lower()}, packet_id)
    warn_if_stopped(session)


@command()
@click.argument("to", shell_complete=agent_names)
@click.argument("text", required=False)
@timeout_option(30.0, "How long to wait, once it is due.")
@intent_option
@priority_option
@data_option
@schema_option
@ttl_option
@delay_options
@thread_option
@attach_option
@save_option
@click.option("--follow", "is_followed", is_flag=True, help="Print progress and pieces as they come.")
@click.option(
    "--id", "packet_id", metavar="ID", help="An id of your own. Asking again with it gives the same reply."
)
def ask(
    session: Session,
    to: str,
    text: str | None,
    timeout: float,
    save: Path | None,
    is_followed: bool,
    **fields: Any,
) -> None:
    """Send a query and print the reply.

    With '*' as TO, print every reply that comes in time. With --follow, each update starts the timeout again.

    \b
    Example:
      cns ask upper hello
    """
    from cns_bridge.cli.mail.jobs import follow, offering_to_cancel, reply_text  # which `send` is spared

    check_recipient(session, to, min(timeout, _NEW_AGENT_GRACE))
    fields["intent"] = fields["intent"] or Intent.QUERY
    read_attachments(session, fields)
    message = session.text(text)
    warn_if_stopped(session)
    if to == EVERYONE and not is_followed:
        replies = session.agent.broadcast(message, timeout=timeout, **fields)
        if not replies:
            raise TimeoutError(f"nobody replied within {timeout:g} s; see 'cns status'")
        for reply in replies:
            hand_over(session, reply, f"{reply.sender}: {reply.text}", save)
        return
    agent = session.agent
    draft = agent.compose(message=message, destination_id=to, **fields)  # checks it, and finds it an id
    fields.update(packet_id=draft.id, attachments=draft.attachments)
    try:
        if is_followed:
            follow(session, agent.start(to, message, **fields), agent.wait_for(draft, timeout), save)
            return
        with offering_to_cancel(session, draft.id):
            reply = agent.ask(to, message, timeout=timeout, **fields)
    except BounceError as error:
        if not error.packet.data.get("dead_letter"):
            raise
        where = f" on {bus}" if (bus := error.packet.data.get("bus")) else ""
        raise CnsError(f"{error}\nIt is kept as a dead letter; see 'cns dead list'{where}.") from None
    hand_over(session, reply, reply_text(reply), save)
