"""cns inbox, cns recv, cns reply."""

import sys
from typing import Any

import click

from cns_bridge.cli import render
from cns_bridge.cli.send import data_option, priority_option, warn_if_stopped
from cns_bridge.cli.session import SECONDS, Session, command, with_id
from cns_bridge.client.taken import Taken
from cns_bridge.errors import CnsError


@command()
@click.option("--full", is_flag=True, help="Show each packet whole.")
def inbox(session: Session, full: bool) -> None:
    """List waiting packets without taking them.

    \b
    Example:
      cns inbox --as pilot
    """
    packets = [packet for _, packet in session.agent.reader.waiting()]
    if session.json or full:
        for packet in packets:
            session.report(packet.to_dict(), render.in_full(packet))
    elif packets:
        rows = [
            (render.short_id(p.header.packet_id), render.sender(p), render.kind(p), render.gist(p))
            for p in packets
        ]
        session.say(render.table(("ID", "FROM", "KIND", "MESSAGE"), rows))
    if not packets and not session.json:
        session.note(f"Nothing waits for {session.identity}.")


@command()
@click.option("--wait", type=SECONDS, default=0.0, help="How long to wait for the first packet.")
@click.option("--all", "everything", is_flag=True, help="Take every waiting packet.")
def recv(session: Session, wait: float, everything: bool) -> None:
    """Take the next packet and print it.

    A packet is removed only once it is printed. With none to take the exit code is 3, but 0 for
    --all without --wait.

    \b
    Example:
      cns recv --wait 10 --json
    """
    if sys.stdout is None:  # print would then drop the packet without an error
        raise CnsError("standard output is closed, so nothing was taken")
    reader, taken = session.agent.reader, Taken(session.home, session.identity)
    claim = reader.claim(wait)
    if claim is None and (wait or not everything):
        raise TimeoutError(
            f"nothing came for {session.identity} within {wait:g} s; --wait sets how long to wait"
        )
    while claim:
        try:
            taken.add(claim.packet)
            session.report(claim.packet.to_dict(), render.in_full(claim.packet))
            claim.finish()
        finally:
            claim.release()
        claim = reader.claim() if everything else None


@command()
@click.argument("packet_id", metavar="ID")
@click.argument("text", required=False)
@data_option
@priority_option
def reply(session: Session, packet_id: str, text: str | None, **fields: Any) -> None:
    """Answer a packet that is waiting, or was taken lately.

    A waiting packet is removed. ID may be any unique prefix.

    \b
    Example:
      cns reply 3f2a "yes, go ahead"
    """
    agent, taken = session.agent, Taken(session.home, session.identity)
    candidates = [*agent.reader.waiting(), *((None, packet) for packet in taken.packets())]
    missing = f"among the packets that {session.identity} has waiting or took lately; see 'cns inbox'"
    file, packet = with_id(packet_id, candidates, lambda found: found[1].header.packet_id, missing)[0]
    if packet.is_notice:
        raise CnsError("that is a notice, and notices are never answered; take it with 'cns recv'")
    message = session.text(text)
    claim = agent.reader.claim_file(file) if file else None
    if file and claim is None:
        raise CnsError("another reader has just taken that packet")
    try:
        answer = agent.reply(
            packet, message, **{name: value for name, value in fields.items() if value is not None}
        )
        if claim:
            taken.add(packet)
            claim.finish()
    finally:
        if claim:
            claim.release()
    assert answer
    sent = answer.header.packet_id
    session.report({"id": sent, "packet_id": sent, "to": packet.header.origin_id}, sent)
    warn_if_stopped(session)
