"""Turns what a person said into a stimulus, and the bus's replies into what is to be spoken."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.contracts.confirm import Confirmation, is_yes
from cns_bridge.contracts.schemas import MATCH_SCHEMA, TELEMETRY_SCHEMA, WAITING_SCHEMA
from cns_bridge.contracts.telemetry import TelemetryFrame
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings.wyoming import NAME

log = logging.getLogger(__name__)

_REPLY_WITHIN = 30.0


class Speech(NamedTuple):
    """`is_question` asks Assist to go on listening."""

    text: str
    is_handled: bool = True
    is_question: bool = False


class _Unconfirmed(NamedTuple):
    """An action that waits for the speaker's own yes. Its telemetry will answer `stimulus_id`."""

    request: Confirmation
    stimulus_id: str


class Conversations:
    def __init__(self, agent: AsyncAgent) -> None:
        self._agent = agent
        self._replies: dict[str, asyncio.Queue[Packet]] = {}  # by the id of the stimulus
        self._unconfirmed: dict[str, _Unconfirmed] = {}  # by thread

    async def read_mail(self) -> None:
        """A reply that comes too late has nobody to be spoken to. It stays in the bus's history."""
        while claim := await self._agent.take(None):
            packet = claim.packet
            replies = self._replies.get(packet.header.correlation_id or "")
            if replies and self._agent.agent.answers(packet, "pincher"):
                replies.put_nowait(packet)
            elif packet.header.intent in (Intent.QUERY, Intent.COMMAND) and packet.sender != "nmi":
                claim.fail("it takes no mail; it only answers what is said to Home Assistant")
            claim.finish()

    async def hear(self, text: str, thread: str, patience: float) -> Speech:
        """`patience` is the seconds to wait for hermes, if no reflex knows what to do."""
        now = time.time()
        self._unconfirmed = {
            name: one for name, one in self._unconfirmed.items() if one.request.deadline > now
        }
        if waiting := self._unconfirmed.pop(thread, None):
            return await self._confirm(waiting, text)
        stimulus_id = new_id()
        with self._expecting(stimulus_id) as replies:
            await self._agent.tell("pincher", text, intent=Intent.SENSE, thread=thread, packet_id=stimulus_id)
            reply = await _next(replies, _REPLY_WITHIN)
            if reply and _outcome(reply) == "novel":
                reply = await _next(replies, patience) or reply
        if reply and reply.body.schema == WAITING_SCHEMA and reply.data["asked"] == NAME:
            request = Confirmation.from_dict({**reply.data, "id": reply.data["confirmation"]})
            self._unconfirmed[thread] = _Unconfirmed(request, stimulus_id)
            what = " ".join([request.description or request.action, *map(str, request.slots.values())])
            return Speech(f"Say yes to confirm: {what}?", is_question=True)
        return _speech_for(reply)

    async def _confirm(self, waiting: _Unconfirmed, text: str) -> Speech:
        with self._expecting(waiting.stimulus_id) as replies:
            await self._agent.send(Intent.RESPONSE, None, text, None, "nmi", waiting.request.id)
            if not is_yes(text):
                return Speech("Cancelled.")
            return _speech_for(await _next(replies, _REPLY_WITHIN))

    @contextmanager
    def _expecting(self, stimulus_id: str) -> Iterator[asyncio.Queue[Packet]]:
        self._replies[stimulus_id] = asyncio.Queue()
        try:
            yield self._replies[stimulus_id]
        finally:
            del self._replies[stimulus_id]


async def _next(replies: asyncio.Queue[Packet], seconds: float) -> Packet | None:
    try:
        return await asyncio.wait_for(replies.get(), seconds)
    except TimeoutError:
        return None


def _outcome(reply: Packet) -> str | None:
    return reply.data.get("outcome") if reply.body.schema == MATCH_SCHEMA else None


def _speech_for(reply: Packet | None) -> Speech:
    """A reason is written for whoever runs the bus, so it goes to the log."""
    if reply is None:
        return Speech("I have had no answer, so I do not know whether that was done.", is_handled=False)
    outcome = _outcome(reply)
    if reply.body.schema == TELEMETRY_SCHEMA:
        frame = TelemetryFrame.from_dict(reply.data)
        if frame.fulfillment_status.ok:
            return Speech(frame.say or "Done.")
        log.warning("%s", frame.summary())
        return Speech(frame.say or "That did not work.", is_handled=False)
    if reply.body.schema == WAITING_SCHEMA:
        return Speech("That is waiting to be confirmed.")
    if outcome == "novel":
        return Speech("I do not know that yet, and have passed it on.", is_handled=False)
    if outcome == "refused" or reply.is_bounce:
        log.warning("%s", reply.text)
        return Speech("I cannot do that.", is_handled=False)
    return Speech(reply.text, is_question=outcome == "asked")
