"""The tools for topics. What a subscription brings is ordinary mail."""

from typing import Any

from cns_bridge.bus.topics.rules import Rules
from cns_bridge.integrations.mcp import files
from cns_bridge.integrations.mcp.base import DEFAULT_WAIT, Base, Texts, next_page, page, tool
from cns_bridge.integrations.presenting import CAUTION, as_json
from cns_bridge.protocol.topics import REST, check_topic


class TopicTools(Base):
    @tool("Publish")
    async def publish(
        self,
        topic: str,
        message: str = "",
        data: dict[str, Any] | None = None,
        retain: bool = False,
        attach: Texts = None,
    ) -> str:
        """Send a copy to each subscriber of a topic: words joined by dots, such as build.done.
        With `retain` later subscribers get it too."""
        if not self._home.is_joined:
            Rules.of(self._home).check_publish(self._agent.agent_id, check_topic(topic))
        sent = await self._agent.publish(
            topic, message, data, retain=retain, attachments=files.of_texts(attach)
        )
        return as_json({"id": sent.id})

    @tool("Subscribe", repeatable=True)
    async def subscribe(self, pattern: str, latest: bool = False) -> str:
        """Get what is published on matching topics as mail, until you unsubscribe. `*` is one word and `**`
        the rest. With `latest`, only the newest unread packet of each topic is kept."""
        await self._agent.subscribe(pattern, latest=latest, timeout=DEFAULT_WAIT)
        return as_json({"subscribed": pattern})

    @tool("Unsubscribe", repeatable=True, others=False)
    async def unsubscribe(self, pattern: str) -> str:
        """End the subscription to just this pattern."""
        return as_json({"existed": await self._agent.unsubscribe(pattern, timeout=DEFAULT_WAIT)})

    @tool("List topics", reads=True)
    async def list_topics(self, pattern: str = REST, offset: int = 0) -> str:
        """List the known topics, and your own subscriptions."""
        known = await self._agent.topic_overview(pattern, timeout=DEFAULT_WAIT)
        own = [one["pattern"] for one in known["subscriptions"] if one["agent"] == self._agent.agent_id]
        topics = known["topics"]
        return as_json(
            {"topics": page(topics, offset), "subscriptions": own, **next_page(len(topics), offset)}
        )

    @tool("Read a topic's last value", reads=True)
    async def last_value(self, topic: str) -> str:
        """Get the last value of a topic, with its age."""
        packet = await self._agent.last(topic, timeout=DEFAULT_WAIT)
        return as_json({"note": CAUTION, "value": packet and self._shown(packet)})
