"""cns sense."""

import json
from typing import Any

import click

from cns_bridge.cli.mail.send import priority_option
from cns_bridge.cli.session import SECONDS, Session, command
from cns_bridge.contracts.schemas import MATCH_SCHEMA
from cns_bridge.contracts.telemetry import TelemetryFrame
from cns_bridge.errors import CnsError
from cns_bridge.pincher.records import PINCHER
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.packet import Packet


def require_pincher(session: Session) -> None:
    for service in ("transport", PINCHER):
        if not session.is_running(service):
            stopped = (
                "pincher is not running"
                if service == PINCHER
                else "the bus is not running, and pincher needs it"
            )
            raise CnsError(f"{stopped}; start it with 'cns up --detach'")


def _described(reply: Packet) -> tuple[str, str | None]:
    """What to print, and the error to end with, if any."""
    data: dict[str, Any] = reply.body.data
    if "fulfillment_status" in data:
        frame = TelemetryFrame.from_dict(data)
        fired = f"{data.get('reflex')} fired ({data.get('match')}, {data.get('confidence') or 0:.2f})"
        readings = {key: value for key, value in frame.sensor_data.to_dict().items() if value}
        text = f"{fired}. {frame.summary()}" + (f"\nsensors: {json.dumps(readings)}" if readings else "")
        status = frame.fulfillment_status
        return text, None if status.ok else f"the reflex ended with {status.label}"
    if reply.body.schema == MATCH_SCHEMA and data.get("outcome") == "refused":
        return "", reply.body.message
    return reply.body.message, None


@command()
@click.argument("text", required=False)
@click.option(
    "--timeout", type=SECONDS, default=30.0, show_default=True, help="How long to wait for the reply."
)
@click.option("--wait", type=SECONDS, help="If it is novel, also wait this long for the answer from hermes.")
@priority_option
def sense(
    session: Session, text: str | None, timeout: float, wait: float | None, priority: Priority | None
) -> None:
    """Send a stimulus and print what came back.

    That is the telemetry, the reflex's reply, or word that the stimulus is novel. The exit code is 1 if it
    was refused or its action failed. TEXT left out is read from standard input.

    \b
    Example:
      cns sense "stop the engine"
    """
    agent = session.agent
    require_pincher(session)
    message = session.text(text)
    if not message.strip():
        raise click.UsageError("the stimulus is empty")
    stimulus = agent.compose(Intent.SENSE, None, message, priority, PINCHER)
    with agent.reader.expect(stimulus.header.packet_id) as replies:

        def next_reply(seconds: float, silence: str) -> Packet:
            claim = replies.claim(lambda reply: agent.answers(reply, PINCHER), seconds)
            if claim is None:
                raise TimeoutError(silence)
            reply = claim.packet
            shown, error = ("", reply.body.message) if reply.is_bounce else _described(reply)
            fields = {
                **reply.body.data,
                "message": reply.body.message,
                "stimulus_id": stimulus.header.packet_id,
            }
            session.report(fields, shown or None)
            claim.finish()
            if error:
                raise CnsError(error)
            return reply

        agent.transport.send(stimulus)
        first = next_reply(timeout, f"nothing came back within {timeout:g} s; see 'cns status'")
        if first.body.schema == MATCH_SCHEMA and first.body.data.get("outcome") == "novel":
            later = "The answer will come as mail; see 'cns recv --wait 30'."
            if wait is not None:
                next_reply(wait, f"hermes did not answer within {wait:g} s. {later}")
            elif not session.json:
                session.note(later)
