"""Turns a publication, or a request about topics, into work. A bus that has neither opens no store."""

import logging
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from cns_bridge.bus.fs.database import DamagedError
from cns_bridge.bus.home import Home
from cns_bridge.bus.topics import requests, store
from cns_bridge.bus.topics.rules import TopicSettings
from cns_bridge.contracts.schemas import SUBSCRIBE_SCHEMA, TOPICS_SCHEMA, UNSUBSCRIBE_SCHEMA
from cns_bridge.errors import HomeError, PacketError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.transport.later.timekeeper import Timing
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.fanout import Tools
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.long_work import Work
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.routed import Mark
from cns_bridge.transport.topics.delivery import Publication, Replay
from cns_bridge.transport.topics.state import Figures, TopicState
from cns_bridge.transport.topics.values import clears
from cns_bridge.transport.upkeep.chores import Chore

log = logging.getLogger(__name__)

_REPLAY_ROOM = 64  # bytes that `retained` and `age` add
_THINNED_A_STEP = 32
_NOTHING: tuple[None, ...] = ()


class Topics:
    """While the store cannot be opened, what needs it waits in its outbox, and other mail goes on."""

    def __init__(self, home: Home, settings: TopicSettings, tools: Tools, metrics: Metrics) -> None:
        self._home, self._settings, self._tools = home, settings, tools
        self._figures = Figures(metrics)
        self._state: TopicState | None = None
        self._has_warned = False
        self.chore = Chore(lambda: self._if_open(TopicState.tend))
        if store.path_of(home).exists():
            try:
                self._open()
            except HomeError as error:
                log.error("publications must wait: %s", error)

    def publication(self, topic: str, mail: Mail, mark: Mark | None, timing: Timing) -> Work:
        """`mark` is None for one that an earlier run began. Raises Refusal."""
        header, state = mail.header, self._state or self._open()
        route = state.route(topic)
        retain = mail.terms.asked.get("retain", False) and not timing.has_expired()
        try:
            if header.destination_id != TRANSPORT:
                raise PacketError(f"a publication must have {TRANSPORT!r} as its destination_id")
            if mark and header.origin_id not in route.publishers:
                state.rules.check_publish(header.origin_id, topic)
                route.note_publisher(header.origin_id)
            if retain:
                self._tools.addresser.check_size(header, mail.payload, _REPLAY_ROOM)
            if mark and retain and not clears(mail):
                retain = self._has_room_to_retain(state, header.origin_id, topic)
        except PacketError as error:
            raise Refusal.of(error, header) from None
        return Publication(self._tools, state, route, mail, mark, timing, retain).step

    def _has_room_to_retain(self, state: TopicState, sender: str, topic: str) -> bool:
        """Raises PacketError for a local sender. A device beyond a bridge hears no bounce, so its reading goes on."""
        try:
            requests.check_room_to_retain(state.store, state.rules, topic, self._tools.clock.now())
        except PacketError as error:
            if not state.rules.is_relayed(topic):
                raise
            if not self._has_warned:
                log.warning("values from %s are delivered, but no longer retained: %s", sender, error)
            self._has_warned = True
            return False
        return True

    def request(self, packet: Packet, payload: bytes, mark: Mark) -> Work:
        """The request is journalled, and a query answered, once all that it leads to is done."""
        header, schema, state, tools = packet.header, packet.body.schema, self._open(), self._tools
        if schema == TOPICS_SCHEMA:
            state.note_figures()
        try:
            was_latest = schema == SUBSCRIBE_SCHEMA and state.is_latest(
                packet.sender, requests.pattern_in(packet)
            )
            body = requests.answer(state.store, state.rules, packet, tools.clock.now())
        except PacketError as error:
            raise Refusal.of(error, header) from None
        answer = tools.notices.answer_to(header, body)
        tools.addresser.payload(answer)
        replay, thinning = None, iter(_NOTHING)
        if schema in (SUBSCRIBE_SCHEMA, UNSUBSCRIBE_SCHEMA):
            subscription = state.follow_store(header.origin_id, requests.pattern_in(packet))
            if subscription and subscription.request == requests.request_key(packet):
                replay = Replay(tools, state, subscription)
            if subscription and subscription.latest and not was_latest:
                thinning = state.latest_of(tools.inboxes[header.origin_id]).thin_out()

        def step(batch: Batch) -> bool:
            if len(list(islice(thinning, _THINNED_A_STEP))) == _THINNED_A_STEP or (
                replay and not replay.step(batch)
            ):
                return False
            first = len(batch.records)
            tools.addresser.record(batch, header, payload, mark)
            if header.intent == Intent.QUERY:
                tools.notices.notify(batch, answer, header.origin_id, header.packet_id)
            if schema not in (SUBSCRIBE_SCHEMA, UNSUBSCRIBE_SCHEMA):  # looking is no part of any story
                for record in batch.records[first:]:
                    record["ledger"] = False
            return True

        return step

    def commit(self) -> None:
        """Before the batch is."""
        if self._state:
            self._if_open(TopicState.commit)

    def save(self) -> None:
        """Between batches, before records leave the journal."""
        self._if_open(TopicState.save)

    def follow_registry(self) -> None:
        self._if_open(TopicState.follow_registry)
        self.commit()

    def inbox_is_back(self, inbox: Inbox) -> None:
        self._if_open(lambda state: state.inbox_is_back(inbox))

    def close(self) -> None:
        if state := self._state:
            with suppress(OSError, HomeError):  # the journal has them too
                state.save(goes_on=False)
            state.store.close()

    def _open(self) -> TopicState:
        if self._state is None:
            self._state = TopicState(self._home, self._settings, self._tools, self._figures, self.chore)
        return self._state

    def _if_open(self, action: Callable[[TopicState], float | None]) -> float | None:
        try:
            return action(self._state) if self._state else None
        except DamagedError as error:
            raise OSError(str(error)) from None  # the runner starts the transport afresh
