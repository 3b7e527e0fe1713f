"""cns sense."""

import json
import sys
from typing import Any

import click

from cns_bridge.cli.mail.attachments import thread_option
from cns_bridge.cli.mail.send import priority_option
from cns_bridge.cli.session import SECONDS, Session, command, timeout_option
from cns_bridge.contracts.schemas import MATCH_SCHEMA, WAITING_SCHEMA
from cns_bridge.contracts.telemetry import TelemetryFrame
from cns_bridge.errors import CnsError
from cns_bridge.operating import wording
from cns_bridge.operating.services import require_pincher
from cns_bridge.pincher.records import PINCHER
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.envelope import wrap
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet


def how_to_confirm(waiting: dict[str, Any]) -> str:
    identity = "" if waiting["asked"] == HUMAN else f" --as {waiting['asked']}"
    answer = f"cns reply {wording.short_id(waiting['confirmation'])} yes{identity}"
    return f"To run it: {answer}"


def _fields(reply: Packet) -> dict[str, Any]:
    """For --json. Whatever the outcome, `slots` are the reflex's, and `say` is what to speak, if anything."""
    data = {"slots": {}, "offer": None, **reply.data}
    if "fulfillment_status" in data:
        return {"say": None, **data, "slots": data.get("reflex_slots", {}), "equipped": data["slots"]}
    is_answer = not reply.is_bounce and data.get("outcome") not in ("novel", "refused", "waiting")
    return {**data, "say": (reply.text or None) if is_answer else None}


def _described(reply: Packet) -> tuple[str, str | None]:
    """What to tell a person beside what is said, and the error to end with, if any."""
    data: dict[str, Any] = reply.body.data
    if "fulfillment_status" in data:
        frame = TelemetryFrame.from_dict(data)
        status = frame.fulfillment_status
        if frame.say:
            return "", None if status.ok else f"the reflex ended with {frame.summary()}"
        fired = f"{data.get('reflex')} fired ({data.get('match')}, {data.get('confidence') or 0:.2f})"
        if not data.get("action"):
            fired += ", but has no action, so nothing ran"
        readings = {key: value for key, value in frame.sensor_data.to_dict().items() if value}
        text = f"{fired}. {frame.summary()}" + (f"\nsensors: {json.dumps(readings)}" if readings else "")
        return text, None if status.ok else f"the reflex ended with {status.label}"
    if reply.is_bounce or (reply.body.schema == MATCH_SCHEMA and data.get("outcome") == "refused"):
        return "", reply.body.message
    return reply.body.message if data.get("outcome") in ("novel", "waiting") else "", None


def _outcome(reply: Packet) -> str | None:
    return reply.body.data.get("outcome") if reply.body.schema == MATCH_SCHEMA else None


def _exchange(session: Session, stimulus: Packet, timeout: float, wait: float | None) -> Packet:
    """Sends the stimulus, prints what comes of it, and returns the first reply."""
    agent = session.agent
    with agent.reader.expect(stimulus.header.packet_id) as replies:

        def next_reply(seconds: float, silence: str) -> Packet:
            claim = replies.claim(lambda reply: agent.answers(reply, PINCHER), seconds)
            if claim is None:
                raise TimeoutError(silence)
            reply = claim.packet
            note, error = _described(reply)
            fields = {
                **_fields(reply),
                "message": reply.body.message,
                "stimulus_id": stimulus.header.packet_id,
            }
            session.report(fields, fields["say"] or None)
            if note:
                session.hint(note)
            claim.finish()
            if error:
                raise CnsError(error)
            return reply

        agent.transport.send(stimulus)
        first = next_reply(timeout, f"nothing came back within {timeout:g} s; see 'cns status'")
        if _outcome(first) == "novel":
            later = "The answer will come as mail; see 'cns recv --wait 30'."
            if wait is not None:
                next_reply(wait, f"hermes did not answer within {wait:g} s. {later}")
            else:
                session.hint(later)
        elif first.body.schema == WAITING_SCHEMA:
            session.hint(how_to_confirm(first.data))
            if wait is not None:
                next_reply(wait, f"no telemetry came within {wait:g} s; it will come as mail")
    return first


@command()
@click.argument("text", required=False)
@timeout_option(30.0, "How long to wait for the reply.")
@click.option(
    "--wait", type=SECONDS, help="Also wait this long for the answer from hermes, or for a confirmation."
)
@priority_option
@thread_option
def sense(
    session: Session,
    text: str | None,
    timeout: float,
    wait: float | None,
    priority: Priority | None,
    thread: str | None,
) -> None:
    """Send a stimulus and print what is to be said.

    That is what the action said, the reflex's reply, or a question. All else goes to standard error. In a
    thread, the next stimulus answers the question; with none, on a terminal, you type it. The exit code is 1
    if it was refused or its action failed. TEXT left out is read from standard input.

    \b
    Example:
      cns sense "stop the engine"
    """
    agent = session.agent
    require_pincher(session.home)
    message = session.text(text)
    if not message.strip():
        raise click.UsageError("the stimulus is empty")
    is_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    if can_ask := is_terminal and not (thread or session.json):
        thread = f"terminal-{new_id()}"
    while message.strip():
        stimulus = agent.compose(Intent.SENSE, wrap({}, thread=thread), message, priority, PINCHER)
        if _outcome(_exchange(session, stimulus, timeout, wait)) != "asked" or not can_ask:
            return
        message = sys.stdin.readline().removesuffix("\n")
    session.note("No answer, so nothing ran.")
