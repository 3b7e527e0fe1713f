"""What the bus keeps that an asker may read: its pinned notes, and the last values of topics.

Both are read from their keepers' files, so they are there while those services are down.
"""

import logging
from contextlib import closing
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.errors import CnsError
from cns_bridge.guardian.context.store import pinned_notes
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import SERVICES
from cns_bridge.runtime.settings.models import ModelSettings

log = logging.getLogger(__name__)

_MOST_TOPICS = 200


def known_of(asker: str, home: Home, settings: ModelSettings) -> dict[str, list[Any]]:
    """A service gets nothing: it may read every topic, and may be asking on anyone's behalf."""
    facts: dict[str, list[Any]] = {}
    for kind, wanted, read in (
        ("asker's pinned note", settings.notes, lambda: pinned_notes(home, asker)),
        ("last value", settings.topics, lambda: _last_values(home, asker, settings.topics)),
    ):
        try:
            if wanted and asker not in SERVICES:
                facts[kind] = read()
        except (CnsError, OSError) as error:
            log.warning("%s", error)
            facts.setdefault("could not be read", []).append(kind)
    return facts


def _last_values(home: Home, asker: str, patterns: list[str]) -> list[dict[str, Any]]:
    """In the order of the patterns, and for each the newest first."""
    rules, now, values = Rules.of(home), home.clock.now(), []
    with closing(TopicStore.snapshot(home)) as store:
        topics = dict.fromkeys(topic for one in patterns for topic in store.with_values(now, one))
        for topic in [topic for topic in topics if rules.may_subscribe(asker, topic)][:_MOST_TOPICS]:
            if value := store.last(topic, now):
                packet = value.replay(now)
                age = round(envelope.of(packet.body.data)["age"])
                content = {key: part for key, part in (("text", packet.text), ("data", packet.data)) if part}
                values.append({"topic": topic, "seconds old": age, **content})
    return values
