"""cns later, and the flags that say when a packet is delivered and for how long."""

import time
from typing import Any

import click

from cns_bridge.cli.session import SECONDS, Session, agent_names, command, shared_options, together, with_id
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.operating import wording
from cns_bridge.operating.services import wait_for_transport
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.moments import local_time
from cns_bridge.timing.spans import format_span

_PATIENCE = 10.0  # for the transport to take a packet that was sent a moment ago


def _checked(ctx: click.Context, param: click.Parameter, value: Any) -> Any:
    try:
        if value is not None:
            given = {name: ctx.params.get(name) for name in ("delay", "at")}
            envelope.admit(envelope.wrap({}, **{**given, str(param.name): value}))
            if param.name == "at":
                envelope.check_time_to_come(value, time.time())
    except PacketError as error:
        raise click.BadParameter(str(error)) from None
    return value


ttl_option = click.option(
    "--ttl",
    type=SECONDS,
    callback=_checked,
    help="It expires if it is not taken this soon, such as 90 or 5m.",
)


delay_options = together(
    click.option("--delay", type=SECONDS, callback=_checked, help="Deliver it after this long."),
    click.option(
        "--at", metavar="TIME", callback=_checked, help="Deliver it then, such as 2030-01-31T06:00+01:00."
    ),
)


@click.group(params=shared_options())
def later() -> None:
    """List or cancel what waits for its time.

    \b
    Example:
      cns later list
    """


@command("list", group=later)
@click.option(
    "--agent", shell_complete=agent_names, metavar="NAME", help="Only what is from or for this agent."
)
def list_waiting(session: Session, agent: str | None) -> None:
    """List delayed packets, retries and schedules, soonest first.

    \b
    Example:
      cns later list --agent pilot
    """
    from cns_bridge.operating.agenda import agenda

    items = agenda(session.main_home)
    if agent:
        name = session.home.registry.get(agent).name
        items = (item for item in items if name in (item["sender"], item["to"]))
    headings = "ID", "KIND", "DUE", "IN", "FROM", "TO", "MESSAGE"
    session.report_table(items, headings, map(_row, items), "Nothing is waiting for its time.")


def _row(item: dict[str, Any]) -> tuple[str, ...]:
    wait = item["due"] - time.time()
    kind = {"schedule": item.get("times"), "retry": f"attempt {item.get('attempt')}"}.get(item["kind"])
    return (
        wording.short_id(item["id"]),
        one_line(kind or item["kind"], 60),
        local_time(item["due"]),
        format_span(wait) if wait > 0 else "overdue",
        one_line(item["sender"], 64),
        one_line(item["topic"] or item["to"], 64),
        one_line(item["message"], 60),
    )


@command(group=later)
@click.argument("packet_id", metavar="ID")
def cancel(session: Session, packet_id: str) -> None:
    """Cancel a delayed packet. The start of its id will do.

    human may cancel any, and another agent its own.

    \b
    Example:
      cns later cancel 3f2a9c1e
    """
    from cns_bridge.bus.timing import later as held
    from cns_bridge.operating.agenda import schedules_of

    home, sender = session.main_home, None if session.identity == HUMAN else session.identity
    wait_for_transport(home, lambda: held.is_unrouted(home, packet_id), _PATIENCE)
    if not (found := held.find(home, packet_id, sender)):
        if packet_id in schedules_of(home):
            raise CnsError(
                f"that is a schedule: take [schedules.{packet_id}] out of cns.toml, and run 'cns reload'"
            )
        whose = f" of {sender}" if sender else ""
        missing = f"among the delayed packets{whose}; see 'cns later list'"
        if held.is_unrouted(home, packet_id):
            raise CnsError(
                "it is still in its sender's outbox; cancel it once the bus runs ('cns up --detach')"
            )
        found = with_id(packet_id, held.find(home, None, sender), lambda one: one[1].id, missing)
    if len(origins := sorted({packet.sender for _, packet in found})) > 1:
        raise CnsError(f"{' and '.join(origins)} each have a packet with that id; choose one with --as")
    if not held.cancel(home, [one for one, _ in found]):
        raise CnsError("it came due just now, and is on its way")
    packet_id = found[0][1].id
    session.report({"id": packet_id, "cancelled": True}, f"Cancelled {wording.short_id(packet_id)}.")
