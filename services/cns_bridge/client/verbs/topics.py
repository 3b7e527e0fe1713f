"""Publishing and subscribing. The transport answers, and raises BounceError for what it refuses."""

from typing import Any, Unpack

from cns_bridge.client.options import Extras
from cns_bridge.client.verbs.base import Verbs
from cns_bridge.contracts.schemas import LAST_SCHEMA, SUBSCRIBE_SCHEMA, TOPICS_SCHEMA, UNSUBSCRIBE_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.protocol.topics import REST, check_pattern, check_topic


class TopicVerbs(Verbs):
    def publish(
        self,
        /,
        topic: str,
        message: str = "",
        data: dict[str, Any] | None = None,
        *,
        retain: bool = False,
        intent: Intent | str | None = None,
        priority: Priority | str | None = None,
        schema: str | None = None,
        correlation_id: str | None = None,
        **keywords: Unpack[Extras],
    ) -> Packet:
        """Sends one copy to each subscriber, if there are any. Takes `send`'s keywords, such as `ttl`.

        With `retain` it becomes the topic's last value; with no message or data either, that is cleared.
        """
        asked = envelope.wrap(data or {}, publish=check_topic(topic), retain=bool(retain) or None)
        return self.send(
            intent or Intent.SENSE, asked, message, priority, TRANSPORT, correlation_id, schema, **keywords
        )

    def subscribe(self, pattern: str, *, latest: bool = False, timeout: float | None = 30.0) -> None:
        """In effect on return, and until `unsubscribe`. A new subscription is sent the retained values.

        With `latest`, only the newest unread packet of each topic is kept.
        """
        data = {"pattern": check_pattern(pattern), "latest": bool(latest)}
        self._ask_transport(SUBSCRIBE_SCHEMA, data, timeout)

    def unsubscribe(self, pattern: str, *, timeout: float | None = 30.0) -> bool:
        """Says whether there was a subscription to just this pattern. Mail that has come stays."""
        data = {"pattern": check_pattern(pattern)}
        return bool(self._ask_transport(UNSUBSCRIBE_SCHEMA, data, timeout).data["existed"])

    def last(self, topic: str, *, timeout: float | None = 30.0) -> Packet | None:
        """The topic's retained value, with its `age`, or None if it has none."""
        body = self._ask_transport(LAST_SCHEMA, {"topic": check_topic(topic)}, timeout)
        header = body.data.get(envelope.KEY, {}).pop("published", None)
        return Packet(Header.from_dict({**header, "destination_id": self.agent_id}), body) if header else None

    def topics(self, pattern: str = REST, *, timeout: float | None = 30.0) -> list[dict[str, Any]]:
        """The known topics, each as `cns topics --json` prints it."""
        return list(self.topic_overview(pattern, timeout=timeout)["topics"])

    def subscriptions(self, *, timeout: float | None = 30.0) -> dict[str, bool]:
        """This agent's patterns, each with whether it is `latest`."""
        listed = self.topic_overview(timeout=timeout)["subscriptions"]
        return {one["pattern"]: one["latest"] for one in listed if one["agent"] == self.agent_id}

    def topic_overview(self, pattern: str = REST, *, timeout: float | None = 30.0) -> dict[str, Any]:
        """`topics`, and every agent's `subscriptions`."""
        return self._ask_transport(TOPICS_SCHEMA, {"pattern": check_pattern(pattern)}, timeout).data

    def _ask_transport(self, schema: str, data: dict[str, Any], timeout: float | None) -> Body:
        if body := self._answer_if_down(schema, data):
            return body
        return self.ask(TRANSPORT, schema=schema, data=data, timeout=timeout).body

    def _answer_if_down(self, schema: str, data: dict[str, Any]) -> Body | None:
        """An agent on the services' host need not wait for a transport that is not running."""
        return None
