"""cns last, cns topics."""

import json
from typing import Any

import click

from cns_bridge.cli import render
from cns_bridge.cli.session import Session, command
from cns_bridge.errors import CnsError
from cns_bridge.protocol.text import one_line
from cns_bridge.protocol.topics import REST, check_topic
from cns_bridge.timing.spans import format_span


@command()
@click.argument("topic")
def last(session: Session, topic: str) -> None:
    """Print a topic's last value, retained or not.

    That is its message, or its data if it has none. Its age goes to standard error.

    \b
    Example:
      cns last boat.depth
    """
    topic = check_topic(topic)
    packet = session.agent.last(topic)
    if packet is None:
        raise CnsError(f"{topic} has no value; 'cns topics' lists those that have been published on")
    facts = {"topic": topic, "age": packet.age, "id": packet.id, "sender": packet.sender}
    session.report(
        {**facts, "message": packet.text, "data": packet.data, **packet.to_dict()},
        packet.text or json.dumps(packet.data),
    )
    session.hint(f"Published {format_span(packet.age or 0)} ago by {packet.sender}.")


@command()
@click.argument("pattern", default=REST)
@click.option("--subscriptions", is_flag=True, help="List the subscriptions alone.")
def topics(session: Session, pattern: str, subscriptions: bool) -> None:
    """List topics, with their subscribers, rates and ages.

    A topic is silent when it has missed its own usual pace several times over. DROPPED counts the copies
    that found a subscriber's inbox full.

    \b
    Example:
      cns topics 'boat.**'
    """
    found = session.agent.topic_overview(pattern)
    tables = []
    if found["topics"] and not subscriptions:
        headings = ("TOPIC", "PUBLISHED", "RATE", "AGE", "RETAINED", "DROPPED", "SUBSCRIBERS")
        tables.append(render.table(headings, [_row(topic) for topic in found["topics"]]))
    if found["subscriptions"]:
        rows = [
            (one["agent"], one["pattern"], "latest" if one["latest"] else "all")
            for one in found["subscriptions"]
        ]
        tables.append(render.table(("SUBSCRIBER", "PATTERN", "KEEPS"), rows))
    listed = "subscriptions" if subscriptions else "topics"
    session.report_each(found[listed], "\n\n".join(tables) or None)
    if not tables:
        session.hint(f"There are no {listed}; see 'cns subscribe --help'.")


def _row(topic: dict[str, Any]) -> list[object]:
    age, retained = (
        None if span is None else format_span(span) for span in (topic["age"], topic["retained_age"])
    )
    missed = topic["dropped_for"]
    names = (
        f"{name} ({missed[name]:,} dropped)" if name in missed else name for name in topic["subscribers"]
    )
    rate = "silent" if topic["silent"] else f"{topic['rate']:,.1f}/s"
    figures = f"{topic['published']:,}", rate, age, retained, f"{topic['dropped']:,}"
    return [topic["topic"], *figures, one_line(", ".join(names), 200) or None]
