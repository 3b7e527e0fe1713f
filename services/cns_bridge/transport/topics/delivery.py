"""The copies that subscribers get: of a publication, and of the retained values when they subscribe."""

import time
from functools import partial
from math import inf

from cns_bridge.bus.journal import Record
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.topics.store import Subscription
from cns_bridge.bus.topics.unsaved import Effect
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import SERVICES, TRANSPORT
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.transport.later.timekeeper import Timing
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import BLOCK, Batch
from cns_bridge.transport.routing.fanout import Fanout, Tools
from cns_bridge.transport.routing.long_work import Stalled
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.routed import Mark
from cns_bridge.transport.topics.state import Route, TopicState

_TIME_TO_FLUSH = 0.9  # of a topic's `flush`, which leaves the rest for the flush itself
_PROMPT = 0.25  # seconds within which the time of a batch will do for that of its publications


def _deliver(
    tools: Tools,
    state: TopicState,
    batch: Batch,
    name: str,
    route: Route,
    header: Header,
    payload: bytes,
    timing: Timing,
) -> tuple[str, Stem] | None:
    """The subscriber's name and its copy's stem. A copy that has no room is only counted."""
    if name in SERVICES:  # a trigger must learn of a reading however late, and judges its age itself
        timing = timing.without_deadline()
    newest = state.latest_of(tools.inboxes[name]) if route.latest.get(name) else None
    replaces = partial(newest.is_unread, route.topic, batch) if newest else None
    try:
        recipient = tools.addresser.reserve(name, header, 0, replaces)
    except Refusal:
        state.count_drop(route.topic, name)
        return None
    copy = tools.addresser.copy(batch, header, payload, recipient, timing, newest is not None)
    if newest and (older := newest.supersede(route.topic, copy[1])):
        batch.superseded.append((newest.inbox, older))
    return copy


class Publication(Fanout):
    def __init__(
        self,
        tools: Tools,
        state: TopicState,
        route: Route,
        mail: Mail,
        mark: Mark | None,
        timing: Timing,
        retain: bool,
    ) -> None:
        Fanout.__init__(self, tools, mail, mark, route.audience, timing)
        self._state, self._route, self._retain = state, route, retain
        self._dropped: list[str] = []
        self._unusual: Effect | None = None
        self._too_late_for: list[str] | None = [] if timing.has_expired() else None

    def begin(self, batch: Batch) -> None:
        state, mail, topic = self._state, self.mail, self._route.topic
        effect = state.values.note(topic, mail, self.timing.began, retain=self._retain)
        is_prompt = self.tools.clock.now() - effect.began < _PROMPT
        if not (is_prompt and effect.newest and effect.retain == mail.terms.asked.get("retain", False)):
            self._unusual = effect
        state.published.append((topic, mail.header.origin_id))

    def serve(self, batch: Batch, name: str) -> tuple[str, Stem] | None:
        state, mail = self._state, self.mail
        if self._too_late_for is not None and name not in SERVICES:
            self._too_late_for.append(name)
            return None
        # A subscription may change between two steps.
        route = self._route if self.mark else state.route(self._route.topic)
        copy = _deliver(self.tools, state, batch, name, route, mail.header, mail.payload, self.timing)
        if copy is None:
            self._dropped.append(name)
        return copy

    def journal(self, batch: Batch, record: Record) -> None:
        table = self._route.table
        record["topic"] = self._route.topic
        if self._dropped:
            record["dropped"], self._dropped = self._dropped, []
        if self._too_late_for is not None:  # where no subscriber missed it, a trace must still say so
            record["expired"], self._too_late_for = self._too_late_for or [TRANSPORT], []
        if self._unusual:
            record["effect"], self._unusual = self._unusual, None
        if table.flush:
            waited = self.tools.clock.now() - self.timing.began
            batch.spared += 1
            batch.flush_by = min(batch.flush_by, time.monotonic() + _TIME_TO_FLUSH * table.flush - waited)
        if table.ledger is False:
            record["ledger"] = False
        self._state.delivered += len(record["copies"])
        if table.history is None:
            record["reading"] = True
            self.tools.routed.note_reading(record)
            batch.records.append(record)
        else:
            batch.brief.append({**record, "history": table.history})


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
            value = state.store.retained_value(topic, now)
            size = len(value.payload if value else b"") + BLOCK
            if tools.copies_that_fit(batch, size, 1) <= 0:
                raise Stalled(f"the disk has no room for the retained value of {topic}")
            replay_id = derived_id("retained", agent, request, topic)
            wanted = value and value.serial <= since and agent in state.route(topic).latest
            if value and wanted and agent in tools.inboxes and not tools.routed.get("", replay_id):
                self._replay(batch, topic, value.replay(now), replay_id)
            batch.fanned_to.add(agent)
            batch.fanned_weight += size
            self._topics.pop()
        return not self._topics

    def _replay(self, batch: Batch, topic: str, packet: Packet, replay_id: str) -> None:
        tools, agent, header = self._tools, self._subscription.agent, packet.header
        route = self._state.route(topic)
        said = envelope.of(packet.body.data)
        timing = tools.now(said.get("ttl", inf) - said.get("age", 0))
        copy = _deliver(tools, self._state, batch, agent, route, header, packet.signing_payload(), timing)
        record: Record = {"event": "forwarded", "origin": "", "id": replay_id, "mark": Mark(0, 0)}
        record.update(of=(header.origin_id, header.packet_id), topic=topic, retained=True)
        record.update({"copies": [copy]} if copy else {"copies": [], "dropped": [agent]})
        tools.routed.add_record(record)
        batch.records.append(record)
        self._state.figures.copies["replayed"].inc(bool(copy))
