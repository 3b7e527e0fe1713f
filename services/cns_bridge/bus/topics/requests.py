"""What an agent can ask about topics, and the answers. The transport gives them, or the client if it is down."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import agent_lock, locks_on
from cns_bridge.bus.home import Home
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.bus.topics.store import TopicStore, lock
from cns_bridge.contracts.schemas import LAST_SCHEMA, SUBSCRIBE_SCHEMA, TOPICS_SCHEMA, UNSUBSCRIBE_SCHEMA
from cns_bridge.errors import BounceError, LimitError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import RECEIPT_SCHEMA, TRANSPORT
from cns_bridge.protocol.packet import Body, Packet
from cns_bridge.protocol.topics import ONE, REST, PatternTree, check_pattern, check_topic, matches

SCHEMAS = frozenset((SUBSCRIBE_SCHEMA, UNSUBSCRIBE_SCHEMA, LAST_SCHEMA, TOPICS_SCHEMA))


def answer(store: TopicStore, rules: Rules, request: Packet, now: float) -> Body:
    """Raises PacketError, having changed nothing, if the request is refused."""
    agent, schema, data = request.sender, request.body.schema, request.data
    if schema == LAST_SCHEMA:
        return _last(store, rules, agent, check_topic(data.get("topic", request.text)), now)
    if schema == TOPICS_SCHEMA:
        return _receipt("topics", **overview(store, rules, now, pattern_in(request, REST)))
    pattern = pattern_in(request)
    if schema == UNSUBSCRIBE_SCHEMA:
        return _receipt("unsubscribed", pattern=pattern, existed=store.unsubscribe(agent, pattern))
    if not isinstance(latest := data.get("latest", False), bool):
        raise PacketError(f"latest must be true or false, not {latest!r:.80}")
    if data.get("stored"):  # by `answer_if_down`, and it may have been undone since
        return _receipt("subscribed", pattern=pattern, latest=latest, existed=True)
    rules.check_subscribe(agent, pattern)
    most, existed = rules.limits.max_subscriptions, bool(store.subscription(agent, pattern))
    if not existed and store.count_subscriptions(agent) >= most:
        raise LimitError("max_subscriptions", most, f"{agent} has too many subscriptions")
    store.subscribe(agent, pattern, latest, request_key(request))
    return _receipt("subscribed", pattern=pattern, latest=latest, existed=existed)


def answer_if_down(home: Home, request: Packet, send: Callable[..., object]) -> Body | None:
    """None if a transport is running, which must then be asked. `send` is the asking agent's.

    Raises BounceError, as asking would.
    """
    with lock(home):
        with Place(home.registry.ensure(TRANSPORT).inbox).open() as folder:
            if locks_on(folder).is_held(agent_lock(TRANSPORT)):
                return None
        with closing(TopicStore.open(home)) as store:
            try:
                body = answer(store, Rules.of(home), request, home.clock.now())
            except PacketError as error:
                raise BounceError(str(error)) from None
            if request.body.schema == SUBSCRIBE_SCHEMA and not body.data["existed"]:
                # For the retained values, which only the transport can deliver: ahead of newer readings.
                data = {**request.data, "stored": True}
                send(
                    "command", data, "", "critical", TRANSPORT, schema=SUBSCRIBE_SCHEMA, packet_id=request.id
                )
            store.commit()
            return body


def check_room_to_retain(store: TopicStore, rules: Rules, topic: str, now: float) -> None:
    if not store.has_room_to_retain(topic, most := rules.limits.max_retained_topics, now):
        problem = f"{topic} cannot be retained until another is cleared, by an empty publication with retain"
        raise LimitError("max_retained_topics", most, problem)


def pattern_in(request: Packet, default: str = "") -> str:
    return check_pattern(request.data.get("pattern", request.text or default))


def request_key(request: Packet) -> bytes:
    return request.id.encode("utf-8", "surrogatepass")


def overview(store: TopicStore, rules: Rules, now: float, pattern: str = REST) -> dict[str, Any]:
    """`topics` has those that were published on or are subscribed to by name. Ages are in seconds."""
    activity, retained, subscriptions = store.activity(), store.retained(now), store.subscriptions()
    tree: PatternTree[None] = PatternTree()
    for one in subscriptions:
        tree.add(one.pattern, one.agent, None)
    named = (one.pattern for one in subscriptions if ONE not in one.pattern)
    topics = []
    for topic in sorted(topic for topic in {*activity, *retained, *named} if matches(pattern, topic)):
        seen = activity.get(topic)
        published = seen.time if seen else retained.get(topic)
        pace = seen.pace() if seen else None
        topics.append(
            {
                "topic": topic,
                "subscribers": sorted(name for name in tree.match(topic) if rules.may_subscribe(name, topic)),
                "publisher": seen.publisher if seen else None,
                "published": seen.published if seen else 0,
                "rate": round(seen.rate(now), 3) if seen else 0.0,
                "age": _age(published, now),
                "usual_pause": pace.usual if pace else None,
                "silent_after": pace.silent_after if pace else None,
                "silent": bool(seen and pace and pace.is_silent(now - seen.time)),
                "retained": topic in retained,
                "retained_age": _age(retained.get(topic), now),
                "dropped": sum(seen.dropped.values()) if seen else 0,
                "dropped_for": seen.dropped if seen else {},
            }
        )
    listed = [
        {"agent": one.agent, "pattern": one.pattern, "latest": bool(one.latest)}
        for one in subscriptions
        if matches(pattern, one.pattern) or matches(one.pattern, pattern)
    ]
    return {"topics": topics, "subscriptions": listed}


def _last(store: TopicStore, rules: Rules, agent: str, topic: str, now: float) -> Body:
    rules.check_subscribe(agent, topic)
    value = store.last(topic, now)
    if value is None:
        return _receipt("there is no value")
    packet = value.replay(now)
    packet.body.data = envelope.wrap(packet.body.data, published=packet.header.to_dict())
    return packet.body


def _receipt(message: str, **data: Any) -> Body:
    return Body(data, message, schema=RECEIPT_SCHEMA)


def _age(moment: float | None, now: float) -> float | None:
    return None if moment is None else round(max(0.0, now - moment), 3)
