"""cns inbox, cns recv, cns redeliver, cns reply."""

import sys
import time
from math import inf
from pathlib import Path
from typing import Any

import click

from cns_bridge.cli import render
from cns_bridge.cli.mail.attachments import (
    attach_option,
    hand_over,
    only_thread_option,
    read_attachments,
    save_option,
)
from cns_bridge.cli.mail.pipes import Pipe
from cns_bridge.cli.mail.send import data_option, priority_option, warn_if_stopped
from cns_bridge.cli.session import SECONDS, Session, agent_names, command, with_id
from cns_bridge.client.taken import Taken
from cns_bridge.contracts import confirm
from cns_bridge.errors import CnsError
from cns_bridge.operating import answers, wording
from cns_bridge.operating.mail import answer
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet


@command()
@click.option("--full", is_flag=True, help="Show each packet whole.")
@only_thread_option
def inbox(session: Session, full: bool, thread: str | None) -> None:
    """List waiting packets without taking them.

    A question that no rule or model could answer is shown with its asker and the best answer so far.
    A request to confirm an action is shown whole, with the time that is left.

    \b
    Example:
      cns inbox --as pilot
    """
    packets = [packet for _, packet in session.agent.reader_of(thread).waiting()]
    if session.json or full:
        for packet in packets:
            session.report(packet.to_dict(), render.in_full(packet))
    elif packets:
        rows: list[list[str | None]] = [
            [wording.short_id(p.header.packet_id), wording.sender(p), wording.kind(p), wording.gist(p)]
            for p in packets
        ]
        headings = ["ID", "FROM", "KIND", "MESSAGE"]
        if any(packet.topic for packet in packets):
            headings.append("TOPIC")
            rows = [[*row, packet.topic] for row, packet in zip(rows, packets, strict=True)]
        if any(offers := [wording.best_answer(packet, 60) for packet in packets]):
            headings.append("BEST ANSWER SO FAR")
            rows = [[*row, offer] for row, offer in zip(rows, offers, strict=True)]
        session.say(render.table(headings, rows))
    if not packets:
        session.hint(f"Nothing waits for {session.identity}{' in that thread' * bool(thread)}.")


@command()
@click.option("--wait", type=SECONDS, default=0.0, help="How long to wait for the first packet.")
@click.option("--all", "everything", is_flag=True, help="Take every waiting packet.")
@click.option("--max", "most", metavar="N", type=click.IntRange(1), help="Take at most N of those that wait.")
@only_thread_option
@save_option
def recv(
    session: Session, wait: float, everything: bool, most: int | None, thread: str | None, save: Path | None
) -> None:
    """Take the next packet and print it.

    A packet is removed only once it is printed, and through a pipe only once it is read. With none to
    take the exit code is 3, but 0 for --all without --wait.

    \b
    Example:
      cns recv --wait 10 --json
    """
    if sys.stdout is None:  # print would then drop the packet without an error
        raise CnsError("standard output is closed, so nothing was taken")
    reader, taken = session.agent.reader_of(thread), Taken(session.home, session.identity)
    claim = reader.claim(wait)
    if claim is None and (wait or not everything):
        raise TimeoutError(
            f"nothing came for {session.identity} within {wait:g} s; --wait sets how long to wait"
        )
    left = most or (inf if everything else 1)
    pipe = Pipe(sys.stdout)
    while claim:
        try:
            taken.add(claim.packet)
            hand_over(session, claim.packet, render.in_full(claim.packet), save)
            pipe.wait_until_read()
            claim.finish()
        finally:
            claim.release()
        left -= 1
        claim = reader.claim() if left else None


@command()
@click.argument("packet_id", metavar="ID")
@click.option(
    "--from", "sender", metavar="NAME", shell_complete=agent_names, help="Its sender, if two used that id."
)
def redeliver(session: Session, packet_id: str, sender: str | None) -> None:
    """Put a packet that you took back in your inbox.

    It comes from the journal, with its origin, id and age. ID may be any unique prefix; find it with
    'cns tail --once --agent NAME' or 'cns ledger search'.

    \b
    Example:
      cns redeliver 3f2a --as pilot
    """
    packet = session.agent.redeliver(packet_id, sender=sender)
    session.report(
        {"id": packet.id, "packet_id": packet.id, "from": packet.sender, "to": session.identity},
        f"{wording.short_id(packet.id)} from {packet.sender} is back in the inbox of {session.identity}.",
    )


@command()
@click.argument("packet_id", metavar="ID")
@click.argument("text", required=False)
@click.option("--accept", is_flag=True, help="Answer a waiting question with its best answer so far.")
@click.option("--action", metavar="NAME", help="For a stimulus: the action to propose as its reflex.")
@data_option
@priority_option
@attach_option
def reply(
    session: Session, packet_id: str, text: str | None, accept: bool, action: str | None, **fields: Any
) -> None:
    """Answer a packet that is waiting, or was taken lately.

    A waiting packet is removed. ID may be any unique prefix.

    \b
    Example:
      cns reply 3f2a "yes, go ahead"
      cns reply 3f2a --accept
    """
    if accept and text is not None:
        raise click.UsageError("give TEXT or --accept, not both")
    agent, taken = session.agent, Taken(session.home, session.identity)
    candidates = [*agent.reader.waiting(), *((None, packet) for packet in taken.packets())]
    missing = f"among the packets that {session.identity} has waiting or took lately; see 'cns inbox'"
    file, packet = with_id(packet_id, candidates, lambda found: found[1].header.packet_id, missing)[0]
    if packet.is_notice:
        raise CnsError("that is a notice, and notices are never answered; take it with 'cns recv'")
    read_attachments(session, fields)
    if action:
        _check_action(packet, action, waiting=bool(file))
        fields["data"] = {**(fields["data"] or {}), "action": action}
    message = _best_answer(packet) if accept else "" if action and text is None else session.text(text)
    if wording.is_question(packet) and not (message.strip() or fields["data"]):
        raise CnsError("the answer is empty, so the question stays open; give the answer as TEXT")
    given = {name: value for name, value in fields.items() if value is not None}
    if wording.is_question(packet) and session.identity == HUMAN:
        answers.require_unsettled(session.home, packet.id)
    has_expired = confirm.is_request(packet) and time.time() > packet.body.data.get("deadline", inf)
    if confirm.is_request(packet) and session.identity == HUMAN and not (has_expired or any(given.values())):
        sent = answers.settle_confirmation(agent, packet.id, message)[0].id
    else:
        sent = answer(agent, packet, file, message, **given).id
    session.report({"id": sent, "packet_id": sent, "to": packet.header.origin_id}, sent)
    if has_expired:
        session.note("That request has expired, so nothing will run.")
    elif confirm.is_request(packet) and not confirm.is_yes(message):
        session.note("Only the one word yes confirms, so the action is refused.")
    warn_if_stopped(session)


def _best_answer(packet: Packet) -> str:
    best = packet.body.data.get("best_answer") if wording.is_question(packet) else None
    if not best:
        raise CnsError("that is no waiting question with a best answer so far; give the answer as TEXT")
    return str(best)


def _check_action(packet: Packet, action: str, *, waiting: bool) -> None:
    """What a taken packet offered is not kept, so there the escalator alone checks the name."""
    offered = packet.body.data.get("actions", [])
    if not wording.is_question(packet) or (waiting and not offered):
        raise CnsError("--action is for a stimulus that the escalator asks about, when actions are declared")
    if waiting and action not in offered:
        raise CnsError(f"there is no action named {action!r:.80}; cns.toml declares: {', '.join(offered)}")
