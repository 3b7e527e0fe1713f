"""The copies that subscribers get: of a publication, and of the retained values when they subscribe."""

from functools import partial
from math import inf

from cns_bridge.bus.journal import Record
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.topics.store import Subscription
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.transport.later.timing import Timing
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import BLOCK, Batch
from cns_bridge.transport.routing.fanout import Fanout, Tools
from cns_bridge.transport.routing.routed import Mark
from cns_bridge.transport.routing.steps import Stalled
from cns_bridge.transport.topics.state import TopicState


def _deliver(
    tools: Tools,
    state: TopicState,
    batch: Batch,
    name: str,
    topic: str,
    header: Header,
    payload: bytes,
    timing: Timing,
) -> tuple[str, Stem] | None:
    """The subscriber's name and its copy's stem. A copy that has no room is only counted."""
    newest = state.latest_of(tools.inboxes[name]) if state.route(topic).latest.get(name) else None
    replaces = partial(newest.is_unread, topic, batch) if newest else None
    try:
        recipient = tools.addresser.reserve(name, header, replaces=replaces)
    except Refusal:
        state.count_drop(topic, name)
        return None
    copy = tools.addresser.copy(batch, header, payload, recipient, timing, bool(newest))
    if newest and (older := newest.supersede(topic, copy[1])):
        batch.superseded.append((newest.inbox, older))
    return copy


class Publication(Fanout):
    """`packet` is as subscribers get it."""

    def __init__(
        self,
        tools: Tools,
        state: TopicState,
        packet: Packet,
        payload: bytes,
        mark: Mark | None,
        timing: Timing,
        retain: bool,
    ) -> None:
        self._state, self._topic, self._retain = state, str(packet.topic), retain
        self._route = state.route(self._topic)
        self._dropped: list[str] = []
        super().__init__(tools, packet, payload, mark, self._route.audience, timing)

    def begin(self, batch: Batch) -> None:
        state, packet, now = self._state, self.packet, self.tools.clock.now()
        if self._retain and clears(packet):
            state.store.clear(self._topic)
        elif self._retain:
            published = self.timing.began
            ttl = envelope.of(packet.body.data).get("ttl")
            state.store.retain(self._topic, self.payload, published, ttl and published + ttl)
        state.count_publication(self._topic, packet.sender, now)

    def serve(self, batch: Batch, name: str) -> tuple[str, Stem] | None:
        header = self.packet.header
        copy = _deliver(self.tools, self._state, batch, name, self._topic, header, self.payload, self.timing)
        if copy is None:
            self._dropped.append(name)
        return copy

    def journal(self, batch: Batch, record: Record) -> None:
        record["topic"] = self._topic
        if self._dropped:
            record["dropped"], self._dropped = self._dropped, []
        if self._route.table.ledger is False:
            record["ledger"] = False
        self._state.figures.copies["delivered"].inc(len(record["copies"]))
        if (history := self._route.table.history) is None:
            batch.records.append(record)
        else:
            batch.brief.append({**record, "history": history})


def clears(packet: Packet) -> bool:
    """Whether a publication with `retain` is empty, and so ends the retained value."""
    return not (packet.text or packet.data or envelope.of(packet.body.data).get("attachments"))


class Replay:
    """Sends a new subscriber the values that were retained when it subscribed, each once."""

    def __init__(self, tools: Tools, state: TopicState, subscription: Subscription) -> None:
        self._tools, self._state, self._subscription = tools, state, subscription
        self._topics = list(state.store.retained(tools.clock.now(), subscription.pattern))[::-1]

    def step(self, batch: Batch) -> bool:
        tools, state, (agent, _, _, request, since) = self._tools, self._state, self._subscription
        first = len(self._topics)
        while self._topics and (len(self._topics) == first or batch.has_room_for(agent)):
            topic, now = self._topics[-1], tools.clock.now()
            value = state.store.last(topic, now)
            size = len(value.payload if value else b"") + BLOCK
            if tools.copies_that_fit(batch, size, 1) <= 0:
                raise Stalled(f"the disk has no room for the retained value of {topic}")
            replay_id = derived_id("retained", agent, request, topic)
            wanted = value and value.serial <= since and agent in state.route(topic).latest
            if value and wanted and agent in tools.inboxes and not tools.routed.get("", replay_id):
                self._replay(batch, topic, value.replay(now), replay_id)
            batch.count_fanned(agent, size)
            self._topics.pop()
        return not self._topics

    def _replay(self, batch: Batch, topic: str, packet: Packet, replay_id: str) -> None:
        tools, agent, header = self._tools, self._subscription.agent, packet.header
        said = envelope.of(packet.body.data)
        timing = tools.now(said.get("ttl", inf) - said.get("age", 0))
        copy = _deliver(tools, self._state, batch, agent, topic, header, packet.signing_payload(), timing)
        record: Record = {"event": "forwarded", "origin": "", "id": replay_id, "mark": Mark(0, 0)}
        record.update(of=(header.origin_id, header.packet_id), topic=topic, retained=True)
        record.update({"copies": [copy]} if copy else {"copies": [], "dropped": [agent]})
        tools.routed.add_record(record)
        batch.records.append(record)
        self._state.figures.copies["replayed"].inc(bool(copy))
