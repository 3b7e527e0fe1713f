"""cns tail."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import click

from cns_bridge.bus.journal import Record, packet_of
from cns_bridge.bus.journal.brief import AllTraffic
from cns_bridge.cli.mail.attachments import only_thread_option
from cns_bridge.cli.session import Session, agent_names, command
from cns_bridge.operating import wording
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.moments import local_time

_SEGMENTS_TRIED = (1, 8)  # of the journal's newest, to find the packets to start with
_LOOK_EVERY = 0.05


def _names_in(record: Record) -> list[str]:
    recipients = [*(name for name, _ in record.get("copies", ())), *record.get("rest", ())]
    return [record.get("agent") or record["origin"], *recipients]


def _is_wanted(record: Record, name: str | None, thread: str | None) -> bool:
    if record["event"] not in ("routed", "refused") or (name and name not in _names_in(record)):
        return False
    return not thread or (record["event"] == "routed" and packet_of(record).thread == thread)


def _show(session: Session, moment: float, record: Record) -> None:
    sender, *recipients = _names_in(record)
    when = local_time(moment, date=False)
    if record["event"] == "refused":
        facts = {"id": record["dead_letter"], "agent": sender, "reason": record["reason"]}
        text = f"{wording.short_id(facts['id'])}  {sender} refused: {one_line(facts['reason'], 120)}"
    else:
        packet = wording.without_notes(packet_of(record))
        facts = {
            "id": record["id"],
            "to": recipients,
            "header": packet.header.to_dict(),
            "body": packet.body.to_dict(),
        }
        route = f"{wording.sender(packet)} -> {record.get('topic') or packet.header.destination_id}"
        text = f"{wording.short_id(record['id'])}  {route}  {wording.kind(packet)}  {wording.gist(packet)}"
    session.report({"event": record["event"], "time": moment, **facts}, f"{when}  {text}")


@command()
@click.option(
    "--lines",
    "-n",
    type=click.IntRange(0, 1_000_000),
    default=10,
    show_default=True,
    help="Recent packets to start with.",
)
@click.option(
    "--agent", shell_complete=agent_names, metavar="NAME", help="Only what this agent sends or receives."
)
@click.option("--once", is_flag=True, help="Print the recent packets and stop.")
@only_thread_option
def tail(session: Session, lines: int, agent: str | None, thread: str | None, once: bool) -> None:
    """Print traffic as it is routed or refused.

    \b
    Example:
      cns tail --agent pilot
    """
    name = agent and session.main_home.registry.get(session.main_home.resolve(agent)).name

    def read(follower: AllTraffic) -> Iterator[tuple[float, Record]]:
        for batch in follower.read():
            for record in batch.records:
                if _is_wanted(record, name, thread):
                    yield batch.time, record

    for segments in _SEGMENTS_TRIED:
        follower = AllTraffic(session.main_home)
        follower.seek_recent(segments)
        recent = deque(read(follower), maxlen=lines)
        if len(recent) == lines:
            break
    for moment, record in recent:
        _show(session, moment, record)
    with suppress(KeyboardInterrupt):
        while not once:
            time.sleep(_LOOK_EVERY)
            for moment, record in read(follower):
                _show(session, moment, record)
