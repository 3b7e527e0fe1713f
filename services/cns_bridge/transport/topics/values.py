"""Decides whether a publication becomes its topic's last value, and hands it to the store."""

from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.bus.topics.unsaved import Effect, is_empty
from cns_bridge.transport.routing.mail import Mail

_TOO_CLOSE = 0.25  # seconds within which the bus's times do not say which of two readings came first


class Values:
    """Urgent mail overtakes and senders take turns, so the reading that is routed last may not be the newest."""

    def __init__(self, store: TopicStore) -> None:
        self._store = store
        self._newest: dict[str, tuple[str, str, float]] = {}  # its sender, its priority, and when it was made

    def note(self, topic: str, mail: Mail, began: float, *, retain: bool) -> Effect:
        """`began` is when it reached the bus."""
        sender, priority, asked = mail.header.origin_id, mail.header.priority, mail.terms.asked
        made = began - asked.get("age", 0)
        known = self._newest.get(topic)
        # The bus keeps one sender's packets of one priority in order, whatever their times say.
        newest = not known or made >= known[2] - _TOO_CLOSE or known[:2] == (sender, priority)
        if newest:
            self._newest[topic] = sender, priority, made
        effect = Effect(began, retain, newest)
        self._store.note_value(
            topic, None if retain and clears(mail) else mail.payload, asked.get("ttl"), effect
        )
        return effect

    def forget(self, topic: str) -> None:
        self._newest.pop(topic, None)


def clears(mail: Mail) -> bool:
    """Whether a publication with `retain` is empty, and so ends the retained value."""
    return is_empty(mail.packet())
