"""cns dead list, show, replay and purge."""

import sys
from typing import Any

import click

from cns_bridge.bus.dead import replay as letters
from cns_bridge.cli import render
from cns_bridge.cli.mail.send import warn_if_stopped
from cns_bridge.cli.session import Session, agent_names, command, shared_options, with_id
from cns_bridge.errors import PacketError
from cns_bridge.operating import mail, wording
from cns_bridge.operating.dead import content_of
from cns_bridge.protocol.text import decode_text, error_line
from cns_bridge.timing.moments import local_time

_SHOWN_BYTES = 4000
_agent_option = click.option("--agent", shell_complete=agent_names, metavar="NAME", help="Only this agent's.")


@click.group(params=shared_options())
def dead() -> None:
    """Inspect, replay or delete packets that failed.

    \b
    Example:
      cns dead list
    """


def _select(session: Session, ids: tuple[str, ...], agent: str | None) -> list[letters.Found]:
    found = letters.dead_letters(session.home)
    if agent:
        owner = session.home.registry.get(agent)
        found = [one for one in found if one.owner == owner]
    missing = "among the dead letters; see 'cns dead list'"
    chosen = {
        one.key: one for prefix in ids for one in with_id(prefix, found, lambda one: one.letter.id, missing)
    }
    return list(chosen.values()) if ids else found


def _describe(found: letters.Found) -> dict[str, Any]:
    letter = found.letter
    return {
        "id": letter.id,
        "agent": letter.agent,
        "reason": letter.reason,
        "stage": letter.stage,
        "time": letter.time,
        "path": str(found.path),
        "original_name": letter.original_name,
    }


def _with_content(found: letters.Found) -> dict[str, Any]:
    sender, to, text = content_of(found, 200)
    return _describe(found) | {"from": sender, "to": to, "summary": text}


def _row(found: letters.Found) -> list[str]:
    letter, content = found.letter, content_of(found, 30)
    where = [wording.short_id(letter.id), letter.agent, letter.stage, local_time(letter.time)]
    return [*where, content.sender, content.text, error_line(letter.reason, 160)]


@command("list", group=dead)
@_agent_option
def list_letters(session: Session, agent: str | None) -> None:
    """List dead letters, oldest first.

    \b
    Example:
      cns dead list --agent scout
    """
    found = _select(session, (), agent)
    headings = "ID", "AGENT", "FAILED IN", "WHEN", "FROM", "MESSAGE", "REASON"
    session.report_table(map(_with_content, found), headings, map(_row, found), "There are no dead letters.")


@command(group=dead)
@click.argument("letter_id", metavar="ID")
@_agent_option
def show(session: Session, letter_id: str, agent: str | None) -> None:
    """Show a dead letter and why it failed.

    \b
    Example:
      cns dead show 3f2a
    """
    for found in _select(session, (letter_id,), agent):
        facts, packet = _describe(found), found.packet()
        try:
            text = decode_text(found.store.read(found.letter)[:_SHOWN_BYTES], errors="replace")
        except PacketError as error:
            text = f"({error})"
        if packet and (shown := wording.without_notes(packet)) is not packet:
            packet, text = shown, shown.text
        lines = [f"{key}: {local_time(value) if key == 'time' else value}" for key, value in facts.items()]
        content = f"to {packet.header.destination_id}: {render.in_full(packet)}" if packet else text
        session.report(
            facts | {"packet": packet and packet.to_dict(), "text": text}, "\n".join([*lines, "", content])
        )


@command(group=dead)
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Replay every dead letter.")
@_agent_option
def replay(session: Session, ids: tuple[str, ...], everything: bool, agent: str | None) -> None:
    """Send dead letters on their way again.

    Mend the cause first: each is checked again where it failed.

    \b
    Example:
      cns dead replay 3f2a
    """
    if not (ids or everything):
        raise click.UsageError("give the ids to replay, or --all")
    for found in _select(session, ids, agent):
        letter = found.letter
        if letter.is_unreadable and everything:
            session.note(f"Passed over {found.path}: {letter.reason}")
            continue
        mail.replay(session.agent, found)
        session.report(_describe(found), f"Replayed {letter.id} into the {letter.stage} of {letter.agent}.")
    warn_if_stopped(session)


@command(group=dead)
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "unasked", is_flag=True, help="Delete every dead letter without asking.")
@_agent_option
def purge(session: Session, ids: tuple[str, ...], unasked: bool, agent: str | None) -> None:
    """Delete dead letters for good.

    With no ID it asks before it deletes them all. Off a terminal, that needs --all.

    \b
    Example:
      cns dead purge 3f2a
    """
    found = _select(session, ids, agent)
    count = wording.counted(len(found), "dead letter")
    if found and not (ids or unasked):
        if not (sys.stdin and sys.stdin.isatty()):
            raise click.UsageError(f"give the ids to delete, or --all to delete {count}")
        click.confirm(f"Delete {count}?", abort=True, err=True)
    letters.purge(session.home, *found)
    session.report({"purged": len(found)}, f"Deleted {count}.")
