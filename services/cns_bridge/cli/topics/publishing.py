"""cns publish."""

import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import click

from cns_bridge.bus.topics.requests import check_room_to_retain
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.cli.mail.attachments import attach_option, read_attachments, thread_option
from cns_bridge.cli.mail.later import delay_options
from cns_bridge.cli.mail.send import data_option, parsed_with, priority_option, schema_option, warn_if_stopped
from cns_bridge.cli.session import SECONDS, Session, command
from cns_bridge.errors import CnsError, HomeError, PacketError, SettingsError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.topics import check_topic


@command()
@click.argument("topic")
@click.argument("text", required=False)
@data_option
@click.option("--lines", is_flag=True, help="Publish each line of standard input, as it comes.")
@click.option(
    "--retain", is_flag=True, help="Give it to later subscribers too. An empty one clears the value."
)
@click.option("--ttl", type=SECONDS, help="Drop it if it is still unread after this long.")
@delay_options
@click.option(
    "--intent", metavar="I", callback=parsed_with(Intent), help=f"{', '.join(Intent)}. [default: sense]"
)
@priority_option
@schema_option
@thread_option
@attach_option
def publish(session: Session, topic: str, text: str | None, lines: bool, **fields: Any) -> None:
    """Send one copy to each subscriber of a topic.

    TOPIC is words joined by dots, and is taken in lower case. TEXT left out, or -, is read from standard input.
    With --lines, a line that is a JSON object becomes the data, and any other the message.

    \b
    Example:
      cns publish boat.depth --data '{"metres": 4.2}' --retain
      rtl_433 -F json | cns publish garden.weather --lines
    """
    topic = check_topic(topic)
    if lines and text not in (None, "-"):
        raise click.UsageError("--lines reads standard input, so give no TEXT")
    read_attachments(session, fields)
    if lines:
        _publish_lines(session, topic, fields)
        return
    data_says_it = (
        text is None
        and (fields["data"] is not None or fields["attachments"])
        and sys.stdin
        and sys.stdin.isatty()
    )
    message = "" if data_says_it else session.text(text)
    _check(
        session,
        topic,
        retains=bool(fields["retain"] and (message or fields["data"] or fields["attachments"])),
    )
    _publish(session, topic, message, fields)
    warn_if_stopped(session)


def _publish(session: Session, topic: str, message: str, fields: dict[str, Any]) -> None:
    packet_id = session.agent.publish(topic, message, **fields).id
    session.report({"id": packet_id, "packet_id": packet_id, "topic": topic}, packet_id)


def _publish_lines(session: Session, topic: str, fields: dict[str, Any]) -> None:
    """A line is read as a device's MQTT payload is. One that cannot be sent does not end the stream."""
    from cns_bridge.integrations.mqtt.translation import content_of

    _check(session, topic, retains=fields["retain"])
    warn_if_stopped(session)
    limits, refused = session.home.settings.limits, 0
    for number, line in enumerate(_lines(limits.max_packet_bytes), 1):
        try:
            message, data = content_of(line, limits)
            if message.strip() or data:
                _publish(session, topic, message, {**fields, "data": {**(fields["data"] or {}), **data}})
        except PacketError as error:
            session.note(f"Line {number} was not published: {error}")
            refused += 1
    if refused:
        raise CnsError(f"{refused:,} of the lines could not be published")


def _lines(longest: int) -> Iterator[bytes]:
    """Without their ends. Of a line that is too long, only enough is kept to show that."""
    while sys.stdin and (line := sys.stdin.buffer.readline(longest + 2)):
        rest = line
        while len(rest) == longest + 2 and not rest.endswith(b"\n"):
            rest = sys.stdin.buffer.readline(longest + 2)
        yield line.removesuffix(b"\n").removesuffix(b"\r")


def _check(session: Session, topic: str, *, retains: bool) -> None:
    """Raises now what would otherwise come back as a bounce."""
    home, name = session.home, session.agent.agent_id
    if home.is_joined:  # which cannot know
        return
    with suppress(SettingsError, HomeError):  # the transport runs on the last sound settings, and will judge
        rules = Rules.of(home)
        rules.check_publish(name, topic)
        if retains:
            with closing(TopicStore.snapshot(home)) as store:
                check_room_to_retain(store, rules, topic, home.clock.now())
