"""Publishing and subscribing. The transport answers, and raises BounceError for what it refuses."""

from collections.abc import Callable
from typing import Any, Unpack

from cns_bridge.client.sender import Extras
from cns_bridge.client.verbs.base import (
    Query,
    Request,
    Result,
    its_data,
    nothing,
    the_packet,
    unless_refused,
    verb,
)
from cns_bridge.contracts.schemas import (
    LAST_SCHEMA,
    SUBSCRIBE_SCHEMA,
    TOPICS_SCHEMA,
    TRIGGERS_SCHEMA,
    UNSUBSCRIBE_SCHEMA,
)
from cns_bridge.protocol import envelope, lineage
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.protocol.topics import REST, check_pattern, check_topic


class TopicVerbs:
    agent_id: str

    @verb
    def publish(
        self,
        /,
        topic: str,
        message: str = "",
        data: dict[str, Any] | None = None,
        *,
        retain: bool = False,
        **keywords: Unpack[Extras],
    ) -> Request[Packet]:
        """Sends one copy to each subscriber, if there are any. Takes `send`'s keywords, such as `ttl`.

        With `retain` later subscribers get it too; with no message or data either, the topic's value is cleared.
        """
        asked = envelope.wrap(
            lineage.inherited(data or {}), publish=check_topic(topic), retain=bool(retain) or None
        )
        keywords["intent"] = keywords.get("intent") or Intent.SENSE
        return Request(the_packet, TRANSPORT, message, data=asked, **keywords)

    @verb
    def subscribe(self, pattern: str, *, latest: bool = False, timeout: float | None = 30.0) -> Query[None]:
        """In effect on return, and until `unsubscribe`. A new subscription is sent the retained values.

        With `latest`, only the newest unread packet of each topic is kept.
        """
        data = {"pattern": check_pattern(pattern), "latest": bool(latest)}
        return Query(nothing, TRANSPORT, schema=SUBSCRIBE_SCHEMA, data=data, timeout=timeout)

    @verb
    def unsubscribe(self, pattern: str, *, timeout: float | None = 30.0) -> Query[bool]:
        """Says whether there was a subscription to just this pattern. Mail that has come stays."""
        data = {"pattern": check_pattern(pattern)}
        return Query(_existed, TRANSPORT, schema=UNSUBSCRIBE_SCHEMA, data=data, timeout=timeout)

    @verb
    def last(self, topic: str, *, timeout: float | None = 30.0) -> Query[Packet | None]:
        """The topic's last value, retained or not, with its `age`, or None if it has none."""

        def read(reply: Packet) -> Packet | None:
            header = reply.body.data.get(envelope.KEY, {}).pop("published", None)
            if not header:
                return None
            return Packet(Header.from_dict({**header, "destination_id": self.agent_id}), reply.body)

        return Query(read, TRANSPORT, schema=LAST_SCHEMA, data={"topic": check_topic(topic)}, timeout=timeout)

    @verb
    def topics(self, pattern: str = REST, *, timeout: float | None = 30.0) -> Query[list[dict[str, Any]]]:
        """The known topics, each as `cns topics --json` prints it."""
        return _overview(lambda reply: list(reply.body.data["topics"]), pattern, timeout)

    @verb
    def subscriptions(self, *, timeout: float | None = 30.0) -> Query[dict[str, bool]]:
        """This agent's patterns, each with whether it is `latest`."""

        def read(reply: Packet) -> dict[str, bool]:
            listed = reply.body.data["subscriptions"]
            return {one["pattern"]: one["latest"] for one in listed if one["agent"] == self.agent_id}

        return _overview(read, REST, timeout)

    @verb
    def topic_overview(self, pattern: str = REST, *, timeout: float | None = 30.0) -> Query[dict[str, Any]]:
        """`topics`, and every agent's `subscriptions`."""
        return _overview(its_data, pattern, timeout)

    @verb
    def triggers(
        self, name: str | None = None, *, timeout: float | None = 30.0
    ) -> Query[list[dict[str, Any]]]:
        """How each trigger stands, as `cns triggers --json` prints it. With `name`, that one with its `topics`."""
        read = unless_refused(lambda reply: list(reply.data["triggers"]))
        return Query(read, "pincher", schema=TRIGGERS_SCHEMA, data={"name": name}, timeout=timeout)


def _existed(reply: Packet) -> bool:
    return bool(reply.body.data["existed"])


def _overview(read: Callable[[Packet], Result], pattern: str, timeout: float | None) -> Query[Result]:
    return Query(
        read, TRANSPORT, schema=TOPICS_SCHEMA, data={"pattern": check_pattern(pattern)}, timeout=timeout
    )
