"""cns pulse."""

import json
import sys
from typing import Any

import click

from cns_bridge.cli.mail.send import parsed_with, priority_option
from cns_bridge.cli.reflexes.sense import how_to_confirm
from cns_bridge.cli.session import SECONDS, Session, command, timeout_option
from cns_bridge.contracts.chain import ORIGIN
from cns_bridge.contracts.pulse import Constraint, IntentType, ReasoningPulse
from cns_bridge.contracts.schemas import PULSE_SCHEMA, RESET_SCHEMA, STATE_SCHEMA, WAITING_SCHEMA
from cns_bridge.contracts.telemetry import TelemetryFrame
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.text import one_line


class _Pulse(click.Command):
    """Takes `-2` as a coordinate, and still refuses an option that it does not know."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A leading space hides the sign from the parser, and float() passes over it.
        spaced = [
            f" {word}" if word[:1] == "-" and word[1:].lstrip(".")[:1].isdigit() else word for word in args
        ]
        return super().parse_args(ctx, spaced)


def describe(frame: TelemetryFrame) -> str:
    sensed = frame.sensor_data.to_dict()
    readings = [*sensed.pop("extras").items(), *sensed.items()]
    rows = {
        "ran": ", ".join(frame.executed) if frame.reason else "",
        "said": one_line(frame.say or "", 200),
        "sensed": ", ".join(
            one_line(f"{key} {json.dumps(value, ensure_ascii=False)}", 200)
            for key, value in readings
            if value is not None
        ),
        "claw": f"{frame.state}, with {', '.join(frame.slots) or 'nothing'} equipped",
        "energy": f"{frame.energy:.2f} left, {frame.energy_spent:.2f} spent at tension "
        f"{frame.tension_at_execution:.2f}",
    }
    return "\n".join([frame.summary(), *(f"  {name:7}{text}" for name, text in rows.items() if text)])


def _build(
    intent: IntentType, target: tuple[float, ...], gravity: float, energy: float, limits: dict[str, Any]
) -> ReasoningPulse:
    if len(target) not in (0, 3):
        raise click.UsageError(f"give three coordinates or none, not {len(target)}: cns pulse {intent} 3 4 0")
    try:
        constraints = [
            Constraint.from_dict(
                {"kind": kind, "value": ",".join(value).split(",") if isinstance(value, tuple) else value}
            )
            for kind, value in sorted(limits.items())
            if value not in (None, ())
        ]
        x, y, z = target or ORIGIN
        return ReasoningPulse(intent, (x, y, z), gravity, energy, tuple(constraints))
    except PacketError as error:
        raise click.UsageError(str(error)) from None


@command(cls=_Pulse)
@click.argument("intent", required=False, callback=parsed_with(IntentType))
@click.argument("target", nargs=-1, type=float, metavar="[X Y Z]")
@click.option(
    "--gravity", type=float, default=0.5, show_default=True, metavar="G", help="How much it matters, 0 to 1."
)
@click.option(
    "--energy", type=float, default=1.0, show_default=True, metavar="E", help="The most that it may cost."
)
@click.option("--time-budget", type=SECONDS, help="It must be over this soon.")
@click.option("--energy-ceiling", type=float, metavar="E", help="A further cap on its cost.")
@click.option("--precision", type=float, metavar="P", help="The least precision that will do, 0 to 1.")
@click.option(
    "--require",
    "required_slots",
    multiple=True,
    metavar="SLOT",
    help="head, torso, arms, legs or special must be equipped.",
)
@click.option(
    "--avoid",
    "avoided_states",
    multiple=True,
    metavar="STATE",
    help="It must not be idle, thinking, acting or error.",
)
@click.option("--reset", is_flag=True, help="Send no pulse: take the Claw out of Error.")
@click.option("--state", is_flag=True, help="Send no pulse: show the Claw's state.")
@timeout_option(30.0, "How long to wait.")
@priority_option
def pulse(
    session: Session,
    intent: IntentType | None,
    target: tuple[float, ...],
    gravity: float,
    energy: float,
    reset: bool,
    state: bool,
    timeout: float,
    priority: Priority | None,
    **limits: Any,
) -> None:
    """Send a pulse to the Claw and print its telemetry.

    INTENT is navigate, interact, observe, equip, reflex or rest. The exit code is 1 unless the status is
    Success or PartialSuccess, or its action waits to be confirmed.

    \b
    Examples:
      cns pulse navigate 3 -4 0 --gravity 0.8
      cns pulse interact --require head --time-budget 2
      cns pulse --reset
    """
    if (intent is not None) + reset + state != 1:
        raise click.UsageError(f"give an intent ({', '.join(IntentType)}), or --reset, or --state")
    request: dict[str, Any] = {"intent": Intent.COMMAND, "priority": priority, "timeout": timeout}
    if intent:
        made = _build(intent, target, gravity, energy, limits)
        request.update(message=intent, data=made.to_dict(), schema=PULSE_SCHEMA, packet_id=made.pulse_id)
    elif reset:
        request.update(message="reset", schema=RESET_SCHEMA)
    else:
        request.update(intent=Intent.QUERY, schema=STATE_SCHEMA)
    # Left to wait in the bus, a pulse would move the Claw at some later time that nobody chose.
    for service in ("transport", "nmi"):
        if not session.is_running(service):
            raise CnsError(f"{service} is not running, so nothing was sent; start it with 'cns up --detach'")
    body = session.agent.ask("nmi", **request).body
    if state:
        held = ", ".join(body.data["slots"]) or "nothing"
        fault = f"\n{body.data['fault']}" if body.data["fault"] else ""
        session.report(body.data, f"{body.message}; {held} equipped{fault}")
        return
    if body.schema == WAITING_SCHEMA:
        session.report(body.data, body.message)
        session.hint(how_to_confirm(body.data))
        return
    frame = TelemetryFrame.from_dict(body.data)
    session.report(body.data, describe(frame))
    if not frame.fulfillment_status.ok:
        sys.exit(1)
