"""cns publish."""

import sys
from contextlib import closing, suppress
from typing import Any

import click

from cns_bridge.bus.home import Home
from cns_bridge.bus.topics.requests import check_room_to_retain
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.cli.mail.attachments import attach_option, read_attachments, thread_option
from cns_bridge.cli.mail.later import delay_options
from cns_bridge.cli.mail.send import data_option, parsed_with, priority_option, schema_option, warn_if_stopped
from cns_bridge.cli.session import SECONDS, Session, command
from cns_bridge.errors import HomeError, SettingsError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.topics import check_topic


@command()
@click.argument("topic")
@click.argument("text", required=False)
@data_option
@click.option("--retain", is_flag=True, help="Keep it as the topic's last value. An empty one clears that.")
@click.option("--ttl", type=SECONDS, help="Drop it if it is still unread after this long.")
@delay_options
@click.option(
    "--intent", metavar="I", callback=parsed_with(Intent), help=f"{', '.join(Intent)}. [default: sense]"
)
@priority_option
@schema_option
@thread_option
@attach_option
def publish(session: Session, topic: str, text: str | None, **fields: Any) -> None:
    """Send one copy to each subscriber of a topic.

    TOPIC is lower-case words joined by dots. TEXT left out, or -, is read from standard input.

    \b
    Example:
      cns publish boat.depth --data '{"metres": 4.2}' --retain
    """
    home, name = session.home, session.agent.agent_id
    check_topic(topic)
    read_attachments(session, fields)
    data_says_it = (
        text is None
        and (fields["data"] is not None or fields["attachments"])
        and sys.stdin
        and sys.stdin.isatty()
    )
    message = "" if data_says_it else session.text(text)
    if not home.is_joined:  # which cannot know, and gets a bounce
        with suppress(
            SettingsError, HomeError
        ):  # the transport runs on the last sound settings, and will judge
            _check(
                home,
                name,
                topic,
                retains=bool(fields["retain"] and (message or fields["data"] or fields["attachments"])),
            )
    packet_id = session.agent.publish(topic, message, **fields).id
    session.report({"id": packet_id, "packet_id": packet_id, "topic": topic}, packet_id)
    warn_if_stopped(session)


def _check(home: Home, name: str, topic: str, *, retains: bool) -> None:
    """Raises now what would otherwise come back as a bounce."""
    rules = Rules.of(home)
    rules.check_publish(name, topic)
    if retains:
        with closing(TopicStore.snapshot(home)) as store:
            check_room_to_retain(store, rules, topic, home.clock.now())
